"""Deleting data sets and models, with whatever depends on them.

Rows go in the caller's transaction. `erase` follows its commit and removes files and decisions.
"""

from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.auth.keys import Admin
from rarecast.datasets import datasets
from rarecast.decisions import erasure, remembered
from rarecast.infra import loose_files
from rarecast.infra.db import changed, lock
from rarecast.infra.errors import ServiceError, in_use
from rarecast.infra.tables import Candidate, Job, LooseFolder, ModelName, Version
from rarecast.registry import log_settings, versions
from rarecast.service import Service
from rarecast.training import jobs


def delete_dataset(session: Session, caller: Admin, dataset_id: str, force: bool) -> list[str]:
    """Return the versions that were trained on it. Those that hold none of its rows remain."""
    dataset = datasets.get(session, dataset_id, locked=True)
    running = jobs.active(session, Job.dataset == dataset_id)
    trained = datasets.trained_on(session, dataset_id)
    holders = [version for version in trained if version.holds_rows]
    seeded = remembered.seeded_by(session, dataset_id)
    if (running or holders or seeded) and not force:
        dependants = [f"job {job}" for job in running] + [f"model {v.label}" for v in holders]
        dependants += [f"history {log.model}" for log in seeded]
        effect = (
            "cancel the jobs, delete the neighbour models, which hold its rows, and take its rows "
            "out of history"
        )
        raise in_use(f"The data set {dataset_id}", dependants, effect)
    for job in running:
        jobs.cancel(session, caller, job)
    for version in holders:
        lock(session, ModelName.name, version.model)
        _remove(session, caller, version)
    for log in seeded:
        remembered.start_unseeding(session, log.id, dataset_id)
    _forget_jobs(session, dataset_id)
    session.delete(dataset)
    loose_files.discard(session, datasets.folder_of(dataset_id))
    names = [version.label for version in trained]
    audit.record(session, caller.actor, "dataset.delete", dataset_id, models_trained=names)
    return names


def _forget_jobs(session: Session, dataset_id: str) -> None:
    """Keep that the jobs ran, but nothing that can quote the data."""
    for candidate in session.scalars(sa.select(Candidate).where(Candidate.dataset == dataset_id)):
        loose_files.discard(session, candidate.folder)
        session.delete(candidate)
    of_dataset = Job.dataset == dataset_id
    loose_files.abandon(session, LooseFolder.job.in_(sa.select(Job.id).where(of_dataset)))
    error = sa.case((Job.error.is_not(None), "The reason was deleted with the data set."))
    session.execute(
        sa.update(Job).where(of_dataset).values(request=None, comparison=None, error=error)
    )


def delete_version(service: Service, caller: Admin, name: str, number: int, force: bool) -> None:
    service.db.even_if_full(lambda session: _delete_version(session, caller, name, number, force))
    erase(service)


def _delete_version(session: Session, caller: Admin, name: str, number: int, force: bool) -> None:
    lock(session, ModelName.name, name)
    version = versions.resolve(session, versions.ModelRef(name, None, number))
    aliases = [alias for alias, n in versions.aliases(session, [name])[name].items() if n == number]
    if aliases and not force:
        dependants = [f"alias {name}@{alias}" for alias in aliases]
        raise in_use(f"The version {version.label}", dependants, "delete those aliases too")
    _remove(session, caller, version)


def delete_model(session: Session, caller: Admin, name: str, force: bool) -> None:
    lock(session, ModelName.name, name)
    versions.require_model(session, name)
    owned = session.scalars(sa.select(Version).where(Version.model == name)).all()
    running = jobs.active(session, Job.model == name)
    if not force:
        aliases = [f"alias {name}@{alias}" for alias in versions.aliases(session, [name])[name]]
        dependants = aliases + [f"job {job}" for job in running]
        dependants += [f"version {version.label}" for version in owned]
        raise in_use(f"The model {name}", dependants, "delete them all and cancel its jobs")
    for job in running:
        jobs.cancel(session, caller, job)
    for version in owned:
        _remove(session, caller, version)
    audit.record(session, caller.actor, "model.delete", name)


def _remove(session: Session, caller: Admin, version: Version) -> None:
    # Another deletion may have taken it while this one waited for the model's lock.
    if not changed(session, sa.delete(Version).where(Version.folder == version.folder)):
        return
    loose_files.discard(session, version.folder)
    log_settings.detach_if_unowned(session, version.model)
    audit.record(session, caller.actor, "version.delete", version.label)


def erase(service: Service) -> None:
    """If the store is down, a worker sweeps the files later."""
    with suppress(ServiceError):
        service.models.refresh()
    with suppress(ServiceError):
        if erasure.remove_unowned(service.db):
            service.db.forget_deleted()
    with suppress(ServiceError):
        loose_files.sweep(service.db, service.storage)
        service.db.forget_deleted()
