"""Fitting a method once per validation fold and once on all rows, side by side in threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import Notice
from rarecast_models.evaluation.plan import Plan
from rarecast_models.learners.fit import COMMON_ROWS, Fit, Prepared, Run, thinned
from rarecast_models.sample import Sample
from rarecast_models.scoring.constructed import Constructed
from rarecast_models.scoring.scorer import Scorer

if TYPE_CHECKING:
    from rarecast_models.learners.construction.fitting import FittedConstruction

ROWS_AT_ONCE = 20_000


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

    `deadline` is a reading of `time.monotonic`. With `constructions`, each fit's thinned and test
    rows have its constructed features, and the served fit's scorer expects them. A fit's
    `hard_rows` are never thinned out.
    """

    plan: Plan
    run: Run
    threads: int
    started: float
    deadline: float = np.inf
    constructions: list[FittedConstruction] | None = None
    hard_rows: list[Ints] | None = None

    @property
    def fits(self) -> int:
        return len(self.plan.splits) + 1

    def part(self, start: float, stop: float) -> Task:
        return replace(self, run=self.run.part(start, stop))

    def map[T](self, work: Callable[[int], T], numbers: Iterable[int] | None = None) -> list[T]:
        """Do the work for each fit. The largest goes first, so that the threads end together."""
        order = list(range(self.fits) if numbers is None else numbers)
        pool = ThreadPoolExecutor(self.threads)
        try:
            return list(pool.map(work, order[::-1]))[::-1]
        finally:
            pool.shutdown(cancel_futures=True)

    def map_runs[T](self, work: Callable[[int, Run], T]) -> list[T]:
        """Like `map`, giving each fit a run whose progress counts for its share of the whole."""
        done = [0.0] * self.fits

        def with_run(number: int) -> T:
            def progress(share: float) -> None:
                done[number] = share
                self.run.progress(sum(done) / len(done))

            result = work(number, replace(self.run_of(number), progress=progress))
            progress(1.0)
            return result

        return self.map(with_run)

    def rows_of(self, number: int) -> Ints:
        is_served = number == self.fits - 1
        return np.arange(len(self.plan.sample)) if is_served else self.plan.splits[number][0]

    def columns_of(self, number: int) -> Ints | None:
        return None if self.plan.columns is None else self.plan.columns[number]

    def run_of(self, number: int) -> Run:
        if (columns := self.columns_of(number)) is None:
            return self.run
        names, categories = self.run.column_names, self.run.category_names
        return replace(
            self.run,
            column_names=tuple(names[c] for c in columns),
            category_names=tuple(categories[c] for c in columns),
        )

    def known_classes(self, number: int) -> Ints:
        """In time order, an early fold may come before a class's first row."""
        return np.flatnonzero(np.bincount(self.plan.sample.labels[self.rows_of(number)]))

    def _taken(self, number: int, rows: Ints, seed: int, at_least: float) -> Prepared:
        """Thinning comes before copying, so a huge table is never copied whole."""
        whole, known = self.plan.sample, self.known_classes(number)
        rows = rows[np.isin(whole.labels[rows], known)]
        kept, weights = thinned(whole.labels[rows], seed, int(min(at_least, len(rows))))
        if self.hard_rows and weights is not None:
            by_row = np.zeros(len(rows))
            by_row[kept], by_row[np.isin(rows, self.hard_rows[number])] = weights, 1
            kept, weights = np.flatnonzero(by_row), by_row[by_row > 0]
        sample, names = whole.part(rows[kept], self.columns_of(number)), whole.classes
        if len(known) < len(names):
            labels = np.searchsorted(known, sample.labels)
            sample = replace(sample, labels=labels, classes=tuple(names[k] for k in known))
        return Prepared(sample, weights)

    def training_rows(self, number: int) -> Sample:
        return self._taken(number, self.rows_of(number), 0, np.inf).sample

    def thinned_rows(self, number: int, seed: int) -> Prepared:
        if self.constructions is None:
            return self._taken(number, self.rows_of(number), seed, COMMON_ROWS)
        # The held-out class rates are those of one draw.
        rows = self._taken(number, self.rows_of(number), self.run.seed, COMMON_ROWS)
        return self.constructions[number].for_training(rows)

    def test_rows(self, number: int, seed: int = 0, at_least: float = np.inf) -> Prepared | None:
        """With `at_least`, the commonest class is thinned to that many rows."""
        if number == self.fits - 1:
            return None
        found = self._taken(number, self.plan.splits[number][1], seed, at_least)
        if not len(found.sample):
            return None
        return self.constructions[number].for_testing(found) if self.constructions else found

    def on_own_columns(self, number: int, scorer: Scorer) -> Scorer:
        if self.constructions is None:
            return scorer
        return Constructed(self.constructions[number].construction, scorer)

    def collect(self, fits: list[Fit]) -> CrossFit:
        *folds, served = fits
        n_classes = len(self.plan.sample.classes)
        scorers: list[Scorer] = [
            _OfFold(
                self.on_own_columns(n, fit.scorer),
                self.columns_of(n),
                self.known_classes(n),
                n_classes,
            )
            for n, fit in enumerate(folds)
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

        def of_fold(fold: int) -> Floats:
            parts = np.array_split(splits[fold][1], len(splits[fold][1]) // ROWS_AT_ONCE + 1)
            return np.vstack([scorers[fold].predict(matrix[rows]) for rows in parts])

        return np.vstack(self.map(of_fold, range(len(splits))))


@dataclass(frozen=True, eq=False)
class _OfFold:
    """Shows a fold's fit its own columns, and gives 0 to the classes that it never saw."""

    scorer: Scorer
    columns: Ints | None
    known: Ints
    n_classes: int

    holds_rows = False

    def predict(self, matrix: Floats) -> Floats:
        own = matrix if self.columns is None else matrix.take(self.columns, axis=1)
        scores = np.zeros((len(matrix), self.n_classes))
        scores[:, self.known] = self.scorer.predict(own)
        return scores


def fit_each(task: Task, build: Callable[[Sample, Run], Fit]) -> CrossFit:
    return task.collect(task.map_runs(lambda number, run: build(task.training_rows(number), run)))
