"""What the routes answer."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from rarecast.jobs import Status
from rarecast.keys import Scope
from rarecast_models.comparison import Comparison
from rarecast_models.errors import Notice
from rarecast_models.evaluation.drift import Drift
from rarecast_models.evaluation.paired import Difference
from rarecast_models.evaluation.report import Evaluation
from rarecast_models.model_report import ModelReport
from rarecast_models.tabular.profile import Profile


class _Row(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    live: bool = True
    ready: bool = True


class MethodView(BaseModel):
    name: str
    summary: str
    parameters: dict[str, Any] = Field(description="A JSON Schema.")


class DatasetSummary(_Row):
    id: str
    filename: str
    rows: int
    size: int = Field(description="Bytes, as uploaded.")
    sha256: str
    created_at: datetime


class DatasetView(DatasetSummary, Profile):
    options: dict[str, Any]
    models: list[str] = Field(description="The versions trained on it, as NAME:VERSION.")


class JobSummary(_Row):
    id: str
    kind: Literal["train", "compare"]
    status: Status
    progress: float = Field(description="From 0 to 1.")
    stage: str
    dataset: str
    model: str | None
    method: str | None
    version: int | None = Field(description="The version that it made, once it has succeeded.")
    error: str | None = Field(description="Why it failed.")
    error_code: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobView(JobSummary):
    comparison: Comparison | None = Field(description="The ranking, once a comparison succeeds.")


class VersionSummary(_Row):
    model: str
    version: int
    method: str
    dataset: str
    job: str | None
    average_precision: float | None = Field(description="The mean over the rare classes.")
    rare_f1: float | None
    created_at: datetime


class VersionView(ModelReport, VersionSummary):
    options: dict[str, Any] = Field(description="As given for training.")


class ModelSummary(BaseModel):
    name: str
    latest_version: int
    aliases: dict[str, int]


class ModelView(ModelSummary):
    versions: list[VersionSummary] = Field(description="The newest first; up to 1,000 of them.")


class Reason(BaseModel):
    feature: str
    value: str | float | bool | None
    contribution: float = Field(description="To the log odds of the predicted class.")


class Prediction(BaseModel):
    label: str | None = Field(description="null only beside an error.")
    probabilities: dict[str, float] | None
    id: str | int | float | bool | None = Field(
        default=None, description="From the model's id_column."
    )
    warnings: list[Notice] = []
    reasons: list[Reason] = Field(default=[], description="With explain, the largest first.")
    typical_log_odds: float | None = Field(
        default=None, description="With explain: where the contributions start from."
    )
    error: Notice | None = Field(default=None, description="With errors=report.")


class Predictions(BaseModel):
    model: str
    version: int
    predictions: list[Prediction]
    warnings: list[Notice]


class Evaluated(Evaluation):
    model: str
    version: int
    classes: list[str]


class EvaluationView(Evaluated):
    against: Evaluated | None = Field(description="The second model, when two are named.")
    differences: dict[str, Difference] | None


class DriftView(Drift):
    model: str
    version: int
    since: datetime
    until: datetime
    expected_alert_rate: float = Field(description="On held-out rows, at training.")
    warnings: list[Notice]


class KeyView(_Row):
    id: str
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


class NewKey(KeyView):
    key: str = Field(description="Shown this once; only its hash is stored.")


class AuditView(_Row):
    id: int
    created_at: datetime
    actor: str
    action: str
    subject: str
    detail: dict[str, Any]
