"""The work that runs in a child process. It touches files, but never the database."""

from collections.abc import Iterator
from functools import partial
from time import monotonic

from rarecast.datasets import datasets
from rarecast.infra.settings import Settings
from rarecast.infra.storage import Storage
from rarecast.infra.tables import Candidate, Dataset, Json
from rarecast.registry import model_files
from rarecast.registry.model_files import FittedColumns
from rarecast.training.worker.retry import retry
from rarecast_models import comparison
from rarecast_models.profiling.table import Table, read_table
from rarecast_models.report import ModelReport
from rarecast_models.request import TrainOptions, parse
from rarecast_models.training import StageProgress, train


def fit(
    settings: Settings,
    dataset: Dataset,
    target: str,
    method: str,
    options: Json,
    folder: str,
    progress: StageProgress,
) -> FittedColumns:
    storage, checked = Storage(settings), parse(TrainOptions, options, "options")

    def read() -> Table:
        with datasets.open_file(storage, dataset) as file:
            return read_table(file, target, checked, settings.limits)

    started = monotonic()
    progress(0.0, "reading")
    trained = train(
        retry(read),
        method,
        checked,
        lambda share, stage: progress(0.04 + 0.94 * share, stage),
        settings.training_threads,
        dataset.sha256,
        started,
    )
    progress(0.98, "saving")
    return retry(lambda: model_files.write(storage, folder, trained, dataset.id, options))


def rank(
    settings: Settings,
    fitted: dict[str, FittedColumns],
    failed: list[comparison.Entry],
    progress: StageProgress,
) -> Json:
    storage = Storage(settings)

    def finished() -> Iterator[comparison.Finished]:
        for done, (name, columns) in enumerate(fitted.items()):
            progress(done / len(fitted), "ranking")
            held_out = retry(partial(model_files.read_held_out, storage, Candidate(**columns)))
            yield comparison.Finished(name, ModelReport.model_validate(columns["report"]), held_out)

    return comparison.rank(finished(), failed).model_dump(mode="json")
