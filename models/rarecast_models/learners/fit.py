"""What a method's builder is given and gives back.

A builder runs once per fit, in several threads at once, so it uses one thread and shares no state.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import Notice
from rarecast_models.progress import Progress, part_of, unwatched
from rarecast_models.sample import Sample
from rarecast_models.scoring.reweighted import Reweighted
from rarecast_models.scoring.scorer import Scorer

# More rows of the commonest class than this, or than ten per row of the next, add time and little
# else. Each member of a blend draws its own, so between them they see more.
COMMON_ROWS, MOST_EXTRA_ROWS = 30_000, 100_000


@dataclass(frozen=True)
class Run:
    """`progress` takes the share of this fit that is done, from 0 to 1.

    `dates` names the columns that count days.
    """

    seed: int
    column_names: tuple[str, ...]
    category_names: tuple[tuple[str, ...], ...]
    progress: Progress = unwatched
    dates: frozenset[str] = frozenset()

    def part(self, start: float, stop: float) -> Run:
        """Return the run for a step that takes this stretch of the fit."""
        return replace(self, progress=part_of(self.progress, start, stop))


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows after weighting or resampling. `weights` are per row."""

    sample: Sample
    weights: Floats | None = None
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.sample)) if self.weights is None else self.weights

    def evenly(self, seed: int) -> Prepared:
        """Thin out rows that count for less than others of their class, so that all count alike."""
        if self.weights is None:
            return self
        labels, most = self.sample.labels, np.zeros(len(self.sample.classes))
        np.maximum.at(most, labels, self.weights)
        luck = np.random.default_rng(seed).random(len(labels))
        kept = np.flatnonzero(luck * most[labels] < self.weights)
        return Prepared(self.sample.take(kept), most[labels[kept]])

    def reweighted(self, scorer: Scorer) -> Scorer:
        """Apply the weights after the fit, if they are equal within each class."""
        if self.weights is None:
            return scorer
        return Reweighted(
            scorer, np.bincount(self.sample.labels, self.weights) / self.sample.counts
        )


def thinned(labels: Ints, seed: int, at_least: int = COMMON_ROWS) -> tuple[Ints, Floats | None]:
    """Draw from the commonest class. Return the rows kept, and weights that restore its share."""
    every = np.bincount(labels, minlength=2)
    rare = np.sort(every)[-2]
    counts = np.minimum(every, max(at_least, min(10 * rare, rare + MOST_EXTRA_ROWS)))
    if (counts == every).all():
        return np.arange(len(labels)), None
    order = np.random.default_rng(seed).permutation(len(labels))
    kept = np.sort(np.concatenate([order[labels[order] == k][:n] for k, n in enumerate(counts)]))
    return kept, (every / np.maximum(counts, 1))[labels[kept]]


def drawn_by_class(sample: Sample, common: int, rare: int, seed: int) -> Ints:
    """Draw at most so many rows of the commonest class, and of all the others together."""
    rng, is_common = np.random.default_rng(seed), sample.labels == sample.counts.argmax()
    parts = (np.flatnonzero(is_common), common), (np.flatnonzero(~is_common), rare)
    return np.sort(np.concatenate([rng.permutation(own)[:size] for own, size in parts]))


@dataclass(frozen=True)
class Fit:
    """`details` tells the user what the method did, in JSON's types and the user's names.

    With `native_weights`, the method's own decision is the largest of score times weight.
    """

    scorer: Scorer
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    native_weights: Floats | None = None
