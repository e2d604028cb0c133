"""Categories and labels: merging the spellings of each, and finding one again."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.cells.numbers import read_numeral
from rarecast_models.cells.text import key_of, spell

_TRUTH_PAIRS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("1", "0"))
TRUTH_WORDS = {word: 1.0 - side for pair in _TRUTH_PAIRS for side, word in enumerate(pair)}
# A column of more values than this is not the answer to a question of yes or no.
_MOST_ANSWERS = 14


@dataclass(frozen=True, eq=False)
class Levels:
    """A code for each row, or -1 if it has no value."""

    codes: Ints
    names: tuple[str, ...]
    counts: Ints

    def sorted(self) -> Levels:
        order = sorted(range(len(self.names)), key=self.names.__getitem__)
        return self._reordered(np.array(order, dtype=np.int64))

    def by_frequency(self) -> Levels:
        return self._reordered(np.argsort(-self.counts, kind="stable"))

    def _reordered(self, order: Ints) -> Levels:
        codes = np.append(np.argsort(order), -1)[self.codes]
        return Levels(codes, tuple(self.names[code] for code in order), self.counts[order])

    def group_numbers(self) -> Ints:
        """Number the rows by their value. A row that has none is a group of its own."""
        alone = self.codes < 0
        return np.where(alone, len(self.names) + np.cumsum(alone) - 1, self.codes)


def merge_spellings(codes: Ints, texts: Sequence[str], missing: Set[str]) -> Levels:
    """Merge texts that are the same value. The commonest comes first, under its usual spelling."""
    uses = np.bincount(codes + 1, minlength=len(texts) + 1)[1:].tolist()
    keys = [key_of(text) for text in texts]
    totals: dict[str, int] = {}
    spellings: dict[str, tuple[int, str]] = {}
    for key, text, used in zip(keys, texts, uses, strict=True):
        if used and key not in missing:
            totals[key] = totals.get(key, 0) + used
            spellings[key] = min(spellings.get(key, (0, "")), (-used, text))
    same = _same_truths(totals)
    for key, usual in same.items():
        totals[usual] += totals.pop(key)
    ranked = sorted(sorted(totals), key=totals.__getitem__, reverse=True)
    ranks = {key: rank for rank, key in enumerate(ranked)}
    ranks |= {key: ranks[usual] for key, usual in same.items()}
    return Levels(
        np.array([*(ranks.get(key, -1) for key in keys), -1], dtype=np.int64)[codes],
        tuple(spellings[key][1].strip() for key in ranked),
        np.array([totals[key] for key in ranked], dtype=np.int64),
    )


def _same_truths(totals: dict[str, int]) -> dict[str, str]:
    """Give each spare spelling of true or false the one to keep, from one pair if there is one."""
    if len(totals) > _MOST_ANSWERS:
        return {}
    others = totals.keys() - TRUTH_WORDS.keys()
    # Beside other letters or numbers, N and 1 are codes or grades.
    are_codes = any(len(key) == 1 or _as_number(key) is not None for key in others)
    only_truths = not others and max(map(len, totals), default=0) > 1
    merits = {}
    for pair in _TRUTH_PAIRS:
        is_word, is_whole = len(pair[0]) > 1, all(word in totals for word in pair)
        for word in totals.keys() & pair:
            if is_word or (is_whole and not are_codes) or (only_truths and word != "f"):
                uses = sum(totals.get(own, 0) for own in pair)
                merits[word] = (is_word or (is_whole and not others), is_whole, uses, pair)
    kept = {TRUTH_WORDS[word]: word for word in sorted(merits, key=merits.__getitem__)}
    return {word: kept[TRUTH_WORDS[word]] for word in merits if word not in kept.values()}


class LevelCollector:
    """One column's cells so far, with each distinct text held once."""

    def __init__(self) -> None:
        self._codes, self._texts = array("q"), defaultdict[Any, int](count().__next__)

    def add(self, cells: Iterable[Any]) -> None:
        self._codes.extend(map(self._texts.__getitem__, cells))

    def levels(self, missing: Set[str]) -> Levels:
        return merge_spellings(np.array(self._codes), list(map(spell, self._texts)), missing)


class Vocabulary:
    """Finds the position of a value among `names`, however it is spelt."""

    def __init__(self, names: Sequence[str]) -> None:
        self._positions = {key_of(name): position for position, name in enumerate(names)}
        self._truths = self._find_truths()

    def find(self, text: str) -> int | None:
        key = key_of(text)
        if key in self._positions:
            return self._positions[key]
        if key in TRUTH_WORDS:
            position = self._truths.get(TRUTH_WORDS[key])
            if position is not None:
                return position
        number = _as_number(key)
        return None if number is None else self._numbers.get(number)

    def _find_truths(self) -> dict[float, int]:
        """A lone letter or digit is no truth value: F may be a sex, and 1 a grade."""
        found: dict[float, int] = {}
        for pair in _TRUTH_PAIRS:
            present = [word for word in pair if word in self._positions]
            crowded = pair[0] == "1" and len(self._positions) > 2
            if len(pair[0]) > 1 or (len(present) == 2 and not crowded):
                found = {TRUTH_WORDS[word]: self._positions[word] for word in present} | found
        return found

    @cached_property
    def _numbers(self) -> dict[float, int | None]:
        """Let 742 find 0742 and 0.5 find 0.50, as JSON and spreadsheets drop such zeros."""
        found: dict[float, int | None] = {}
        for key, position in self._positions.items():
            if (number := _as_number(key)) is not None:
                found[number] = None if number in found else position
        return found


def _as_number(key: str) -> float | None:
    numeral = read_numeral(key) if key[-1:].isdigit() else None
    if numeral is None or numeral.unit or numeral.limit or numeral.unsure == ",":
        return None
    # Long ids that differ can round to the same float.
    return numeral.value if abs(numeral.value) < 1e15 else None
