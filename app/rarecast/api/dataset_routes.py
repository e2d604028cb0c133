"""/datasets"""

from typing import Annotated

from fastapi import APIRouter, File, Response

from rarecast import datasets, deletion, submission
from rarecast.api.dependencies import Admin, Force, Paged, TheService, Trainer
from rarecast.api.forms import DatasetForm, as_upload
from rarecast.api.json_fields import json_object
from rarecast.api.views import DatasetSummary, DatasetView
from rarecast.tables import Dataset

router = APIRouter(prefix="/datasets", tags=["datasets"])

MAX_NAMED_IN_HEADER = 50


def _view(dataset: Dataset, models: list[str]) -> DatasetView:
    summary = dict(DatasetSummary.model_validate(dataset))
    return DatasetView(**dataset.profile | summary, options=dataset.options, models=models)


@router.post("", status_code=201)
def upload_dataset(
    service: TheService, caller: Trainer, form: Annotated[DatasetForm, File()], response: Response
) -> DatasetView:
    """Store a table, and show how it was read."""
    upload, options = as_upload(form.file), json_object(form.options)
    dataset = submission.add_dataset(service, caller, upload, form.target or None, options)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return _view(dataset, [])


@router.get("")
def list_datasets(service: TheService, caller: Trainer, paging: Paged) -> list[DatasetSummary]:
    """The newest first."""
    with service.db.begin() as session:
        found = paging.items(datasets.listing(session, paging.window))
    return [DatasetSummary.model_validate(dataset) for dataset in found]


@router.get("/{dataset_id}")
def get_dataset(service: TheService, caller: Trainer, dataset_id: str) -> DatasetView:
    with service.db.begin() as session:
        trained = [deletion.label(version) for version in deletion.trained_on(session, dataset_id)]
        return _view(datasets.get(session, dataset_id), trained)


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(
    service: TheService, caller: Admin, dataset_id: str, response: Response, force: Force = False
) -> None:
    """Delete the rows for good. The header Rarecast-Models-Trained names their models."""
    with service.db.begin() as session:
        trained = deletion.delete_dataset(session, caller.actor, dataset_id, force)
    response.headers["Rarecast-Models-Trained"] = ", ".join(trained[:MAX_NAMED_IN_HEADER])
    service.erase_deleted()
