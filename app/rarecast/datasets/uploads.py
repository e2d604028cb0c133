"""The table that a request brings: an uploaded file, or the id of a stored one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO

from rarecast.auth.keys import Trainer
from rarecast.datasets import datasets
from rarecast.infra import loose_files
from rarecast.infra.errors import ServiceError
from rarecast.infra.resources import Resources
from rarecast.infra.tables import Dataset, Json
from rarecast_models.profiling.profile import Profile
from rarecast_models.profiling.table import read_table
from rarecast_models.request import TrainOptions, merge_options, parse


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    filename: str


@dataclass(frozen=True)
class TableInput:
    """`options` are those `given` with the request, over those of the data set."""

    source: Upload | Dataset
    target: str | None
    options: Json
    given: Json

    def open(self, resources: Resources) -> AbstractContextManager[BinaryIO]:
        if isinstance(self.source, Upload):
            return nullcontext(self.source.file)
        return datasets.open_file(resources.storage, self.source)


def table_input(
    resources: Resources,
    upload: Upload | None,
    dataset: str | None,
    target: str | None,
    options: Json,
) -> TableInput:
    """What was said when a data set was uploaded holds until it is said otherwise."""
    if upload and not dataset:
        return TableInput(upload, target, options, options)
    if dataset and not upload:
        with resources.db.begin() as session:
            found = datasets.get(session, dataset)
        merged = merge_options(found.options, options)
        return TableInput(found, target or found.profile["target"], merged, options)
    detail = "Send either a table (-F file=@table.csv) or the id of a data set (-F dataset=ID)."
    raise ServiceError(422, "file_or_dataset", detail)


def add_dataset(
    resources: Resources, caller: Trainer, upload: Upload, target: str | None, options: Json
) -> datasets.DatasetView:
    checked = parse(TrainOptions, options, "options")
    profile = read_table(upload.file, target, checked, resources.settings.limits).profile
    with stored(resources, upload, options, profile) as dataset, resources.db.begin() as session:
        datasets.add(session, caller.actor, dataset)
    return datasets.view(dataset, [])


@contextmanager
def stored(
    resources: Resources, upload: Upload, options: Json, profile: Profile
) -> Iterator[Dataset]:
    """Store the file. It is deleted again unless `datasets.add` commits its row."""
    with loose_files.new_folder(resources.db, resources.storage, datasets.KIND) as folder:
        yield datasets.write(
            resources.storage, folder, upload.file, upload.filename, options, profile
        )
