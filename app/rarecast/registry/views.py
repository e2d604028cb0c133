"""Models and versions as users see them. Any key may read them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from rarecast.infra.db import Database, Page, Window
from rarecast.infra.tables import Version
from rarecast.registry import log_settings, versions
from rarecast.registry.log_settings import LogSettings
from rarecast.registry.model_files import RuleSummary
from rarecast_models.report import ModelReport


class VersionSummary(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    model: str
    version: int
    method: str
    dataset: str = Field(description="Empty for an imported version.")
    job: str | None
    average_precision: float | None = Field(description="The mean over the rare classes.")
    rare_f1: float | None
    rule: RuleSummary
    created_at: datetime


class VersionView(ModelReport, VersionSummary):
    options: dict[str, Any] = Field(description="As given for training.")


class ModelSummary(BaseModel):
    name: str
    latest_version: int
    aliases: dict[str, int]


class ModelView(LogSettings, ModelSummary):
    versions: list[VersionSummary] = Field(description="The newest first; up to 1,000 of them.")


def list_models(db: Database, window: Window) -> Page[ModelSummary]:
    with db.begin() as session:
        latest = versions.latest_of_each_model(session, window)
        aliases = versions.aliases(session, [version.model for version in latest.items])
    return latest.map(
        lambda v: ModelSummary(name=v.model, latest_version=v.version, aliases=aliases[v.model])
    )


def list_versions(db: Database, name: str, window: Window) -> Page[VersionSummary]:
    with db.begin() as session:
        return versions.listing(session, name, window).map(VersionSummary.model_validate)


def model_view(db: Database, name: str) -> ModelView:
    found = list_versions(db, name, Window(limit=1000)).items
    with db.begin() as session:
        aliases = versions.aliases(session, [name])[name]
        log = dict(log_settings.settings_of(log_settings.find(session, name)))
    latest = max((version.version for version in found), default=0)
    return ModelView(name=name, latest_version=latest, aliases=aliases, versions=found, **log)


def version_view(db: Database, name: str, number: int) -> VersionView:
    with db.begin() as session:
        return as_view(versions.get(session, name, number))


def as_view(version: Version) -> VersionView:
    summary = dict(VersionSummary.model_validate(version))
    return VersionView(**version.report | summary, options=version.options)
