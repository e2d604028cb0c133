"""Testing trained models on a new labelled file."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from rarecast_models.errors import InputError
from rarecast_models.evaluation.goals import Goal
from rarecast_models.evaluation.intervals import bootstrap
from rarecast_models.evaluation.metrics import Scored
from rarecast_models.evaluation.paired import Difference, differences
from rarecast_models.evaluation.report import Evaluation, evaluate
from rarecast_models.model import Model
from rarecast_models.tabular.labelled import read_labelled
from rarecast_models.tabular.options import Limits, TableOptions


def assess(
    model: Model,
    goal: Goal,
    source: BinaryIO,
    options: TableOptions,
    limits: Limits,
    target: str | None = None,
) -> tuple[Evaluation, Scored]:
    """`target` names the label column, if it is not named as in the training file."""
    rows = read_labelled(model.encoder, source, model.classes.names, options, limits, target)
    decided, probabilities = model.score(rows.matrix)
    scored = Scored(model.classes, rows.labels, probabilities, decided)
    found = evaluate(scored, goal, model.rule, rows.amounts, rows.subgroups)
    return found.model_copy(update={"warnings": rows.warnings + found.warnings}), scored


def paired_differences(results: Sequence[tuple[Evaluation, Scored]]) -> dict[str, Difference]:
    """Compare the first model's results with the second's on the same file."""
    (_, a), (_, b) = results
    if len(a.classes.names) != len(b.classes.names) or not np.array_equal(a.labels, b.labels):
        raise InputError(
            "not_comparable", "The two models have different classes, so they cannot be compared."
        )
    first, second = ((found.metrics, bootstrap(scored)) for found, scored in results)
    return differences(first, second)
