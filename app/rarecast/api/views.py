"""Answers that only the API gives."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from rarecast.auth.keys import Scope
from rarecast_models.errors import Notice
from rarecast_models.model import Reason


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


class Prediction(BaseModel):
    label: str | None = Field(description="null only beside an error.")
    probabilities: dict[str, float] | None
    id: str | int | float | bool | None = Field(
        default=None, description="From the model's id_column, or else made for its log."
    )
    action: str | None = Field(default=None, description="The first of the actions it reaches.")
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
