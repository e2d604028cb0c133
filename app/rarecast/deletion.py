"""Deleting data sets and models, with whatever depends on them.

Rows go in the caller's transaction. `erase` follows its commit and removes the files.
"""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast import audit, datasets, jobs, loose_files, registry
from rarecast.db import Database, lock
from rarecast.errors import in_use
from rarecast.storage import Storage
from rarecast.tables import Candidate, Job, LooseFolder, ModelName, Version


def trained_on(session: Session, dataset_id: str) -> Sequence[Version]:
    query = sa.select(Version).where(Version.dataset == dataset_id)
    return session.scalars(query.order_by(Version.model, Version.version)).all()


def label(version: Version) -> str:
    return f"{version.model}:{version.version}"


def delete_dataset(session: Session, actor: str, dataset_id: str, force: bool) -> list[str]:
    """Return the versions that were trained on it. Those that hold none of its rows remain."""
    dataset = datasets.get(session, dataset_id, locked=True)
    running = jobs.active(session, Job.dataset == dataset_id)
    trained = trained_on(session, dataset_id)
    holders = [version for version in trained if version.holds_rows]
    if (running or holders) and not force:
        dependants = [f"job {job}" for job in running] + [f"model {label(v)}" for v in holders]
        effect = "cancel the jobs and delete the neighbour models, which hold its rows"
        raise in_use(f"The data set {dataset_id}", dependants, effect)
    for job in running:
        jobs.cancel(session, actor, job)
    for version in holders:
        lock(session, ModelName.name, version.model)
        _remove(session, actor, version)
    _forget_jobs(session, dataset_id)
    session.delete(dataset)
    loose_files.discard(session, datasets.folder_of(dataset_id))
    names = [label(version) for version in trained]
    audit.record(session, actor, "dataset.delete", dataset_id, models_trained=names)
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


def delete_version(session: Session, actor: str, name: str, number: int, force: bool) -> None:
    lock(session, ModelName.name, name)
    version = registry.resolve(session, registry.Reference(name, None, number))
    aliases = [alias for alias, n in registry.aliases(session, [name])[name].items() if n == number]
    if aliases and not force:
        dependants = [f"alias {name}@{alias}" for alias in aliases]
        raise in_use(f"The version {label(version)}", dependants, "delete those aliases too")
    _remove(session, actor, version)


def delete_model(session: Session, actor: str, name: str, force: bool) -> None:
    lock(session, ModelName.name, name)
    registry.require_model(session, name)
    versions = session.scalars(sa.select(Version).where(Version.model == name)).all()
    running = jobs.active(session, Job.model == name)
    if not force:
        aliases = [f"alias {name}@{alias}" for alias in registry.aliases(session, [name])[name]]
        dependants = aliases + [f"job {job}" for job in running]
        dependants += [f"version {label(version)}" for version in versions]
        raise in_use(f"The model {name}", dependants, "delete them all and cancel its jobs")
    for job in running:
        jobs.cancel(session, actor, job)
    for version in versions:
        _remove(session, actor, version)
    audit.record(session, actor, "model.delete", name)


def _remove(session: Session, actor: str, version: Version) -> None:
    loose_files.discard(session, version.folder)
    session.delete(version)
    audit.record(session, actor, "version.delete", label(version))


def erase(db: Database, storage: Storage) -> None:
    loose_files.sweep(db, storage)
    db.forget_deleted()
