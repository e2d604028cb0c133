"""Testing stored versions on a labelled table."""

from pydantic import Field

from rarecast.auth.keys import Trainer
from rarecast.datasets.uploads import TableInput
from rarecast.infra.resources import Resources
from rarecast.infra.storage import file_sha256
from rarecast.infra.tables import now
from rarecast.registry import versions
from rarecast.registry.model_files import read_held_out
from rarecast.registry.sign_off import keep_evaluation
from rarecast.serving.model_cache import ModelCache
from rarecast_models.assessment import assess, paired_differences, rows_trained_on
from rarecast_models.errors import Notice
from rarecast_models.evaluation.goal_report import Decision
from rarecast_models.evaluation.paired import Difference
from rarecast_models.evaluation.report import Evaluation
from rarecast_models.report import ExternalEvaluation
from rarecast_models.request import TrainOptions, parse, refuse_ineffective

_HONOURED = ("subgroup_column", "subgroup_columns", "bands", "group_column")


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
    resources: Resources,
    models: ModelCache,
    caller: Trainer,
    names: list[str],
    table: TableInput,
    keep_as: str | None = None,
) -> EvaluationView:
    """With `keep_as`, the result becomes a part of the first version's report."""
    with resources.db.begin() as session:
        chosen = [versions.resolve(session, versions.parse_reference(n), True) for n in names]
    options, results, views = parse(TrainOptions, table.options, "options"), [], []
    with table.open(resources) as file:
        sha256 = file_sha256(file)
        for version in chosen:
            refuse_ineffective(table.given, version.options, *_HONOURED)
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
    first, against = views[0], views[1] if views[1:] else None
    differences = paired_differences(*results) if against else None
    if keep_as:
        kept = ExternalEvaluation(**dict(first), evaluated_at=now(), data_sha256=sha256)
        keep_evaluation(resources.db, caller, first.model, first.version, keep_as, kept)
    return EvaluationView(**dict(first), against=against, differences=differences)
