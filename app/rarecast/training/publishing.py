"""New versions from an existing fit: under other decision rules, or out of a comparison."""

from collections.abc import Callable

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from rarecast.auth.keys import Trainer
from rarecast.decisions import seeding
from rarecast.infra import loose_files
from rarecast.infra.db import lock
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import Candidate, Dataset, Json, Version
from rarecast.registry import model_files, versions
from rarecast.registry.views import VersionView, as_view
from rarecast.service import Service
from rarecast.training import jobs
from rarecast_models.evaluation.goals import Actions, Goal, Label
from rarecast_models.report import ModelReport, Trained, with_goal
from rarecast_models.request import TrainOptions, parse

PROMOTE = "Make the new version live even if the model has a live one. Needs the admin scope."


class RuleChange(BaseModel):
    """What is left out stays as it was."""

    model_config = ConfigDict(extra="forbid")

    goal: Goal | None = Field(default=None, examples=[{"min_recall": 0.9}])
    actions: Actions | None = Field(default=None, description="{} removes them.")
    positive_class: Label | None = None
    promote: bool = Field(default=False, description=PROMOTE)

    def as_options(self) -> Json:
        names = {"goal", "actions", "positive_class"}
        return self.model_dump(mode="json", include=names, exclude_none=True)


class EntryChoice(RuleChange):
    job: str = Field(description="The id of a comparison that has succeeded.")
    entry: str = Field(description="The entry's name: by default, its method.", examples=["smote"])


def change_rules(
    service: Service, caller: Trainer, name: str, number: int, change: RuleChange
) -> VersionView:
    if not change.as_options():
        raise ServiceError(422, "invalid_request", "Give a goal, actions or a positive_class.")
    return _copy(service, caller, lambda session: versions.get(session, name, number), name, change)


def keep_entry(service: Service, caller: Trainer, name: str, choice: EntryChoice) -> VersionView:
    def find(session: Session) -> Candidate:
        return jobs.get_candidate(session, choice.job, choice.entry)

    return _copy(service, caller, find, name, choice)


def _copy(
    service: Service,
    caller: Trainer,
    find_source: Callable[[Session], Version | Candidate],
    name: str,
    change: RuleChange,
) -> VersionView:
    """The new version has files of its own, so either can be deleted without the other."""
    if change.promote:
        caller.require("admin")
    versions.check_name(name)
    with service.db.begin() as session:
        source = find_source(session)
    storage, options = service.storage, source.options | change.as_options()
    trained = Trained(
        model_files.read_model(storage, source),
        ModelReport.model_validate(source.report),
        model_files.read_held_out(storage, source),
    )
    if change.as_options():
        wanted, goal = parse(TrainOptions, options, "options"), trained.report.decision.goal
        trained = with_goal(trained, change.goal or goal, wanted.actions, wanted.positive_class)
    has_history = trained.model.features.history is not None
    if has_history and isinstance(source, Candidate):
        seeding.seed(service, name, trained.model, source.dataset, options)
    with loose_files.new_folder(service.db, storage, model_files.KIND) as folder:
        columns = model_files.write(storage, folder, trained, source.dataset, options)
        with service.db.begin() as session:
            # If its data set was deleted meanwhile, a copy must not bring the rows back.
            lock(session, Dataset.id, source.dataset)
            find_source(session)
            version = versions.add_version(
                session, caller.actor, name, columns, source.job, change.promote
            )
            if has_history:
                seeding.turn_on(session, caller.actor, name, source.dataset)
    service.models.refresh(name)
    return as_view(version)
