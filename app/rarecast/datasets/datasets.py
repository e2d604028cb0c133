"""Uploaded tables. The file is kept as it came, so that it can be read again with other options."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import BinaryIO

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session, undefer

from rarecast.auth import audit
from rarecast.auth.keys import Trainer
from rarecast.infra import loose_files
from rarecast.infra.db import Database, Page, Window, lock, page
from rarecast.infra.errors import not_found
from rarecast.infra.storage import Storage, file_sha256
from rarecast.infra.tables import Dataset, Json, Version
from rarecast_models.profiling.profile import Profile

KIND = "datasets"


class DatasetSummary(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    filename: str
    rows: int
    size: int = Field(description="Bytes, as uploaded.")
    sha256: str
    created_at: datetime


class DatasetView(DatasetSummary, Profile):
    options: Json
    models: list[str] = Field(description="The versions trained on it, as NAME:VERSION.")


def folder_of(dataset_id: str) -> str:
    return f"{KIND}/{dataset_id}"


def write(
    storage: Storage, folder: str, file: BinaryIO, filename: str, options: Json, profile: Profile
) -> Dataset:
    """Store the file, and return the row that `add` will commit."""
    size, sha256 = file.seek(0, 2), file_sha256(file)
    storage.put(f"{folder}/upload", file)
    return Dataset(
        id=folder.removeprefix(f"{KIND}/"),
        filename="".join(filter(str.isprintable, filename))[:255],
        size=size,
        sha256=sha256,
        rows=profile.rows,
        options=options,
        profile=profile.model_dump(mode="json"),
    )


def add(session: Session, actor: str, dataset: Dataset) -> None:
    loose_files.keep(session, folder_of(dataset.id))
    session.add(dataset)
    audit.record(session, actor, "dataset.upload", dataset.id, sha256=dataset.sha256)


def get(session: Session, dataset_id: str, locked: bool = False) -> Dataset:
    if locked:
        lock(session, Dataset.id, dataset_id)
    dataset = session.get(Dataset, dataset_id, options=[undefer(Dataset.profile)])
    if dataset is None:
        raise not_found("dataset", dataset_id, "GET /datasets lists them.")
    return dataset


def list_datasets(db: Database, caller: Trainer, window: Window) -> Page[DatasetSummary]:
    query = sa.select(Dataset).order_by(Dataset.created_at.desc(), Dataset.id)
    with db.begin() as session:
        return page(session, query, window).map(DatasetSummary.model_validate)


def dataset_view(db: Database, caller: Trainer, dataset_id: str) -> DatasetView:
    with db.begin() as session:
        return view(get(session, dataset_id), [v.label for v in trained_on(session, dataset_id)])


def view(dataset: Dataset, models: list[str]) -> DatasetView:
    summary = dict(DatasetSummary.model_validate(dataset))
    return DatasetView(**dataset.profile | summary, options=dataset.options, models=models)


def trained_on(session: Session, dataset_id: str) -> Sequence[Version]:
    query = sa.select(Version).where(Version.dataset == dataset_id)
    return session.scalars(query.order_by(Version.model, Version.version)).all()


def open_file(storage: Storage, dataset: Dataset) -> AbstractContextManager[BinaryIO]:
    return storage.open(f"{folder_of(dataset.id)}/upload", dataset.sha256)
