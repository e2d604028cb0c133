"""BABoost: AdaBoost that keeps the classes' weights equal (Song, Lü and Wu)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from rarecast_models.arrays import Floats, Ints
from rarecast_models.catalogue.baboost import BABoostParameters
from rarecast_models.evaluation.splits import Split, stratified_folds
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.sklearn_base import ScorerClassifier, draw_seed
from rarecast_models.learners.tree.columns import Columns, sort_columns
from rarecast_models.learners.tree.export import to_nodes
from rarecast_models.learners.tree.growth import Grower, GrowthLimits
from rarecast_models.methods.baboost.factor import choose_factor
from rarecast_models.methods.baboost.rounds import Round, boost
from rarecast_models.progress import Progress, unwatched
from rarecast_models.sample import Sample
from rarecast_models.scoring.forest import Forest
from rarecast_models.scoring.reweighted import Reweighted

_DEFAULT = BABoostParameters()

# Every leaf adds this trace of its class shares, which ranks rows on which all trees agree.
TIE_BREAK = 1e-6


@dataclass(frozen=True, eq=False)
class BABoost:
    """The tables have a line per round and a column per class.

    `errors` and `coefficients` are as in `Round`. `training_errors` is the share of each class's
    rows that the vote so far gets wrong. `folds` chose the factor, and are 0 if it was not chosen.
    """

    scorer: Reweighted
    factor: float
    folds: int
    errors: Floats
    coefficients: Floats
    training_errors: Floats


def fit_baboost(
    sample: Sample,
    parameters: BABoostParameters,
    seed: int,
    progress: Progress = unwatched,
) -> BABoost:
    limits = GrowthLimits(True, parameters.max_depth, 2, parameters.min_samples_leaf)
    grower = Grower(sort_columns(sample, parameters.max_categories), limits)
    commonest = int(sample.counts.argmax())
    folds = _factor_folds(sample, parameters, seed)
    done, total = count(1), parameters.n_estimators * (len(folds) + 1)

    def rounds(rows: Ints) -> Iterator[Round]:
        # A stream per fit, so that the trees are the same whether the factor is given or chosen.
        for step in boost(grower, rows, commonest, parameters, np.random.default_rng(seed)):
            yield step
            progress(next(done) / total)

    factor = parameters.factor or 1.0
    if folds:
        votes = np.vstack([_votes(rounds(train), test, grower.columns) for train, test in folds])
        tested = np.concatenate([test for _, test in folds])
        factor = choose_factor(votes, sample.labels[tested], commonest)
    return _assemble(rounds(np.arange(len(sample))), grower.columns, commonest, factor, len(folds))


def _factor_folds(sample: Sample, parameters: BABoostParameters, seed: int) -> list[Split]:
    if parameters.factor is not None:
        return []
    folds = stratified_folds(sample, parameters.factor_folds, seed)
    tested = {k for _, test in folds for k in np.unique(sample.labels[test]).tolist()}
    # With only one side tested, the best factor would simply hand that side every row.
    return folds if len(tested) > 1 and sample.counts.argmax() in tested else []


def _votes(rounds: Iterator[Round], rows: Ints, columns: Columns) -> Floats:
    votes = np.zeros((len(rows), columns.n_classes))
    for step in rounds:
        _add_votes(votes, step.predictions[rows], step.coefficients)
    return votes


@kernel
def _add_votes(votes: Floats, predictions: Ints, coefficients: Floats) -> None:
    for row in range(len(votes)):
        votes[row, predictions[row]] += coefficients[predictions[row]]


def _assemble(
    rounds: Iterator[Round], columns: Columns, commonest: int, factor: float, folds: int
) -> BABoost:
    labels, classes = columns.labels, columns.n_classes
    scale = np.where(np.arange(classes) == commonest, factor, 1.0)
    votes, counts = np.zeros((len(labels), classes)), np.bincount(labels)
    trees, history = [], []
    for step in rounds:
        shares = step.drawn / step.drawn.sum(axis=1, keepdims=True)
        values = np.diag(step.coefficients)[step.decisions] + TIE_BREAK * shares
        trees.append(to_nodes(step.tree, columns, values))
        _add_votes(votes, step.predictions, step.coefficients * scale)
        wrong = np.bincount(labels, votes.argmax(axis=1) != labels)
        history.append((step.errors, step.coefficients, wrong / counts))
    errors, coefficients, training_errors = np.array(history).swapaxes(0, 1)
    scorer = Reweighted(Forest.from_trees(trees, classes, "share"), scale)
    return BABoost(scorer, factor, folds, errors, coefficients, training_errors)


class BABoostClassifier(ScorerClassifier):
    """Boosted small trees that aim at a low error in every class.

    The parameters are described in `BABoostParameters`. After fitting, `factor_` is the factor in
    use, and `errors_` and `coefficients_` have a line per round and a column per predicted class.
    """

    def __init__(
        self,
        n_estimators: int = _DEFAULT.n_estimators,
        *,
        max_depth: int = _DEFAULT.max_depth,
        min_samples_leaf: int = _DEFAULT.min_samples_leaf,
        max_categories: int = _DEFAULT.max_categories,
        learning_rate: float = _DEFAULT.learning_rate,
        factor: float | None = _DEFAULT.factor,
        shrink: str = _DEFAULT.shrink,
        factor_folds: int = _DEFAULT.factor_folds,
        categorical_features: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_categories = max_categories
        self.learning_rate = learning_rate
        self.factor = factor
        self.shrink = shrink
        self.factor_folds = factor_folds
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _fit_sample(self, sample: Sample) -> Reweighted:
        parameters = BABoostParameters.model_validate(self, from_attributes=True)
        fitted = fit_baboost(sample, parameters, draw_seed(self.random_state))
        self.factor_ = fitted.factor
        self.errors_ = fitted.errors
        self.coefficients_ = fitted.coefficients
        return fitted.scorer
