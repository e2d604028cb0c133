"""Drift: how scored records compare with the training rows. Only counts per bin are ever kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells.text import shown
from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.features.features import Features
from rarecast_models.kernels.compiling import kernel
from rarecast_models.sample import Sample

EDGES = 13
MISSING, UNSEEN, BINS = EDGES + 1, EDGES + 2, EDGES + 3
# Fixed bands: quantiles of a rare class's score would all lie where nothing is at stake.
SCORE_EDGES = (0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9)
MIN_ROWS = 100
PSI_LIMIT = 0.2


class Shift(BaseModel):
    psi: float | None = Field(description="Population stability index; null for too few rows.")
    drifted: bool
    change: str | None = Field(default=None, description="If it drifted, the main change in words.")


class FeatureShift(Shift):
    missing_rate: float | None
    training_missing_rate: float
    unseen_rate: float | None = Field(description="The share of categories that training lacked.")


class Drift(BaseModel):
    rows: int
    enough_rows: bool = Field(description=f"False below {MIN_ROWS} rows: nothing is judged.")
    features: dict[str, FeatureShift] = Field(description="The largest PSI first.")
    score: Shift = Field(description="Of the probability of not being the commonest class.")
    alert_rate: float | None = Field(description="The share not given the commonest class.")


@dataclass(frozen=True, eq=False)
class Bins:
    """A table of counts has a row per matrix column, one for the score, and one for the alerts.

    A number's bin is how many of its column's `edges` lie below it. A category's bin is where its
    code stands among them, or the last one if it is too rare to be there.
    """

    edges: Floats
    categorical: Bools
    commonest: int

    def empty(self) -> Ints:
        return np.zeros((len(self.edges) + 1, BINS), np.int64)

    def of_columns(self, matrix: Floats) -> Ints:
        _count(counts := self.empty(), matrix, self.edges, self.categorical)
        return counts

    def add(self, counts: Ints, matrix: Floats, probabilities: Floats, decided: Ints) -> None:
        _count(counts, matrix, self.edges, self.categorical)
        score = 1 - probabilities[:, [self.commonest]]
        _count(counts[-2:], score, self.edges[-1:], np.zeros(1, np.bool_))
        counts[-1, 0] += np.count_nonzero(decided != self.commonest)

    @staticmethod
    def mark_unseen(counts: Ints, columns: Sequence[int]) -> None:
        """The matrix shows an unseen category as missing; `columns` has an entry for each."""
        unseen = np.bincount(np.array(columns, np.int64), minlength=len(counts))
        counts[:, MISSING] -= unseen
        counts[:, UNSEEN] += unseen


@dataclass(frozen=True, eq=False)
class Reference:
    """`counts` has the held-out rows' scores, and `served_scores` the served fit's for them."""

    bins: Bins
    counts: Ints
    served_scores: Ints | None = None

    def with_scores(self, held_out: HeldOut) -> Reference:
        def binned(probabilities: Floats, labels: Ints) -> Ints:
            weights = None if (own := held_out.class_weights) is None else own[labels]
            bands = np.searchsorted(SCORE_EDGES, 1 - probabilities[:, self.bins.commonest])
            return np.bincount(bands, weights, BINS).round().astype(np.int64)

        counts, served = self.counts.copy(), held_out.served
        counts[-2] = binned(held_out.probabilities(slice(None)), held_out.labels)
        if served is None:
            return Reference(self.bins, counts)
        labels = held_out.labels[held_out.served_rows]
        return Reference(self.bins, counts, binned(held_out.at_prevalence(served), labels))

    def scores_nearest(self, seen: Ints) -> Ints:
        """Either kind of score can differ from that of new rows, with no drift.

        A fit flatters the rows that it saw. Held-out rows were scored by other fits, and a tree
        may give a third of them 0.009 where the served one gives 0.011.
        """
        kinds = [own for own in (self.counts[-2], self.served_scores) if own is not None]
        return min(kinds, key=lambda own: _shift(own, seen).psi or 0)


@kernel
def _count(counts: Ints, matrix: Floats, edges: Floats, categorical: Bools) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            value, found = matrix[row, column], 0
            if np.isnan(value):
                found = MISSING
            elif categorical[column]:
                while found < EDGES and edges[column, found] != value:
                    found += 1
            else:
                for e in range(EDGES):
                    found += edges[column, e] < value
            counts[column, found] += 1


def fit_reference(sample: Sample, classes: Classes) -> Reference:
    edges = np.full((len(sample.categorical) + 1, EDGES), np.inf)
    for column, is_category in enumerate(sample.categorical):
        values, counts = np.unique(sample.matrix[:, column], return_counts=True)
        values, counts = values[~np.isnan(values)], counts[~np.isnan(values)]
        found = values[np.argsort(-counts, kind="stable")] if is_category else _cuts(values, counts)
        edges[column, : len(found)] = found[:EDGES]
    edges[-1, : len(SCORE_EDGES)] = SCORE_EDGES
    bins = Bins(edges, sample.categorical, classes.commonest)
    return Reference(bins, bins.of_columns(sample.matrix))


def _cuts(values: Floats, counts: Ints) -> Floats:
    """Cut at the deciles and just outside the range. A value that fills a bin gets its own."""
    if len(values) == 0:
        return values
    shares = np.cumsum(counts) / counts.sum()
    deciles = np.searchsorted(shares, np.arange(1, 10) / 10)
    before_heavy = np.flatnonzero(counts > counts.sum() / 5) - 1
    inner = values[np.union1d(deciles, before_heavy[before_heavy >= 0])][: EDGES - 2]
    return np.unique([np.nextafter(values[0], -np.inf), *inner, values[-1]])


def compare(reference: Reference, counts: Ints, features: Features) -> Drift:
    rows = int(counts[-2].sum())
    shifts = {}
    for number, name in enumerate(features.titles):
        if number not in features.owners:
            continue
        column = features.owners.index(number)
        expected, seen = reference.counts[column], counts[column]
        is_date_part = column < len(features.part) and features.part[column] >= 0
        if name == features.schema.time_column or is_date_part:
            # New records always have new times, so only whether there is one is compared.
            shift = _shift(
                *(np.array([c[MISSING], c.sum() - c[MISSING]]) for c in (expected, seen))
            )
        else:
            shift = _shift(expected, seen)
        if shift.drifted:
            names = features.category_names[column]
            shift.change = _change(expected, seen, reference.bins.edges[column], names)
        shifts[name] = FeatureShift(
            **dict(shift),
            missing_rate=seen[MISSING] / rows if rows else None,
            training_missing_rate=expected[MISSING] / expected.sum(),
            unseen_rate=seen[UNSEEN] / rows if rows else None,
        )
    score = _shift(expected := reference.scores_nearest(counts[-2]), counts[-2])
    if score.drifted:
        score.change = _change(expected, counts[-2], reference.bins.edges[-1], ())
    return Drift(
        rows=rows,
        enough_rows=rows >= MIN_ROWS,
        features=dict(sorted(shifts.items(), key=lambda pair: -(pair[1].psi or 0))),
        score=score,
        alert_rate=counts[-1, 0] / rows if rows else None,
    )


def _shift(expected: Ints, seen: Ints) -> Shift:
    if seen.sum() < MIN_ROWS:
        return Shift(psi=None, drifted=False)
    used = (expected + seen) > 0
    # Half a row of the smaller side in every bin keeps an empty one from giving infinity.
    floor = 0.5 / min(expected.sum(), seen.sum())
    before, after = (c[used] / c.sum() + floor for c in (expected, seen))
    psi = float(np.sum((after - before) * np.log(after / before)))
    # With no drift, PSI times the effective size is about chi-squared; allow five deviations.
    freedom = max(int(used.sum()) - 1, 1)
    chance = (freedom + 5 * np.sqrt(2 * freedom)) * (1 / expected.sum() + 1 / seen.sum())
    return Shift(psi=psi, drifted=psi > max(PSI_LIMIT, chance))


def _change(expected: Ints, seen: Ints, edges: Floats, categories: Sequence[str]) -> str:
    """Name the kind of value whose share has moved the most."""
    shares = np.array([expected / expected.sum(), seen / seen.sum()])
    kinds = {"missing": shares[:, MISSING], "a value that training lacked": shares[:, UNSEEN]}
    for at, edge in enumerate(edges[np.isfinite(edges)]):
        if categories:
            kinds[shown(categories[int(edge)])] = shares[:, at]
        else:
            kinds[f"above {edge:.4g}"] = shares[:, at + 1 : MISSING].sum(axis=1)
    if categories:
        kinds["a rarer value"] = shares[:, EDGES]
    kind = max(kinds, key=lambda own: round(abs(kinds[own][1] - kinds[own][0]), 9))
    before, now = kinds[kind]
    return f"It is {kind} in {now:.0%} of records, against {before:.0%} in training."
