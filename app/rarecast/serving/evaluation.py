"""Testing stored versions on a labelled table."""

from pydantic import Field

from rarecast.auth.keys import Trainer
from rarecast.datasets.uploads import TableInput
from rarecast.infra.resources import Resources
from rarecast.infra.storage import file_sha256
from rarecast.registry import versions
from rarecast.registry.model_files import read_held_out
from rarecast.serving.model_cache import ModelCache
from rarecast_models.assessment import assess, paired_differences, rows_trained_on
from rarecast_models.errors import Notice
from rarecast_models.evaluation.goal_report import Decision
from rarecast_models.evaluation.paired import Difference
from rarecast_models.evaluation.report import Evaluation
from rarecast_models.request import TrainOptions, parse, refuse_ineffective


class Evaluated(Evaluation):
    model: str
    version: int
    classes: list[str]
    rows_trained_on: int | None = Field(
        description="Rows whose features and time equal a training row's; null if unknown."
    )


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
            refuse_ineffective(table.given, version.options, "subgroup_column", "group_column")
            loaded, limits = models.get(version.label), resources.settings.limits
            model, goal = loaded.model, Decision(**version.report["decision"]).goal
            found = assess(model, goal, file, options, limits, table.target, loaded.recall)
            seen, warnings = rows_trained_on(found, read_held_out(resources.storage, version))
            if version.report["provenance"]["data_sha256"] == sha256:
                message = "The model was trained on this very file, so these figures flatter it."
                seen, warnings = (
                    found.evaluation.rows,
                    [Notice("evaluated_on_training_data", message)],
                )
            found.evaluation.warnings += warnings
            about = {"model": version.model, "version": version.version, "rows_trained_on": seen}
            views.append(
                Evaluated(**dict(found.evaluation) | about, classes=[*model.classes.names])
            )
            results.append(found)
    if len(views) == 1:
        return EvaluationView(**dict(views[0]), against=None, differences=None)
    differences = paired_differences(*results)
    return EvaluationView(**dict(views[0]), against=views[1], differences=differences)
