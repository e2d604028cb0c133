"""BABoost's rounds: draw, fit a small tree, rate it class by class, reweight."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.catalogue.baboost import BABoostParameters
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.tree.export import class_sums, heaviest_class
from rarecast_models.learners.tree.growth import Grower, Tree

# A class's error is kept this far from 0 and 1, which bounds what one tree's vote can count.
LEAST_ERROR = 1e-3


@dataclass(frozen=True, eq=False)
class Round:
    """`drawn` counts each node's draws by class, and `decisions` has the largest.

    `predictions` has a class per row, held-out rows included.
    `errors[j]` is the wrong share of the weight predicted as j (NaN if none was), and
    `coefficients[j]` what a vote for j counts before the factor.
    """

    tree: Tree
    drawn: Floats
    decisions: Ints
    predictions: Ints
    errors: Floats
    coefficients: Floats


def boost(
    grower: Grower,
    rows: Ints,
    commonest: int,
    parameters: BABoostParameters,
    rng: np.random.Generator,
) -> Iterator[Round]:
    """Yield the rounds fitted to these rows. The others are predicted but have no say."""
    columns = grower.columns
    labels = columns.labels[rows]
    weights = np.full(len(rows), 1 / len(rows))
    rates = np.full(columns.n_classes, parameters.learning_rate)
    if parameters.shrink == "vote_and_update":
        rates[commonest] *= parameters.factor or 1.0
    copies = np.zeros(len(columns.labels))
    for _ in range(parameters.n_estimators):
        copies[rows] = rng.multinomial(len(rows), weights)
        tree = grower.grow(copies, rng.permutation(len(columns.values)))
        drawn = class_sums(tree, columns, copies)
        decisions = heaviest_class(drawn, commonest)
        predictions = decisions[tree.leaf_of_row]
        own = predictions[rows]
        errors, coefficients = rate(labels, own, weights, columns.n_classes)
        yield Round(tree, drawn, decisions, predictions, errors, coefficients)
        reweight(labels, own, weights, coefficients * rates)


@kernel
def rate(labels: Ints, predictions: Ints, weights: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """Return the error and the coefficient of each predicted class."""
    errors, predicted = np.zeros(n_classes), np.zeros(n_classes)
    for row in range(len(labels)):
        predicted[predictions[row]] += weights[row]
        errors[predictions[row]] += weights[row] * (predictions[row] != labels[row])
    coefficients = np.zeros(n_classes)
    for k in range(n_classes):
        errors[k] /= predicted[k]
        if predicted[k] > 0:
            error = min(max(errors[k], LEAST_ERROR), 1 - LEAST_ERROR)
            coefficients[k] = max(0.0, np.log((1 - error) / error * (n_classes - 1)))
    return errors, coefficients


@kernel
def reweight(labels: Ints, predictions: Ints, weights: Floats, exponents: Floats) -> None:
    """Raise each wrong row by its predicted class's exponent, then level the classes, in place."""
    totals = np.zeros(len(exponents))
    for row in range(len(labels)):
        if predictions[row] != labels[row]:
            # The cap keeps weights finite under the largest factor.
            weights[row] *= np.exp(min(exponents[predictions[row]], 100.0))
        totals[labels[row]] += weights[row]
    for row in range(len(labels)):
        weights[row] /= totals[labels[row]] * len(totals)
