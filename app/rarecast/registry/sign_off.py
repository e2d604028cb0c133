"""What can be added to a version's report after training. None of it changes a score."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.auth.keys import Trainer
from rarecast.infra.db import Database, lock
from rarecast.infra.errors import ServiceError, not_found
from rarecast.infra.tables import Json, ModelName, Version
from rarecast.registry import versions
from rarecast.registry.views import VersionView, as_view
from rarecast_models.report import ExternalEvaluation
from rarecast_models.request import IntendedUse

MOST_EVALUATIONS = 20
_EVALUATIONS = "external_evaluations"


class ReportChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    intended_use: IntendedUse | None = None
    remove_evaluation: str | None = Field(default=None, description="A kept evaluation's name.")


@contextmanager
def _editing(db: Database, name: str, number: int) -> Iterator[tuple[Session, Version]]:
    with db.begin() as session:
        lock(session, ModelName.name, name)
        yield session, versions.get(session, name, number)


def change_report(
    db: Database, caller: Trainer, name: str, number: int, change: ReportChange
) -> VersionView:
    with _editing(db, name, number) as (session, version):
        if change.intended_use is not None:
            # As an option too, so that retraining carries it over.
            use: Json = {"intended_use": change.intended_use.strip() or None}
            version.report, version.options = version.report | use, version.options | use
            audit.record(session, caller.actor, "version.describe", version.label)
        if (title := change.remove_evaluation) is not None:
            kept = dict(version.report.get(_EVALUATIONS, {}))
            if kept.pop(title, None) is None:
                raise not_found("evaluation", title, f"The version lists its {_EVALUATIONS}.")
            version.report = version.report | {_EVALUATIONS: kept}
            audit.record(session, caller.actor, "evaluation.remove", version.label, name=title)
        return as_view(version)


def keep_evaluation(
    db: Database, caller: Trainer, name: str, number: int, title: str, found: ExternalEvaluation
) -> None:
    """One that is there stays, unless this is a retry of it."""
    with _editing(db, name, number) as (session, version):
        kept = dict(version.report.get(_EVALUATIONS, {}))
        is_taken = title in kept and kept[title]["data_sha256"] != found.data_sha256
        if is_taken or len(kept.keys() - {title}) >= MOST_EVALUATIONS:
            problem = "an evaluation of that name" if is_taken else f"{len(kept)} evaluations"
            detail = f"{version.label} has {problem} already. Remove one, or use another name."
            raise ServiceError(409, "evaluation_exists", detail)
        kept[title] = found.model_dump(mode="json")
        version.report = version.report | {_EVALUATIONS: kept}
        audit.record(session, caller.actor, "evaluation.keep", version.label, name=title)
