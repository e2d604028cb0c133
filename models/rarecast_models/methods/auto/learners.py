"""The kinds of learner that `auto` blends. Each is fitted on every fold and on all rows."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from rarecast_models.arrays import Floats, Singles
from rarecast_models.learners import boosting
from rarecast_models.learners.cross_fit import CrossFit, Task
from rarecast_models.learners.early_stopping import Losses, fit_in_step
from rarecast_models.learners.fit import COMMON_ROWS, Fit, Prepared, Run
from rarecast_models.learners.logistic import dense_scorer, fit_logistic
from rarecast_models.learners.network import Network
from rarecast_models.learners.piecewise import piecewise_embedding
from rarecast_models.learners.symmetric_boosting import Growth, SymmetricBoosting
from rarecast_models.methods.standard.build import grow_forest
from rarecast_models.sample import Sample
from rarecast_models.scoring.links import softmax

COMMON_TEST_ROWS = 10_000
ROWS_PER_LEAF_ROW, LOGISTIC_PIECES = 2500, 3


def losses(probabilities: Floats, test: Prepared) -> Losses:
    right = probabilities[np.arange(len(test.sample)), test.sample.labels]
    return Losses.both(float(-np.log(right + 1e-15) @ test.row_weights))


def rows_for(task: Task, number: int, seed: int) -> tuple[Prepared, Prepared | None]:
    return task.thinned_rows(number, seed), task.test_rows(number, seed, COMMON_TEST_ROWS)


def lightgbm(task: Task, seed: int, **settings: Any) -> CrossFit:
    return fit_in_step(
        task,
        lambda n, run: boosting.Boosting(*rows_for(task, n, seed), settings, seed),
        boosting.MAX_STEPS,
    )


class _SymmetricTrees:
    ROUNDS_PER_STEP, MAX_STEPS = 20, 60

    def __init__(self, rows: Prepared, test: Prepared | None, growth: Growth, seed: int) -> None:
        self._test = test
        self._booster = SymmetricBoosting(
            rows.sample,
            rows.row_weights,
            self._test.sample if self._test else None,
            growth,
            seed,
        )

    def step(self) -> Losses:
        self._booster.boost(self.ROUNDS_PER_STEP)
        if not self._test:
            return Losses.both(0.0)
        return losses(self._booster.test_probabilities(), self._test)

    def fit_at(self, steps: int) -> Fit:
        rounds = steps * self.ROUNDS_PER_STEP
        return Fit(self._booster.forest(rounds), {"n_estimators": rounds})


def symmetric_trees(task: Task, seed: int, **growth: Any) -> CrossFit:
    return fit_in_step(
        task,
        lambda n, run: _SymmetricTrees(*rows_for(task, n, seed), Growth(**growth), seed),
        _SymmetricTrees.MAX_STEPS,
    )


class _Network:
    MAX_STEPS = 60

    def __init__(
        self,
        train: Prepared,
        test: Prepared | None,
        seed: int,
        epochs_per_step: int,
        settings: dict[str, Any],
    ) -> None:
        train = train.evenly(seed)
        rows, self._test = train.sample, test
        settings = dict(settings)
        self._embedding = piecewise_embedding(rows, settings.pop("pieces"))
        self._network = Network(self._points(rows), rows.labels, seed=seed, **settings)
        # The draw is corrected afterwards, since weights would only make the steps noisier.
        self._shift = np.log(np.bincount(rows.labels, train.row_weights) / rows.counts)
        if self._test:
            self._test_points = self._points(self._test.sample)
        self._epochs = epochs_per_step
        self._history = [self._network.layers()]

    def _points(self, rows: Sample) -> Singles:
        """A part at a time, so that they are never all held in double precision."""
        points = np.empty((len(rows), len(self._embedding.column)), np.float32)
        for start in range(0, len(rows), 4096):
            points[start : start + 4096] = self._embedding.apply(rows.matrix[start : start + 4096])
        return points

    def step(self) -> Losses:
        for _ in range(self._epochs):
            self._network.learn_epoch()
        self._history.append(self._network.layers())
        if not self._test:
            return Losses.both(0.0)
        return losses(
            softmax(self._network.logits(self._test_points).astype(np.float64) + self._shift),
            self._test,
        )

    def fit_at(self, steps: int) -> Fit:
        weights, biases = self._history[steps]
        scorer = dense_scorer(self._embedding, weights, [*biases[:-1], biases[-1] + self._shift])
        return Fit(scorer, {"epochs": steps * self._epochs})


def epochs_per_step(task: Task) -> int:
    return 2 if len(task.plan.sample) < 4000 else 1


def network(task: Task, seed: int, **settings: Any) -> CrossFit:
    epochs = epochs_per_step(task)
    return fit_in_step(
        task,
        lambda n, run: _Network(*rows_for(task, n, seed), seed, epochs, settings),
        _Network.MAX_STEPS,
    )


def logistic(task: Task, seed: int) -> CrossFit:
    def build(number: int) -> Fit:
        rows = task.thinned_rows(number, seed).evenly(seed)
        embedding = piecewise_embedding(rows.sample, LOGISTIC_PIECES)
        return Fit(rows.reweighted(fit_logistic(rows.sample, 0.3, embedding=embedding)))

    return task.collect(task.map_runs(lambda number, run: build(number)))


def extra_trees(task: Task, seed: int, trees: int = 40) -> CrossFit:
    # Larger leaves on more rows keep the forest's size, and so its cost to serve, about the same.
    leaf_rows = max(2, min(len(task.plan.sample), COMMON_ROWS) // ROWS_PER_LEAF_ROW)

    def build(number: int, run: Run) -> Fit:
        rows = task.thinned_rows(number, seed).evenly(seed)
        forest = ExtraTreesClassifier(
            criterion="entropy", min_samples_leaf=leaf_rows, max_features=0.3, random_state=seed
        )
        return Fit(rows.reweighted(grow_forest(forest, Prepared(rows.sample), trees, run)))

    return task.collect(task.map_runs(build))
