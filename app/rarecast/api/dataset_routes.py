"""/datasets"""

from typing import Annotated

from fastapi import APIRouter, File, Response

from rarecast import deletion
from rarecast.api import heavy
from rarecast.api.dependencies import Admin, Force, Paged, TheService, Trainer
from rarecast.api.forms import DatasetForm, as_upload, json_object
from rarecast.datasets import datasets, uploads
from rarecast.datasets.datasets import DatasetSummary, DatasetView

router = APIRouter(prefix="/datasets", tags=["datasets"])

MAX_NAMED_IN_HEADER = 50


@router.post("", status_code=201)
@heavy.route
def upload_dataset(
    service: TheService, caller: Trainer, form: Annotated[DatasetForm, File()], response: Response
) -> DatasetView:
    """Store a table, and show how it was read."""
    upload, options = as_upload(form.file), json_object(form.options)
    dataset = uploads.add_dataset(service, caller, upload, form.target or None, options)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("")
def list_datasets(service: TheService, caller: Trainer, paging: Paged) -> list[DatasetSummary]:
    """The newest first."""
    return paging.items(datasets.list_datasets(service.db, caller, paging.window))


@router.get("/{dataset_id}")
def get_dataset(service: TheService, caller: Trainer, dataset_id: str) -> DatasetView:
    return datasets.dataset_view(service.db, caller, dataset_id)


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(
    service: TheService, caller: Admin, dataset_id: str, response: Response, force: Force = False
) -> None:
    """Delete the rows for good. The header Rarecast-Models-Trained names their models."""
    trained = service.db.even_if_full(
        lambda s: deletion.delete_dataset(s, caller, dataset_id, force)
    )
    response.headers["Rarecast-Models-Trained"] = ", ".join(trained[:MAX_NAMED_IN_HEADER])
    deletion.erase(service)
