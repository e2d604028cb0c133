"""The work that runs in a child process. It touches files, but never the database."""

from collections.abc import Iterator
from time import monotonic

from rarecast import datasets, model_files
from rarecast.model_files import FittedColumns
from rarecast.settings import Settings
from rarecast.storage import Storage
from rarecast.tables import Candidate, Dataset, Json
from rarecast.worker.patience import patiently
from rarecast_models import comparison
from rarecast_models.model_report import ModelReport
from rarecast_models.request import TrainOptions, parse
from rarecast_models.tabular.table import Table, read_table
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
        patiently(read),
        method,
        checked,
        lambda share, stage: progress(0.04 + 0.94 * share, stage),
        settings.training_threads,
        dataset.sha256,
        started,
    )
    progress(0.98, "saving")
    return patiently(
        lambda: model_files.write(
            storage, folder, trained.model, trained.held_out, trained.report, dataset.id, options
        )
    )


def rank(
    settings: Settings,
    fitted: dict[str, FittedColumns],
    failed: list[comparison.Entry],
    progress: StageProgress,
) -> Json:
    storage = Storage(settings)

    def load(name: str) -> comparison.Finished:
        candidate = Candidate(**fitted[name])
        held_out = patiently(lambda: model_files.read_held_out(storage, candidate))
        return comparison.Finished(name, ModelReport.model_validate(candidate.report), held_out)

    def finished() -> Iterator[comparison.Finished]:
        for done, name in enumerate(fitted):
            progress(done / len(fitted), "ranking")
            yield load(name)

    return comparison.rank(finished(), failed).model_dump(mode="json")
