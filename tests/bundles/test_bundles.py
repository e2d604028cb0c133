"""A bundle scores as its version does, and one that is not whole is refused."""

import io
import json

import numpy as np
import pytest

from rarecast_models import artifact, load_bundle
from rarecast_models.errors import LimitError
from rarecast_models.reading.options import Limits
from tests.bundles.stored_fits import (
    RECORDS,
    as_npy,
    exported,
    files_of,
    loaded,
    stored_fits,
    with_bad_feature,
    zipped,
)
from tests.input.tables import refused
from tests.stored.make import MODELS


@pytest.mark.parametrize("name", MODELS)
def test_a_bundle_gives_equal_answers_and_the_same_report(name, tmp_path):
    trained = stored_fits()[name]
    (tmp_path / "m.zip").write_bytes(content := exported(trained))
    bundle = load_bundle(tmp_path / "m.zip")
    assert bundle.model.predict(RECORDS, reasons=3) == trained.model.predict(RECORDS, reasons=3)
    assert bundle.report == trained.report
    assert bundle.manifest.holds_training_rows == (name in ("neighbours", "cascade", "reweighted"))
    assert content == exported(trained)


def test_a_bundle_holds_strict_json_and_plain_arrays_only():
    for name, content in files_of(exported(stored_fits()["auto"])).items():
        if name.endswith(".npy"):
            assert np.load(io.BytesIO(content), allow_pickle=False).dtype.kind in "biuf"
        else:
            assert json.loads(content, parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def files():
    return files_of(exported(stored_fits()["forest"]))


def test_a_feature_index_out_of_range_is_refused(files):
    with refused("invalid_bundle", "the trees' features"):
        loaded(with_bad_feature(zipped(files)))


def test_a_changed_or_missing_file_is_named(files):
    report = files["report.json"].replace(b'"rows": 300', b'"rows": 301')
    with refused("invalid_bundle", "checksum of 'report.json'"):
        loaded(zipped(files | {"report.json": report}, with_new_checksums=False))
    with refused("invalid_bundle", "lacks 'arrays/3.npy'"):
        loaded(zipped({name: own for name, own in files.items() if name != "arrays/3.npy"}))
    for content in (b"a,b\n1,2\n", zipped(files)[:-30], b""):
        with refused("invalid_bundle"):
            loaded(content)


def test_a_pickle_is_never_opened(files, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    with refused("invalid_bundle", "arrays/0.npy"):
        loaded(zipped(files | {"arrays/0.npy": as_npy(np.array([Trap()]), allow_pickle=True)}))
    assert not (tmp_path / "opened").exists()


def test_a_bundle_cannot_hide_that_it_holds_rows():
    files = files_of(exported(stored_fits()["neighbours"]))
    manifest = json.loads(files["manifest.json"]) | {"holds_training_rows": False}
    with refused("invalid_bundle", "its rows"):
        loaded(zipped(files | {"manifest.json": json.dumps(manifest).encode()}))


def test_a_newer_or_larger_bundle_says_so(files):
    manifest = json.dumps({"format": artifact.FORMAT_VERSION + 1}).encode()
    with refused("newer_format", "Upgrade"):
        loaded(zipped(files | {"manifest.json": manifest}))
    with pytest.raises(LimitError):
        load_bundle(io.BytesIO(zipped(files)), Limits(max_bytes=1000))
