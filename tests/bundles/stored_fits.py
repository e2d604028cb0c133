"""Every kind of scorer and rule, from the stored data folder, and ways to tamper with a bundle."""

import hashlib
import io
import json
import sqlite3
import tarfile
import tempfile
import zipfile
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from rarecast_models import artifact, load_bundle
from rarecast_models.bundles.bundle import write_bundle
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.model import Model
from rarecast_models.report import ModelReport, Trained

FOLDER = Path(__file__).parents[1] / "stored" / f"format-{artifact.FORMAT_VERSION}"
RECORDS = json.loads((FOLDER / "expected.json").read_text())["records"]


@cache
def stored_fits():
    with tempfile.TemporaryDirectory() as place, tarfile.open(FOLDER / "data.tar.xz") as archive:
        archive.extractall(place, filter="data")
        data = Path(place, "data")
        with closing(sqlite3.connect(data / "rarecast.db")) as database:
            rows = database.execute("SELECT model, folder, report FROM versions").fetchall()
        return {
            name: Trained(
                artifact.loads((data / folder / "model.joblib").read_bytes(), Model),
                ModelReport.model_validate_json(report),
                artifact.loads((data / folder / "held_out.joblib").read_bytes(), HeldOut),
            )
            for name, folder, report in rows
        }


def exported(trained):
    write_bundle(trained, "m:1", {}, file := io.BytesIO())
    return file.getvalue()


def files_of(bundle):
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_npy(array, **settings):
    np.save(file := io.BytesIO(), array, **settings)
    return file.getvalue()


def zipped(files, with_new_checksums=True):
    if with_new_checksums:
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        manifest = json.loads(files["manifest.json"]) | {"sha256": sums}
        files = files | {"manifest.json": json.dumps(manifest)}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def loaded(content):
    return load_bundle(io.BytesIO(content))


def with_bad_feature(bundle):
    """Point the first split of a forest at a column that is not there."""
    files = files_of(bundle)
    name = json.loads(files["model.json"])["fields"]["scorer"]["fields"]["nodes"]["fields"]
    name = name["feature"]["array"]
    features = np.load(io.BytesIO(files[name]))
    features[0] = 10**9
    return zipped(files | {name: as_npy(features)})
