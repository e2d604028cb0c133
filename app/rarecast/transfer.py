"""Exporting a version as a bundle, and importing one from another installation."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

from jinja2 import TemplateError
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.auth.keys import Admin, Trainer
from rarecast.datasets import datasets
from rarecast.decisions import seeding
from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import MIB
from rarecast.infra.storage import file_sha256
from rarecast.infra.tables import Json, Version, now
from rarecast.pages.rendering import render
from rarecast.registry import model_files, versions
from rarecast.registry.model_files import FittedColumns
from rarecast.registry.views import VersionView, as_view
from rarecast.service import Service
from rarecast.training import publishing
from rarecast.training.job_request import for_another_file
from rarecast_models.bundles.bundle import Bundle, invalid_bundle, load_bundle, write_bundle
from rarecast_models.errors import Notice
from rarecast_models.report import Import, Trained
from rarecast_models.request import merge_options

_NO_MEMORY = Notice(
    "history_not_seeded",
    "History is not part of a bundle. Unless this model has a memory already, every card or "
    "patient looks new until its events arrive. Import with a data set of past events to seed it.",
)


@dataclass(frozen=True)
class Export:
    """`file` has no name, so a crash leaves no copy behind."""

    file: BinaryIO
    headers: dict[str, str]

    def blocks(self) -> Iterator[bytes]:
        with self.file:
            self.file.seek(0)
            yield from iter(lambda: self.file.read(MIB), b"")


def export_version(service: Service, caller: Trainer, name: str, number: int) -> Export:
    with service.db.begin() as session:
        version = versions.get(session, name, number)
    if version.holds_rows:
        # No other route gives rows to a key that may only train.
        caller.require("admin")
    file = cast(BinaryIO, tempfile.TemporaryFile())  # noqa: SIM115 (the answer closes it)
    write_bundle(model_files.read(service.storage, version), version.label, version.options, file)
    size, sha256 = file.tell(), file_sha256(file)
    with service.db.begin() as session:
        audit.record(session, caller.actor, "version.export", version.label, sha256=sha256)
    marker = "-holds-training-rows" * version.holds_rows
    headers = {
        "Content-Disposition": f'attachment; filename="{name}-{number}{marker}.zip"',
        "Content-Length": str(size),
        "Cache-Control": "no-store",
        "Rarecast-SHA256": sha256,
        "Rarecast-Holds-Training-Rows": str(version.holds_rows).lower(),
    }
    return Export(file, headers)


def import_version(
    service: Service, caller: Admin, name: str, file: BinaryIO, dataset: str | None, promote: bool
) -> VersionView:
    """`dataset` is a table of past events, with which to fill the model's memory."""
    versions.check_name(name)
    sha256, bundle = file_sha256(file), load_bundle(file, service.settings.limits)
    model, options = bundle.model, bundle.manifest.options
    trained = _as_imported(bundle, sha256, is_seeded=bool(dataset))
    if dataset:
        _seed(service, name, bundle, dataset)

    def add(session: Session, columns: FittedColumns) -> Version:
        _check_printable(Version(model=name, version=1, job=None, created_at=now(), **columns))
        version = versions.add_version(session, caller.actor, name, columns, None, promote)
        if model.features.history:
            seeding.start_empty(session, name, model)
            seeding.turn_on(session, caller.actor, name, dataset)
        audit.record(session, caller.actor, "version.import", version.label, sha256=sha256)
        return version

    # It has no data set here: deleting the one that seeded it takes none of its own rows away.
    return publishing.publish(service, trained, "", options, add)


def _as_imported(bundle: Bundle, sha256: str, is_seeded: bool) -> Trained:
    report = bundle.report
    report.provenance.imported = Import(origin=bundle.manifest.origin, sha256=sha256)
    # These were about the installation that it came from.
    local = (_NO_MEMORY.code, "other_target")
    report.warnings = [warning for warning in report.warnings if warning.code not in local]
    if bundle.model.features.history and not is_seeded:
        report.warnings.insert(0, _NO_MEMORY)
    return bundle


def _seed(service: Service, name: str, bundle: Bundle, dataset_id: str) -> None:
    if bundle.model.features.history is None:
        detail = "dataset is for seeding history, and this version has none. Leave it out."
        raise ServiceError(422, "invalid_request", detail)
    with service.db.begin() as session:
        own: Json = datasets.get(session, dataset_id).options
    options = merge_options(own, for_another_file(bundle.manifest.options))
    seeding.seed(service, name, bundle.model, dataset_id, options)


def _check_printable(version: Version) -> None:
    """A report can be of the right types and still not add up. Its page reads all of it."""
    try:
        render("report", v=as_view(version))
    except TemplateError, ValueError, LookupError, ArithmeticError, TypeError:
        raise invalid_bundle("its report is not that of its model") from None
