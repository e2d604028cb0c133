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
from rarecast.registry.model_files import FittedColumns
from rarecast.registry.views import VersionView, as_view
from rarecast.service import Service
from rarecast.training import jobs
from rarecast_models.evaluation.goals import Actions, Goal, Label
from rarecast_models.evaluation.prevalence import Prevalence
from rarecast_models.report import Trained, with_goal
from rarecast_models.request import TrainOptions, parse

PROMOTE = "Make the new version live even if the model has a live one. Needs the admin scope."


class RuleChange(BaseModel):
    """What is left out stays as it was."""

    model_config = ConfigDict(extra="forbid")

    goal: Goal | None = Field(default=None, examples=[{"min_recall": 0.9}])
    actions: Actions | None = Field(default=None, description="{} removes them.")
    positive_class: Label | None = None
    prevalence: Prevalence | None = Field(
        default=None,
        description="The positive class's share at your site, or a share by class. null goes back "
        "to the training table's.",
        examples=[None],
    )
    promote: bool = Field(default=False, description=PROMOTE)

    def as_options(self) -> Json:
        given = self.model_dump(
            mode="json", exclude={"promote", "job", "entry"}, exclude_unset=True
        )
        return {k: v for k, v in given.items() if v is not None or k == "prevalence"}


class EntryChoice(RuleChange):
    job: str = Field(description="The id of a comparison that has succeeded.")
    entry: str = Field(description="The entry's name: by default, its method.", examples=["smote"])


def change_rules(
    service: Service, caller: Trainer, name: str, number: int, change: RuleChange
) -> VersionView:
    if not change.as_options():
        raise ServiceError(
            422, "invalid_request", "Give a goal, actions, a positive_class or a prevalence."
        )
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
    trained, options = model_files.read(service.storage, source), source.options
    if changes := change.as_options():
        if isinstance(old := options.get("prevalence"), float):
            # The number was that of the class that was positive then.
            options = options | {"prevalence": {trained.report.positive_class: old}}
        options = options | changes
        wanted, goal = parse(TrainOptions, options, "options"), trained.report.decision.goal
        trained = with_goal(
            trained, change.goal or goal, wanted.actions, wanted.positive_class, wanted.prevalence
        )
    seeds = trained.model.features.history is not None and isinstance(source, Candidate)
    if seeds:
        seeding.seed(service, name, trained.model, source.dataset, options)

    def add(session: Session, columns: FittedColumns) -> Version:
        # If its data set was deleted meanwhile, a copy must not bring the rows back.
        lock(session, Dataset.id, source.dataset)
        find_source(session)
        added = versions.add_version(
            session, caller.actor, name, columns, source.job, change.promote
        )
        if trained.model.features.history:
            seeding.turn_on(session, caller.actor, name, source.dataset if seeds else None)
        return added

    return publish(service, trained, source.dataset, options, add)


def publish(
    service: Service,
    trained: Trained,
    dataset: str,
    options: Json,
    add: Callable[[Session, FittedColumns], Version],
) -> VersionView:
    """Store the files. They are deleted again unless `add` makes a version of them."""
    with loose_files.new_folder(service.db, service.storage, model_files.KIND) as folder:
        columns = model_files.write(service.storage, folder, trained, dataset, options)
        with service.db.begin() as session:
            version = add(session, columns)
    service.models.refresh(version.model)
    return as_view(version)
