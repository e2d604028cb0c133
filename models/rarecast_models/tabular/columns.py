"""Whole columns before they are typed: plain numbers as floats, and each other text only once."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Bools, Floats, Int32s, Ints
from rarecast_models.tabular.batches import Batch
from rarecast_models.tabular.strings import Bytes, Strings
from rarecast_models.tabular.text import key_of, spell
from rarecast_models.tabular.tokens import EMPTY, TEXT, WHOLE
from rarecast_models.tabular.vocabulary import Levels, merge_spellings


@dataclass(eq=False)
class RawColumn:
    """The rows of kind TEXT have, in order, the `codes` of `texts`. Their `values` are NaN."""

    name: str
    values: Floats
    kinds: Bytes
    seen: int
    codes: Int32s
    texts: Strings

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def empty(self) -> int:
        return int(np.count_nonzero(self.kinds == EMPTY)) if self.seen & EMPTY else 0

    @property
    def plain(self) -> int:
        return len(self.kinds) - self.empty - len(self.codes)

    @property
    def lost_spelling(self) -> bool:
        """Whether a number such as 1.10 was read, which cannot be written back from its float."""
        return bool(self.seen & ~(EMPTY | TEXT | WHOLE))

    def first_row(self, text: int) -> int:
        return int(np.flatnonzero(self.kinds == TEXT)[np.argmax(self.codes == text)])

    def among(self, keys: Set[str]) -> Bools:
        """Say which texts are one of a few words, reading only those of a fitting length."""
        sizes = np.diff(self.texts.offsets)
        longest = max(len(key.encode(errors="replace")) for key in keys)
        repeated = self.counts > 1 if len(sizes) > 1000 else np.ones(len(sizes), dtype=bool)
        chosen = np.flatnonzero((sizes <= 4) | (repeated & (sizes <= 3 * longest + 8)))
        found = np.zeros(len(sizes), dtype=bool)
        found[chosen] = [key_of(text) in keys for text in self.texts.take(chosen).to_list()]
        return found

    def filled_with(self, text_values: Floats) -> Floats:
        """Put each text's value in its rows. The column's own array is reused, to save memory."""
        if len(self.codes):
            self.values[self.kinds == TEXT] = text_values[self.codes]
        return self.values

    def levels(self, missing: Set[str]) -> Levels:
        codes = np.full(len(self.kinds), -1, dtype=np.int64)
        codes[self.kinds == TEXT] = self.codes
        texts = self.texts.to_list()
        if self.plain:
            plain = self.kinds > TEXT
            numbers, positions = np.unique(self.values[plain], return_inverse=True)
            codes[plain] = positions + len(texts)
            texts += map(spell, numbers.tolist())
        return merge_spellings(codes, texts, missing)


class Collector:
    """Gathers one column, batch by batch. With `as_text`, numbers are kept as they are spelt.

    A bytearray grows in place, where joining arrays at the end would need twice the memory.
    """

    def __init__(self, name: str, position: int, as_text: bool = False) -> None:
        self._name, self._position, self._as_text = name, position, as_text
        self._values, self._kinds, self._codes = bytearray(), bytearray(), bytearray()
        self._data, self._ends = bytearray(), bytearray(8)
        self._seen = 0
        self._merged_size = 0

    def add(self, batch: Batch) -> None:
        kinds, seen = batch.kinds[self._position], int(batch.seen[self._position])
        if self._as_text:
            kinds, seen = np.minimum(kinds, TEXT), seen & EMPTY | (TEXT if seen > EMPTY else 0)
        self._values += batch.values[self._position].data
        self._kinds += kinds.data
        self._seen |= seen
        if seen & TEXT:
            codes, texts = batch.strings(self._position, (kinds == TEXT).nonzero()[0]).distinct()
            self._codes += (codes + (len(self._ends) // 8 - 1)).data
            self._ends += (texts.offsets[1:] + len(self._data)).data
            self._data += texts.data.data
            # Texts repeat from batch to batch. Merging at each fourfold growth keeps this linear.
            if len(self._data) + len(self._ends) > max(2**22, 4 * self._merged_size):
                codes, texts = self._merged()
                self._codes = bytearray(codes.data)
                self._data, self._ends = bytearray(texts.data.data), bytearray(texts.offsets.data)
                self._merged_size = len(self._data) + len(self._ends)

    def finish(self) -> RawColumn:
        values, kinds = np.frombuffer(self._values), np.frombuffer(self._kinds, dtype=np.uint8)
        if self._as_text:
            values.fill(np.nan)
        return RawColumn(self._name, values, kinds, self._seen, *self._merged())

    def _merged(self) -> tuple[Int32s, Strings]:
        data = np.frombuffer(self._data, dtype=np.uint8)
        merged, texts = Strings(data, np.frombuffer(self._ends, dtype=np.int64)).distinct()
        return merged[np.frombuffer(self._codes, dtype=np.int32)], texts


def collect(batches: Iterable[Batch], collectors: dict[int, Collector]) -> tuple[Ints, Ints]:
    """Feed the collectors. Return each row's line, and the empty cells of every other column."""
    lines, empty = bytearray(), np.zeros((), dtype=np.int64)
    for batch in batches:
        lines += batch.lines.data
        if len(collectors) < len(batch.kinds):
            empty = empty + (batch.kinds == EMPTY).sum(axis=1)
        for collector in collectors.values():
            collector.add(batch)
    return np.frombuffer(lines, dtype=np.int64), empty
