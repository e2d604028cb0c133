"""Fitting a method once per validation fold and once on all rows, side by side in threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import Notice
from rarecast_models.evaluation.plan import Plan
from rarecast_models.learners.fit import Fit, Run
from rarecast_models.sample import Sample
from rarecast_models.scoring.scorer import Scorer

T = TypeVar("T")


@dataclass(frozen=True)
class CrossFit:
    """A scorer for each fold's held-out rows, and the fit on all rows.

    `native_weights` has a row for each fit, if the method has such weights.
    """

    fold_scorers: list[Scorer]
    fit: Fit
    native_weights: Floats | None = None
    ran_out_of_time: bool = False


@dataclass(frozen=True)
class Task:
    """The fits are numbered by fold; the last is the one on all rows.

    `deadline` is a reading of `time.monotonic`.
    """

    plan: Plan
    run: Run
    threads: int
    started: float
    deadline: float = np.inf

    @property
    def fits(self) -> int:
        return len(self.plan.splits) + 1

    def part(self, start: float, stop: float) -> "Task":
        return replace(self, run=self.run.part(start, stop))

    def map(self, work: Callable[[int], T], numbers: Iterable[int] | None = None) -> list[T]:
        """Do the work for each fit. The largest goes first, so that the threads end together."""
        order = list(range(self.fits) if numbers is None else numbers)
        pool = ThreadPoolExecutor(self.threads)
        try:
            return list(pool.map(work, order[::-1]))[::-1]
        finally:
            pool.shutdown(cancel_futures=True)

    def map_runs(self, work: Callable[[int, Run], T]) -> list[T]:
        """Like `map`, giving each fit a run whose progress counts for its share of the whole."""
        done = [0.0] * self.fits

        def with_run(number: int) -> T:
            def progress(share: float) -> None:
                done[number] = share
                self.run.progress(sum(done) / len(done))

            result = work(number, replace(self.run, progress=progress))
            progress(1.0)
            return result

        return self.map(with_run)

    def _rows(self, number: int) -> Ints | slice:
        return self.plan.splits[number][0] if number < self.fits - 1 else slice(None)

    def known_classes(self, number: int) -> Ints:
        """In time order, an early fold may come before a class's first row."""
        return np.flatnonzero(np.bincount(self.plan.sample.labels[self._rows(number)]))

    def _within(self, sample: Sample, known: Ints) -> Sample:
        if len(known) == len(sample.classes):
            return sample
        sample = sample.take(np.isin(sample.labels, known))
        names = tuple(sample.classes[k] for k in known)
        return replace(sample, labels=np.searchsorted(known, sample.labels), classes=names)

    def training_rows(self, number: int) -> Sample:
        return self._within(self.plan.sample.take(self._rows(number)), self.known_classes(number))

    def test_rows(self, number: int) -> Sample | None:
        if number == self.fits - 1:
            return None
        rows = self.plan.sample.take(self.plan.splits[number][1])
        return self._within(rows, self.known_classes(number))

    def collect(self, fits: list[Fit]) -> CrossFit:
        *folds, served = fits
        n_classes = len(self.plan.sample.classes)
        scorers = [
            fit.scorer if len(known) == n_classes else _Widened(fit.scorer, known, n_classes)
            for fit, known in zip(folds, map(self.known_classes, range(len(folds))), strict=True)
        ]
        said = {notice.code for notice in served.warnings}
        only_in_folds = {
            notice.code: Notice(notice.code, f"In validation only: {notice.message}")
            for fit in folds
            for notice in fit.warnings
            if notice.code not in said
        }
        served = replace(served, warnings=[*served.warnings, *only_in_folds.values()])
        return CrossFit(scorers, served, self._native_weights(fits))

    def _native_weights(self, fits: list[Fit]) -> Floats | None:
        if fits[-1].native_weights is None:
            return None
        weights = np.ones((len(fits), len(self.plan.sample.classes)))
        for number, fit in enumerate(fits):
            weights[number, self.known_classes(number)] = fit.native_weights
        return weights

    def held_out_scores(self, scorers: list[Scorer]) -> Floats:
        """Score each fold's test rows, in the order of `Plan.test_rows`."""
        matrix, splits = self.plan.sample.matrix, self.plan.splits
        return np.vstack(
            self.map(lambda f: scorers[f].predict(matrix[splits[f][1]]), range(len(splits)))
        )


@dataclass(frozen=True, eq=False)
class _Widened:
    """Gives probability 0 to the classes that a fold's fit never saw."""

    scorer: Scorer
    known: Ints
    n_classes: int

    holds_rows = False

    def predict(self, matrix: Floats) -> Floats:
        scores = np.zeros((len(matrix), self.n_classes))
        scores[:, self.known] = self.scorer.predict(matrix)
        return scores


def fit_each(task: Task, build: Callable[[Sample, Run], Fit]) -> CrossFit:
    return task.collect(task.map_runs(lambda number, run: build(task.training_rows(number), run)))
