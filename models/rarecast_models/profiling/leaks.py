"""Spotting leakage: a column that gives the label away by itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.text import shown
from rarecast_models.cells.words import occurrences, words_of
from rarecast_models.errors import Notice
from rarecast_models.profiling.convert import TypedColumn

_ROWS, _TEXTS = 4000, 50_000
# With fewer rows outside the commonest class, a perfect match can be luck.
_FEWEST_RARE = 5
_TOLERANCE = 0.02
# The least purity and coverage at which a column is left out, and at which it is only named.
_CERTAIN, _SUSPECT = (0.98, 0.5), (0.8, 0.25)
_FEWEST_MARKED = 8


class Pattern(NamedTuple):
    """The rows that are `marked` hold `coverage` of some cases, and `purity` of them are cases."""

    marked: str
    cases: str
    purity: float
    coverage: float

    @property
    def is_certain(self) -> bool:
        return self.purity >= _CERTAIN[0] and self.coverage >= _CERTAIN[1]

    def notice(self, name: str, left_out: bool) -> Notice:
        found = (
            f"Where column {shown(name)} {self.marked}, {self.purity:.0%} of rows are "
            f"{self.cases}, and they are {self.coverage:.0%} of all such rows."
        )
        if left_out:
            remedy = "It looks filled in afterwards, so it is left out. List it in keep to use it."
            return Notice("leak_left_out", f"{found} {remedy}")
        remedy = "If it is filled in after the outcome is known, list it in the option ignore."
        return Notice("suspected_leak", f"{found} {remedy}")


def find_pattern(column: TypedColumn, labels: Levels) -> Pattern | None:
    """Look for what an outcome leaves behind: a cell filled, emptied, or changed from its default.

    A measurement gives the label away by its size instead, however strong it is.
    """
    labelled, commonest = labels.codes >= 0, int(labels.counts.argmax())
    rare = [k for k in range(len(labels.names)) if k != commonest]
    kinds = [([k], shown(labels.names[k])) for k in rare]
    kinds += [(rare, f"not {shown(labels.names[commonest])}")] * (len(rare) > 1)
    found = []
    for marked, rows in _markings(column, labels, commonest):
        counts = np.bincount(labels.codes[rows & labelled], minlength=len(labels.names))
        for classes, cases in kinds:
            hits, total = counts[classes].sum(), labels.counts[classes].sum()
            purity, coverage = hits / max(int(counts.sum()), 1), hits / total
            # Where the classes are of like size, ordinary features are this pure.
            suspect = (
                purity >= max(_SUSPECT[0], 4 * total / labelled.sum()) or purity >= _CERTAIN[0]
            )
            if hits >= _FEWEST_MARKED and suspect and coverage >= _SUSPECT[1]:
                found.append(Pattern(marked, cases, purity, coverage))
    return max(found, key=lambda p: (p.is_certain, p.purity * p.coverage), default=None)


def _markings(column: TypedColumn, labels: Levels, commonest: int) -> Iterator[tuple[str, Bools]]:
    values = column.values if column.levels is None else column.levels.codes
    empty = np.isnan(values) if column.levels is None else values < 0
    if column.profile.missing:
        yield "is filled", ~empty
        yield "is empty", empty
    step = len(values) // _ROWS + 1
    ordinary = values[::step][(labels.codes[::step] == commonest) & ~empty[::step]]
    usual, counts = np.unique(ordinary, return_counts=True)
    if len(usual) and counts.max() > 0.9 * len(ordinary):
        yield "differs from its usual value", ~empty & (values != usual[counts.argmax()])
    if column.levels is not None:
        codes, width = column.levels.codes[~empty], len(column.levels.names)
        sizes = np.bincount(codes, labels.codes[~empty] >= 0, width)
        cases = sizes - np.bincount(codes, labels.codes[~empty] == commonest, width)
        # A value of a few rows is all cases by luck.
        for purity in (_CERTAIN[0], _SUSPECT[0]):
            telling = (cases >= purity * sizes) & (sizes >= _FEWEST_MARKED)
            yield "has certain values", np.append(telling, False)[column.levels.codes]
    if column.texts is not None:
        yield from _by_words(column.texts, labels, commonest)


def _by_words(texts: Levels, labels: Levels, commonest: int) -> Iterator[tuple[str, Bools]]:
    """Such as "confirmed" in an investigator's note."""
    rows = np.flatnonzero((texts.codes >= 0) & (labels.codes >= 0))
    rows = rows[:: len(rows) // _TEXTS + 1]
    words, row, word = occurrences([texts.names[code] for code in texts.codes[rows].tolist()])
    sizes, cases = np.bincount(word), np.bincount(word, labels.codes[rows][row] != commonest)
    for purity in (_CERTAIN[0], _SUSPECT[0]):
        if telling := set(words[(cases >= purity * sizes) & (sizes >= _FEWEST_MARKED)].tolist()):
            marked = [not telling.isdisjoint(words_of(text)) for text in texts.names]
            yield "has certain words", np.array([*marked, False])[texts.codes]


def rows_to_check(labels: Ints, classes: int) -> Ints:
    """Choose evenly spaced rows of each class, so that a rare class is fully represented."""
    members = (np.flatnonzero(labels == label) for label in range(classes))
    return np.concatenate([rows[:: len(rows) * classes // _ROWS + 1] for rows in members])


def gives_label_away(values: Floats, labels: Ints, ordered: bool) -> bool:
    """Say whether equal values, or for `ordered` values a few ranges, almost fix the label."""
    totals = np.bincount(labels)
    rare = len(labels) - totals.max()
    if rare < _FEWEST_RARE:
        return False
    _, groups = np.unique(values, return_inverse=True)
    cells = np.bincount(groups * len(totals) + labels, minlength=(groups.max() + 1) * len(totals))
    table = cells.reshape(-1, len(totals))
    sizes, winners = table.sum(axis=1), table.argmax(axis=1)
    wrong = len(labels) - table.max(axis=1).sum()
    # A value seen once fits its label trivially, so it earns nothing unless it lies in a range.
    unearned = int(np.count_nonzero((sizes == 1) & (winners != totals.argmax())))
    if ordered:
        changes = np.count_nonzero(np.diff(winners))
        unearned = min(unearned, max(0, int(changes) - (len(totals) - 1)))
    # Values seen twice also agree by luck, when there are nearly as many values as rows.
    crowded = not ordered and len(sizes) > len(labels) / 4
    return bool(wrong + unearned <= _TOLERANCE * rare) and not crowded
