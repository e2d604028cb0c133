"""A fitted model's two files: the model, and the held-out scores that a change of goal needs."""

import hashlib
from typing import Any

from pydantic import BaseModel, Field

from rarecast.infra.errors import ServiceError
from rarecast.infra.storage import Storage
from rarecast.infra.tables import Fitted, Json
from rarecast_models import artifact
from rarecast_models.errors import InputError
from rarecast_models.evaluation.goals import Goal
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.prevalence import Prevalence
from rarecast_models.model import Model
from rarecast_models.report import ModelReport, Trained

KIND = "models"

# The values of a `Fitted` row's columns.
FittedColumns = dict[str, Any]


class RuleSummary(BaseModel):
    """What tells one version of a model from the next."""

    target: str
    positive_class: str
    goal: Goal
    threshold: float | None
    recall: float | None = Field(description="Of the positive class, on held-out rows.")
    precision: float | None
    prevalence: Prevalence | None = None

    @classmethod
    def of(cls, report: ModelReport) -> RuleSummary:
        found = report.metrics.per_class[report.positive_class]
        return cls.model_validate(dict(report) | dict(report.decision) | dict(found))


def write(
    storage: Storage,
    folder: str,
    trained: Trained,
    dataset: str,
    options: Json,
) -> FittedColumns:
    def put(name: str, saved: Model | HeldOut) -> str:
        content = artifact.dumps(saved)
        storage.put(f"{folder}/{name}.joblib", content)
        return hashlib.sha256(content).hexdigest()

    report = trained.report
    return {
        "method": report.method,
        "dataset": dataset,
        "folder": folder,
        "model_sha256": put("model", trained.model),
        "held_out_sha256": put("held_out", trained.held_out),
        "holds_rows": report.holds_training_rows,
        "average_precision": report.metrics.average_precision,
        "rare_f1": report.metrics.rare_f1,
        "options": options,
        "rule": RuleSummary.of(report).model_dump(mode="json"),
        "report": report.model_dump(mode="json"),
    }


def read(storage: Storage, fitted: Fitted) -> Trained:
    report = ModelReport.model_validate(fitted.report)
    return Trained(read_model(storage, fitted), report, read_held_out(storage, fitted))


def read_model(storage: Storage, fitted: Fitted) -> Model:
    return _read(storage, f"{fitted.folder}/model.joblib", fitted.model_sha256, Model)


def read_held_out(storage: Storage, fitted: Fitted) -> HeldOut:
    return _read(storage, f"{fitted.folder}/held_out.joblib", fitted.held_out_sha256, HeldOut)


def _read[Saved: (Model, HeldOut)](
    storage: Storage, path: str, sha256: str, kind: type[Saved]
) -> Saved:
    try:
        return artifact.loads(storage.read(path, sha256), kind)
    except InputError as error:
        raise ServiceError(500, error.code, f"{path}: {error.message}") from error
