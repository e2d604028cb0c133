"""A bundle: one version as a zip of JSON files and .npy arrays. It holds nothing that can run."""

import hashlib
import io
import math
import zipfile
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from rarecast_models import artifact
from rarecast_models.bundles.model_checks import check_held_out, check_model
from rarecast_models.bundles.plain_data import PlainReader, UnfitError, to_plain
from rarecast_models.bundles.requirements import require
from rarecast_models.cells.text import shown
from rarecast_models.errors import InputError, describe_invalid
from rarecast_models.evaluation.classes import check_goals
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.interruption import checkpoint
from rarecast_models.model import Model
from rarecast_models.reading.options import Limits
from rarecast_models.reading.sources import check_size
from rarecast_models.report import ModelReport, Trained, about
from rarecast_models.request import TrainOptions

MANIFEST = "manifest.json"
# Bytes of memory for each byte of a file, while it is read.
_ARRAY_GROWTH, _JSON_GROWTH = 4, 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


class Manifest(BaseModel):
    """`origin` is the version as NAME:NUMBER where it was exported."""

    format: int
    origin: str
    holds_training_rows: bool
    needs_history: bool
    options: dict[str, Any]
    sha256: dict[str, str]


@dataclass(frozen=True)
class Bundle(Trained):
    manifest: Manifest


def write_bundle(trained: Trained, origin: str, options: dict[str, Any], file: BinaryIO) -> None:
    """The same version always gives the same bytes, so their hash can be signed off."""
    sums: dict[str, str] = {}
    with zipfile.ZipFile(file, "w") as archive:

        def put(name: str, content: bytes) -> str:
            checkpoint()
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
            sums[name] = hashlib.sha256(content).hexdigest()
            return name

        def put_array(array: NDArray[Any]) -> str:
            npy.write_array(written := io.BytesIO(), np.ascontiguousarray(array), (1, 0), False)
            return put(f"arrays/{len(sums)}.npy", written.getvalue())

        put("model.json", msgspec.json.encode(to_plain(trained.model, put_array)))
        put("held_out.json", msgspec.json.encode(to_plain(trained.held_out, put_array)))
        put("report.json", trained.report.model_dump_json(indent=1).encode())
        manifest = Manifest(
            format=artifact.FORMAT_VERSION,
            origin=origin,
            holds_training_rows=trained.model.scorer.holds_rows,
            needs_history=trained.model.features.history is not None,
            options=options,
            sha256=sums,
        )
        put(MANIFEST, manifest.model_dump_json(indent=1).encode())


def load_bundle(source: str | PathLike[str] | BinaryIO, limits: Limits | None = None) -> Bundle:
    """Read and check a bundle. `.model.predict(records)` then scores as the service does."""
    if isinstance(source, str | PathLike):
        with Path(source).open("rb") as file:
            return load_bundle(file, limits)
    try:
        with zipfile.ZipFile(source) as archive:
            check_size(sum(entry.file_size for entry in archive.infolist()), limits or Limits())
            return _read(_Contents(archive))
    except InputError:
        raise
    except ValidationError as error:
        problem = describe_invalid(error.errors()).rstrip(".")
    except (ValueError, msgspec.DecodeError, *_DAMAGE) as error:
        problem = str(error).rstrip(".")
    raise invalid_bundle(problem)


def invalid_bundle(problem: str) -> InputError:
    message = f"This is not a whole, unchanged bundle: {problem[:300]}. Export the version again."
    return InputError("invalid_bundle", message)


class _Contents:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._unread = archive, set(archive.namelist())
        described = msgspec.json.decode(self._take(MANIFEST, _JSON_GROWTH), type=dict)
        if type(described.get("format")) is int:
            artifact.check_format(described["format"])
        self.manifest = Manifest.model_validate(described)

    def _take(self, name: str, growth: int) -> bytes:
        """Each file is given once, so that a small bundle cannot stand for a vast model."""
        if name not in self._unread:
            raise UnfitError(f"it lacks {shown(name)}, or uses it twice")
        self._unread.remove(name)
        checkpoint(growth * (size := self._archive.getinfo(name).file_size))
        with self._archive.open(name) as member:
            return member.read(size + 1)

    def _checked(self, name: str, growth: int) -> bytes:
        content = self._take(name, growth)
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise UnfitError(f"the checksum of {shown(name)} is wrong")
        return content

    def json(self, name: str) -> Any:
        return msgspec.json.decode(self._checked(name, _JSON_GROWTH))

    def array(self, name: Any) -> NDArray[Any]:
        """Not np.load, which would set aside whatever memory the header asks for."""
        file = io.BytesIO(content := self._checked(str(name), _ARRAY_GROWTH))
        require(npy.read_magic(file) == (1, 0), f"the version of {shown(name)}")
        try:
            shape, is_fortran, dtype = npy.read_array_header_1_0(file)
        except Exception:
            # The header is parsed as Python, and a damaged one raises errors of many kinds.
            raise UnfitError(f"the header of {shown(name)} is damaged") from None
        is_plain = dtype.kind in "biuf" and not is_fortran and min(shape, default=0) >= 0
        is_whole = math.prod(shape) * dtype.itemsize == len(content) - file.tell()
        require(is_plain and is_whole and max(shape, default=0) < 2**31, f"the array {shown(name)}")
        return np.frombuffer(content, dtype, offset=file.tell()).reshape(shape)


def _read(contents: _Contents) -> Bundle:
    manifest, reader = contents.manifest, PlainReader(contents.array)
    require(manifest.format == artifact.FORMAT_VERSION, "its format")
    model: Model = reader.read(contents.json("model.json"), Model, "model")
    check_model(model)
    held_out = reader.read(contents.json("held_out.json"), HeldOut, "held_out")
    check_held_out(held_out, model)
    report = ModelReport.model_validate(contents.json("report.json"))
    require(manifest.holds_training_rows == model.scorer.holds_rows, "what it says of its rows")
    try:
        _check_report(report, model, TrainOptions.model_validate(manifest.options))
        _try_scoring(model)
    except InputError as error:
        raise UnfitError(error.message) from None
    return Bundle(model, report.model_copy(update=about(model)), held_out, manifest)


def _check_report(report: ModelReport, model: Model, options: TrainOptions) -> None:
    names, counts = list(model.classes.names), report.validation.class_counts
    require(report.classes == names == [*report.metrics.per_class], "the report's classes")
    require(counts.keys() == set(names), "the report's class counts")
    require(report.positive_class == names[model.classes.positive], "the report's positive class")
    require(np.shape(report.metrics.confusion_matrix) == (len(names),) * 2, "the confusion matrix")
    for goal in (report.decision.goal, options.goal or "f1"):
        check_goals(goal, options.actions, model.classes, model.schema)


def _try_scoring(model: Model) -> None:
    example = model.schema.example()
    rows = model.logged_records.from_records([example, dict.fromkeys(example)])
    with np.errstate(all="ignore"):
        require(np.isfinite(model.score(rows).probabilities).all(), "a typical record's score")
