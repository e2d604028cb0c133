"""The learners that `auto` blends. Each is fitted on every fold and on all rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from rarecast_models.arrays import Floats
from rarecast_models.learners import boosting
from rarecast_models.learners.cross_fit import CrossFit, Task, fit_each
from rarecast_models.learners.early_stopping import Losses, fit_in_step
from rarecast_models.learners.fit import Fit, Prepared, Run, thinned
from rarecast_models.learners.logistic import dense_scorer, fit_logistic
from rarecast_models.learners.network import Network
from rarecast_models.learners.piecewise import piecewise_embedding
from rarecast_models.learners.symmetric_boosting import Growth, SymmetricBoosting
from rarecast_models.methods.standard.build import grow_forest
from rarecast_models.sample import Sample
from rarecast_models.scoring.links import softmax

COMMON_TEST_ROWS = 10_000
# Dense members hold a number per row and axis.
MAX_DENSE_CELLS = 30_000_000
# On more rows, extra trees cost the most to fit and serve, and were given next to no weight.
MAX_EXTRA_TREES_ROWS = 5000


def _losses(probabilities: Floats, test: Prepared) -> Losses:
    right = probabilities[np.arange(len(test.sample)), test.sample.labels]
    return Losses.both(float(-np.log(right + 1e-15) @ test.row_weights))


def _rows(task: Task, number: int, seed: int) -> tuple[Prepared, Prepared | None]:
    return task.thinned_rows(number, seed), task.test_rows(number, seed, COMMON_TEST_ROWS)


def _lightgbm(task: Task, seed: int) -> CrossFit:
    settings = {"num_leaves": 24, "learning_rate": 0.05}
    return fit_in_step(
        task,
        lambda n, run: boosting.Boosting(*_rows(task, n, seed), settings, seed),
        boosting.MAX_STEPS,
    )


class _SymmetricTrees:
    ROUNDS_PER_STEP, MAX_STEPS = 20, 60

    def __init__(self, rows: Prepared, test: Prepared | None, seed: int) -> None:
        self._test = test
        self._booster = SymmetricBoosting(
            rows.sample,
            rows.row_weights,
            self._test.sample if self._test else None,
            Growth(),
            seed,
        )

    def step(self) -> Losses:
        self._booster.boost(self.ROUNDS_PER_STEP)
        if not self._test:
            return Losses.both(0.0)
        return _losses(self._booster.test_probabilities(), self._test)

    def fit_at(self, steps: int) -> Fit:
        rounds = steps * self.ROUNDS_PER_STEP
        return Fit(self._booster.forest(rounds), {"n_estimators": rounds})


def _symmetric_trees(task: Task, seed: int) -> CrossFit:
    return fit_in_step(
        task, lambda n, run: _SymmetricTrees(*_rows(task, n, seed), seed), _SymmetricTrees.MAX_STEPS
    )


class _Network:
    HIDDEN, PIECES, MAX_STEPS = (96, 48), 6, 60

    def __init__(
        self, train: Prepared, test: Prepared | None, seed: int, epochs_per_step: int
    ) -> None:
        rows, self._test = train.sample, test
        self._embedding = piecewise_embedding(rows, self.PIECES)
        self._network = Network(self._embedding.apply(rows.matrix), rows.labels, self.HIDDEN, seed)
        # The draw is corrected afterwards, since weights would only make the steps noisier.
        self._shift = np.log(np.bincount(rows.labels, train.row_weights) / rows.counts)
        if self._test:
            self._test_points = self._embedding.apply(self._test.sample.matrix).astype(np.float32)
        self._epochs = epochs_per_step
        self._history = [self._network.layers()]

    def step(self) -> Losses:
        for _ in range(self._epochs):
            self._network.learn_epoch()
        self._history.append(self._network.layers())
        if not self._test:
            return Losses.both(0.0)
        return _losses(
            softmax(self._network.logits(self._test_points).astype(np.float64) + self._shift),
            self._test,
        )

    def fit_at(self, steps: int) -> Fit:
        weights, biases = self._history[steps]
        scorer = dense_scorer(self._embedding, weights, [*biases[:-1], biases[-1] + self._shift])
        return Fit(scorer, {"epochs": steps * self._epochs})


def _network(task: Task, seed: int) -> CrossFit:
    epochs = 2 if len(task.plan.sample) < 4000 else 1
    return fit_in_step(
        task, lambda n, run: _Network(*_rows(task, n, seed), seed, epochs), _Network.MAX_STEPS
    )


def _logistic(task: Task, seed: int) -> CrossFit:
    def build(number: int) -> Fit:
        rows = task.thinned_rows(number, seed)
        embedding = piecewise_embedding(rows.sample, 3)
        return Fit(rows.reweighted(fit_logistic(rows.sample, 0.3, embedding=embedding)))

    return task.collect(task.map_runs(lambda number, run: build(number)))


def _extra_trees(task: Task, seed: int) -> CrossFit:
    def build(train: Sample, run: Run) -> Fit:
        forest = ExtraTreesClassifier(
            criterion="entropy", min_samples_leaf=2, max_features=0.3, random_state=seed
        )
        return Fit(grow_forest(forest, Prepared(train), 60, run))

    return fit_each(task, build)


def _fits_densely(sample: Sample) -> bool:
    rows = sample.take(thinned(sample.labels, 0)[0])
    return len(rows) * len(piecewise_embedding(rows, _Network.PIECES).column) <= MAX_DENSE_CELLS


@dataclass(frozen=True)
class Member:
    """Under a time budget, it starts only with `needs` times the first member's time in hand."""

    name: str
    cross_fit: Callable[[Task, int], CrossFit]
    needs: float


def members_for(sample: Sample) -> list[Member]:
    """Return the members, the most useful first."""
    members = [Member("lightgbm", _lightgbm, 0.0), Member("symmetric_trees", _symmetric_trees, 0.5)]
    if _fits_densely(sample):
        members += [Member("network", _network, 0.5), Member("logistic", _logistic, 0.7)]
    if len(sample) <= MAX_EXTRA_TREES_ROWS:
        members.append(Member("extra_trees", _extra_trees, 4.0))
    return members
