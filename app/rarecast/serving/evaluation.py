"""Testing stored versions on a labelled table."""

from pydantic import Field

from rarecast.auth.keys import Trainer
from rarecast.datasets.uploads import TableInput
from rarecast.infra.resources import Resources
from rarecast.infra.storage import file_sha256
from rarecast.registry import versions
from rarecast.serving.model_cache import ModelCache
from rarecast_models.assessment import assess, paired_differences
from rarecast_models.errors import Notice
from rarecast_models.evaluation.held_out import Decision
from rarecast_models.evaluation.paired import Difference
from rarecast_models.evaluation.report import Evaluation
from rarecast_models.request import TrainOptions, parse


class Evaluated(Evaluation):
    model: str
    version: int
    classes: list[str]


class EvaluationView(Evaluated):
    against: Evaluated | None = Field(description="The second model, when two are named.")
    differences: dict[str, Difference] | None


def evaluate(
    resources: Resources, models: ModelCache, caller: Trainer, names: list[str], table: TableInput
) -> EvaluationView:
    with resources.db.begin() as session:
        chosen = [versions.resolve(session, versions.parse_reference(n), True) for n in names]
    options, results, views = parse(TrainOptions, table.options, "options"), [], []
    with table.open(resources) as file:
        sha256 = file_sha256(file)
        for version in chosen:
            model, goal = models.load(version).model, Decision(**version.report["decision"]).goal
            results.append(
                assess(model, goal, file, options, resources.settings.limits, table.target)
            )
            about = {"model": version.model, "version": version.version}
            view = Evaluated(**dict(results[-1].evaluation) | about, classes=[*model.classes.names])
            if version.report["provenance"]["data_sha256"] == sha256:
                message = "The model was trained on this very file, so these figures flatter it."
                view.warnings.append(Notice("evaluated_on_training_data", message))
            views.append(view)
    if len(views) == 1:
        return EvaluationView(**dict(views[0]), against=None, differences=None)
    differences = paired_differences(*results)
    return EvaluationView(**dict(views[0]), against=views[1], differences=differences)
