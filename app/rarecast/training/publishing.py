"""New versions from a fit that already exists: under another goal, or out of a comparison."""

from collections.abc import Callable

from sqlalchemy.orm import Session

from rarecast.auth.keys import Trainer
from rarecast.infra import loose_files
from rarecast.infra.db import lock
from rarecast.infra.tables import Candidate, Dataset, Version
from rarecast.registry import model_files, versions
from rarecast.registry.views import VersionView, as_view
from rarecast.service import Service
from rarecast.training import jobs
from rarecast_models.evaluation.goals import Goal
from rarecast_models.report import ModelReport, with_goal


def change_goal(
    service: Service, caller: Trainer, name: str, number: int, goal: Goal, promote: bool = False
) -> VersionView:
    return _copy(service, caller, lambda s: versions.get(s, name, number), name, goal, promote)


def keep_entry(
    service: Service,
    caller: Trainer,
    name: str,
    job: str,
    entry: str,
    goal: Goal | None = None,
    promote: bool = False,
) -> VersionView:
    return _copy(service, caller, lambda s: jobs.get_candidate(s, job, entry), name, goal, promote)


def _copy(
    service: Service,
    caller: Trainer,
    find_source: Callable[[Session], Version | Candidate],
    name: str,
    goal: Goal | None,
    promote: bool,
) -> VersionView:
    """The new version has files of its own, so either can be deleted without the other."""
    if promote:
        caller.require("admin")
    versions.check_name(name)
    with service.db.begin() as session:
        source = find_source(session)
    storage, options = service.storage, source.options
    model = model_files.read_model(storage, source)
    held_out = model_files.read_held_out(storage, source)
    report = ModelReport.model_validate(source.report)
    if goal is not None:
        model, report = with_goal(model, report, held_out, goal)
        options = options | {"goal": report.decision.model_dump(mode="json")["goal"]}
    with loose_files.new_folder(service.db, storage, model_files.KIND) as folder:
        columns = model_files.write(
            storage, folder, model, held_out, report, source.dataset, options
        )
        with service.db.begin() as session:
            # If its data set was deleted meanwhile, a copy must not bring the rows back.
            lock(session, Dataset.id, source.dataset)
            find_source(session)
            version = versions.add_version(
                session, caller.actor, name, columns, source.job, promote
            )
    service.models.refresh(name)
    return as_view(version)
