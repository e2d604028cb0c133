"""Uploaded tables. The file is kept as it came, so that it can be read again with other options."""

from contextlib import AbstractContextManager
from typing import BinaryIO

import sqlalchemy as sa
from sqlalchemy.orm import Session, undefer

from rarecast import audit, loose_files
from rarecast.db import Page, Window, lock, page
from rarecast.errors import not_found
from rarecast.storage import Storage, file_sha256
from rarecast.tables import Dataset, Json
from rarecast_models.tabular.profile import Profile

KIND = "datasets"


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


def listing(session: Session, window: Window) -> Page[Dataset]:
    return page(session, sa.select(Dataset).order_by(Dataset.created_at.desc(), Dataset.id), window)


def open_file(storage: Storage, dataset: Dataset) -> AbstractContextManager[BinaryIO]:
    return storage.open(f"{folder_of(dataset.id)}/upload", dataset.sha256)
