"""The work that runs in a child process. It publishes nothing itself."""

from collections.abc import Iterator
from functools import partial
from time import monotonic

from rarecast.datasets import datasets
from rarecast.decisions import seeding
from rarecast.decisions.retraining import TrainingTable, training_table
from rarecast.infra.resources import Resources
from rarecast.infra.settings import Settings
from rarecast.infra.storage import Storage
from rarecast.infra.tables import Candidate, Dataset, Json
from rarecast.registry import model_files
from rarecast.registry.model_files import FittedColumns
from rarecast.training.job_request import JobRequest
from rarecast.training.worker.retry import retry
from rarecast_models import comparison
from rarecast_models.report import ModelReport
from rarecast_models.request import MethodChoice, TrainOptions, parse
from rarecast_models.training import StageProgress, train


def fit(
    settings: Settings,
    dataset: Dataset,
    request: JobRequest,
    entry: MethodChoice,
    folder: str,
    progress: StageProgress,
) -> FittedColumns:
    resources, options = Resources(settings), request.options_for(entry)
    storage, checked = resources.storage, parse(TrainOptions, options, "options")

    def read() -> TrainingTable:
        with datasets.open_file(storage, dataset) as file:
            return training_table(resources, file, request.target, checked, request.log_of)

    started = monotonic()
    progress(0.0, "reading")
    found = retry(read)
    trained = train(
        found.table,
        entry.method,
        checked,
        lambda share, stage: progress(0.04 + 0.94 * share, stage),
        settings.training_threads,
        dataset.sha256,
        started,
    )
    trained.report.provenance.log_rows = found.log_rows
    progress(0.98, "saving")
    return retry(lambda: model_files.write(storage, folder, trained, dataset.id, options))


def seed(settings: Settings, name: str, columns: FittedColumns, progress: StageProgress) -> None:
    resources, fitted = Resources(settings), Candidate(**columns)

    def fill() -> None:
        model = model_files.read_model(resources.storage, fitted)
        seeding.seed(
            resources,
            name,
            model,
            fitted.dataset,
            fitted.options,
            lambda share: progress(share, "remembering"),
        )

    progress(0.0, "remembering")
    retry(fill)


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
