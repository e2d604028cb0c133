"""New versions from a fit that already exists: under another goal, or out of a comparison."""

from collections.abc import Callable

from sqlalchemy.orm import Session

from rarecast import loose_files, model_files, registry
from rarecast.db import lock
from rarecast.keys import Caller
from rarecast.service import Service
from rarecast.tables import Candidate, Dataset, Version
from rarecast_models.evaluation.goals import Goal
from rarecast_models.model_report import ModelReport, with_goal


def copy_as_version(
    service: Service,
    caller: Caller,
    find_source: Callable[[Session], Version | Candidate],
    name: str,
    goal: Goal | None,
    promote: bool,
) -> Version:
    """The new version has files of its own, so either can be deleted without the other."""
    if promote:
        caller.require("admin")
    registry.check_name(name)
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
            version = registry.add_version(
                session, caller.actor, name, columns, source.job, promote
            )
    service.models.refresh(name)
    return version
