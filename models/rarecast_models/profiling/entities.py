"""Finding repeated identifiers: the card, account or patient that several rows belong to.

A model that learns them scores the subjects that it has met, and fails on new ones. But a
diagnosis code or an age repeats as well, so a column needs the name of a subject, the form of an
identifier, or rows that behave as a subject's do.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.text import spell
from rarecast_models.profiling.clustering import (
    clustering,
    has_rough_counts,
    is_attribute,
    is_even,
    is_sorted,
)
from rarecast_models.profiling.convert import TypedColumn
from rarecast_models.profiling.duplicates import Hashes, row_hashes
from rarecast_models.profiling.names import (
    named_as_category,
    named_as_id,
    named_as_quantity,
    named_as_subject,
)

FEWEST_VALUES, MANY_VALUES = 20, 100
_ROWS_TO_TEST, _COLUMNS_TO_TEST = 50_000, 60
# Six digits in a row, a hash or a UUID. Codes of diseases and places are shorter.
_LONG_ID = re.compile(r"\S*([0-9][0-9 -]{4,}[0-9]{2}|[0-9]{6})\S*|(?=.*[0-9].*[0-9])[\w+/=-]{8,}")
_SERIAL = re.compile(r"(\D*)([0-9]{1,15})")


@dataclass(frozen=True, eq=False)
class Candidate:
    """`codes` follow the order of `distinct`, which holds numbers or texts. A gap is -1."""

    column: TypedColumn
    codes: Ints
    distinct: Floats | Sequence[str]

    @property
    def name(self) -> str:
        return self.column.profile.name

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.distinct))

    @cached_property
    def serials(self) -> Floats | None:
        """The values as numbers, if they are numbers or one prefix with a number after it."""
        if isinstance(self.distinct, np.ndarray):
            return self.distinct
        found = [match for match in map(_SERIAL.fullmatch, self.distinct) if match]
        if len(found) < 0.95 * len(self.distinct) or len({match[1] for match in found}) > 1:
            return None
        return np.sort([float(match[2]) for match in found])

    @cached_property
    def looks_issued(self) -> bool:
        """Issued numbers are never round, and are long or spread evenly from a natural start."""
        numbers = self.serials
        if numbers is None or numbers[0] < -1 or np.mean(numbers % 5 == 0) > 0.35:
            return False
        starts_naturally = len(numbers) >= MANY_VALUES or not 1 < numbers[0] < 100
        # A measurement is commoner in one part of its range than in another.
        is_flat = np.mean(np.diff(self.counts) ** 2) >= 1.2 * self.counts.var()
        return bool(
            np.median(numbers) >= 1e7 or (is_even(numbers) and is_flat and starts_naturally)
        )

    @cached_property
    def has_long_form(self) -> bool:
        if isinstance(self.distinct, np.ndarray):
            # A sorted column of long numbers may as well be a timestamp.
            return (
                self.looks_issued and self.distinct[1] >= 1e5 and not is_sorted(self.column.values)
            )
        some = self.distinct[:: len(self.distinct) // 200 + 1]
        return bool(np.mean([_LONG_ID.fullmatch(text) is not None for text in some]) > 0.9)

    @property
    def is_spread(self) -> bool:
        """A few codes cover most rows, while no subject stands out, bar a placeholder."""
        counts = np.sort(self.counts)[:-1].astype(np.float64)
        return bool(counts.sum() ** 2 / (counts @ counts) >= min(len(counts) / 4, 300))

    def levels(self) -> Levels:
        values = self.distinct.tolist() if isinstance(self.distinct, np.ndarray) else self.distinct
        return Levels(self.codes, tuple(map(spell, values)), self.counts)


def candidate(column: TypedColumn) -> Candidate | None:
    """Return the column if it has many values that repeat, and they are texts or whole numbers."""
    if column.levels is not None:
        ordered = column.levels.sorted()
        found = Candidate(column, ordered.codes, ordered.names)
    else:
        known = ~np.isnan(column.values)
        some = column.values[known][:: len(known) // 1000 + 1]
        if column.profile.type != "number" or not len(some) or np.mean(some % 1 != 0) > 0.01:
            return None
        distinct, positions = np.unique(column.values[known], return_inverse=True)
        codes = np.full(len(known), -1)
        codes[known] = positions
        found = Candidate(column, codes, distinct)
    fewest = FEWEST_VALUES // 2 if named_as_subject(found.name) else FEWEST_VALUES
    return found if fewest <= len(found.distinct) < found.counts.sum() else None


def find_entities(
    candidates: Sequence[Candidate],
    features: Sequence[TypedColumn],
    is_rare: Floats | None,
    known: Sequence[Ints],
) -> list[Candidate]:
    """`known` has the codes of entities that the user named."""
    plausible = [c for c in candidates if _is_named(c) or _could_be_subject(c)]
    if not plausible:
        return []
    plausible.sort(key=lambda c: (not _is_named(c), not c.has_long_form, -len(c.distinct)))
    hashes = row_hashes((column.values for column in features), len(plausible[0].codes))
    found: list[Candidate] = []
    for one in plausible:
        others = [*known, *(entity.codes for entity in found)]
        if _is_named(one) or _is_subject(one, hashes, others, features, is_rare):
            found.append(one)
    return found


def _is_named(one: Candidate) -> bool:
    """A column called stay or visit_number may as well count days or visits."""
    is_text = not isinstance(one.distinct, np.ndarray)
    issued = is_text or named_as_id(one.name) or one.looks_issued
    return named_as_subject(one.name) and issued and (named_as_id(one.name) or one.is_spread)


def _could_be_subject(one: Candidate) -> bool:
    is_text = not isinstance(one.distinct, np.ndarray)
    is_other = named_as_category(one.name) or named_as_quantity(one.name)
    return not is_other and one.is_spread and (is_text or one.looks_issued)


def _is_subject(
    one: Candidate,
    hashes: Hashes,
    entities: Sequence[Ints],
    features: Sequence[TypedColumn],
    is_rare: Floats | None,
) -> bool:
    def one_row_of_each(rows: Ints, values: Floats) -> Ints:
        pairs = row_hashes([one.codes[rows].astype(np.float64), values[rows]], len(rows))
        return rows[np.sort(np.unique(pairs, return_index=True)[1])]

    # Copied rows, and the rows of a subject that is already known, are alike for that reason.
    rows = one_row_of_each(np.flatnonzero(one.codes >= 0), hashes.astype(np.float64))
    if one.has_long_form and _repeats_beyond_chance(one, 1 - len(one.distinct) / len(rows)):
        return True
    for codes in entities:
        rows = one_row_of_each(rows, codes.astype(np.float64))
    counts = np.bincount(one.codes[rows], minlength=len(one.distinct))
    if np.count_nonzero(counts > 1) < FEWEST_VALUES:
        return False
    return _behaves_as_subject(one, counts, rows[counts[one.codes[rows]] > 1], features, is_rare)


def _repeats_beyond_chance(one: Candidate, repeats: float) -> bool:
    """Amounts of six digits repeat too, if there are nearly as many rows as possible amounts."""
    if not isinstance(one.distinct, np.ndarray) or one.distinct[1] >= 1e7:
        return repeats > 0.02
    return bool(repeats > 0.2 and one.counts.sum() < np.ptp(one.distinct) / 20)


def _behaves_as_subject(
    one: Candidate,
    counts: Ints,
    rows: Ints,
    features: Sequence[TypedColumn],
    is_rare: Floats | None,
) -> bool:
    rows = rows[np.argsort(one.codes[rows], kind="stable")]
    rows = rows[: np.searchsorted(one.codes[rows], one.codes[rows[:_ROWS_TO_TEST][-1]], "right")]
    groups = np.unique(one.codes[rows], return_inverse=True)[1]
    others = [column for column in features if column is not one.column][:_COLUMNS_TO_TEST]
    attributes = sum(is_attribute(groups, column.values[rows]) for column in others)
    label = clustering(groups, np.zeros(len(rows)) if is_rare is None else is_rare[rows])
    many, known = len(one.distinct) >= MANY_VALUES, one.codes[one.codes >= 0]
    in_blocks = int(np.count_nonzero(np.diff(known) == 0)) > 0.98 * (len(known) - len(one.distinct))
    if not one.looks_issued:
        owns_label = label.significant and label.share > 0.8 and (many or in_blocks)
        return owns_label or attributes >= (1 if in_blocks else 2 if many else np.inf)
    is_text = not isinstance(one.distinct, np.ndarray)
    clustered = label.significant and (label.rough or is_text)
    if attributes or (clustered and label.share > 0.15):
        return True
    # In a sorted column, busy and quiet values may be days.
    if not is_text and is_sorted(one.column.values):
        return False
    return in_blocks or (many and (clustered or has_rough_counts(counts)))
