"""Whole columns before they are typed: plain numbers as floats, and each other text only once."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Bools, Bytes, Floats, Int32s, Ints
from rarecast_models.cells.categories import Levels, merge_spellings
from rarecast_models.cells.plain_numbers import EMPTY, TEXT, WHOLE
from rarecast_models.cells.strings import Strings
from rarecast_models.cells.text import key_of, spell
from rarecast_models.reading.reader import Batch, Reader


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

    @property
    def may_be_errors(self) -> Bools:
        """Say which texts start and end as #NAME? or Err:502 do."""
        data, offsets = self.texts.data, self.texts.offsets
        first, last, sizes = data[offsets[:-1]], data[offsets[1:] - 1], np.diff(offsets)
        is_digit = last - np.uint8(ord("0")) <= 9
        fourth = data[np.minimum(offsets[:-1] + 3, len(data) - 1)]
        found: Bools = ((first == ord("#")) & ~is_digit) | ((fourth == ord(":")) & (sizes == 7))
        return found

    def blank(self, numbers: Sequence[float]) -> None:
        """Empty the cells that hold these plain numbers. Call it before anything is counted."""
        if numbers and (cells := np.isin(self.values, numbers)).any():
            self.values[cells], self.kinds[cells] = np.nan, EMPTY
            self.seen = int(np.bitwise_or.reduce(self.kinds))

    def first_row(self, text: int) -> int:
        return int(np.flatnonzero(self.kinds == TEXT)[np.argmax(self.codes == text)])

    def among(self, keys: Set[str]) -> Bools:
        """Say which texts are one of a few words, reading only those of a fitting length."""
        sizes = np.diff(self.texts.offsets)
        longest = max(len(key.encode()) for key in keys)
        repeated = self.counts > 1 if len(sizes) > 1000 else np.ones(len(sizes), dtype=bool)
        short = (sizes <= 4) | self.may_be_errors
        chosen = np.flatnonzero(short | (repeated & (sizes <= 3 * longest + 8)))
        found = np.zeros(len(sizes), dtype=bool)
        found[chosen] = [key_of(text) in keys for text in self.texts.take(chosen).to_list()]
        return found

    def filled_with(self, text_values: Floats) -> Floats:
        """Put each text's value in its rows. The column's own array is reused, to save memory."""
        if len(self.codes):
            self.values[self.kinds == TEXT] = text_values[self.codes]
        return self.values

    def with_numbers_as(self, write: Callable[[float], str | None]) -> RawColumn:
        """Return the column with some of its plain numbers replaced by texts."""
        plain = np.flatnonzero(self.kinds > TEXT)
        numbers, places = np.unique(self.values[plain], return_inverse=True)
        written = list(map(write, numbers.tolist()))
        is_text = np.array([text is not None for text in written], dtype=bool)
        rows, codes = plain[is_text[places]], self._row_codes()
        codes[rows] = (np.cumsum(is_text) - 1 + len(self.texts))[places[is_text[places]]]
        values, kinds = self.values.copy(), self.kinds.copy()
        values[rows], kinds[rows] = np.nan, TEXT
        texts = Strings.of([*self.texts.to_list(), *filter(None, written)])
        return _assembled(self.name, values, kinds, codes, texts)

    def filled_down(self) -> RawColumn:
        """Return the column with each empty cell given the value above it."""
        above = np.maximum.accumulate(np.arange(len(self.kinds)) * (self.kinds != EMPTY))
        parts = self.values[above], self.kinds[above], self._row_codes()[above]
        return _assembled(self.name, *parts, self.texts)

    def _row_codes(self) -> Ints:
        codes = np.full(len(self.kinds), -1, dtype=np.int64)
        codes[self.kinds == TEXT] = self.codes
        return codes

    def levels(self, missing: Set[str]) -> Levels:
        codes, texts = self._row_codes(), self.texts.to_list()
        if self.plain:
            plain = self.kinds > TEXT
            numbers, positions = np.unique(self.values[plain], return_inverse=True)
            codes[plain] = positions + len(texts)
            texts += map(spell, numbers.tolist())
        return merge_spellings(codes, texts, missing)


def _assembled(name: str, values: Floats, kinds: Bytes, codes: Ints, texts: Strings) -> RawColumn:
    seen = int(np.bitwise_or.reduce(kinds))
    return RawColumn(name, values, kinds, seen, codes[kinds == TEXT].astype(np.int32), texts)


class Collector:
    """Gathers some columns, batch by batch. Those `as_text` keep their numbers as spelt."""

    def __init__(self, reader: Reader, positions: Sequence[int], as_text: Set[int]) -> None:
        self._reader, self._positions, self._as_text = reader, list(positions), as_text
        self._values = np.empty((len(positions), 0))
        self._kinds = np.empty((len(positions), 0), dtype=np.uint8)
        self._seen = np.zeros(len(positions), dtype=np.uint8)
        self._texts = [_Texts() for _ in positions]
        self._lines = bytearray()
        self._rows = 0
        # The empty cells in each of the file's columns, counted only if some are not collected.
        self.empty = np.zeros(len(reader.names), dtype=np.int64)

    @property
    def lines(self) -> Ints:
        return np.frombuffer(self._lines, dtype=np.int64)

    def read_all(self) -> dict[str, RawColumn]:
        for batch in self._reader.batches():
            self.add(batch)
        return self.finish()

    def add(self, batch: Batch) -> None:
        rows = slice(self._rows, self._rows + len(batch))
        if rows.stop > self._values.shape[1]:
            # Room for the whole file is taken only once it has passed its first checks.
            expected = self._reader.expected_rows(batch) if rows.start else 0
            self._grow(max(2 * rows.start, rows.stop, expected))
        chosen: list[int] | slice = slice(None)
        if len(self._positions) < len(batch.kinds):
            chosen = self._positions
            self.empty += (batch.kinds == EMPTY).sum(axis=1)
        self._values[:, rows], self._kinds[:, rows] = batch.values[chosen], batch.kinds[chosen]
        self._seen |= batch.seen[chosen]
        self._lines += batch.lines.data
        self._rows = rows.stop
        for place, seen in enumerate(batch.seen[chosen].tolist()):
            position = self._positions[place]
            if seen & TEXT or position in self._as_text:
                kinds = batch.kinds[position]
                wanted = kinds > EMPTY if position in self._as_text else kinds == TEXT
                self._texts[place].add(batch.strings(position, wanted.nonzero()[0]))

    def finish(self) -> dict[str, RawColumn]:
        columns = {}
        for place, position in enumerate(self._positions):
            values, kinds = self._values[place, : self._rows], self._kinds[place, : self._rows]
            name, seen = self._reader.names[position], int(self._seen[place])
            if position in self._as_text:
                values.fill(np.nan)
                np.minimum(kinds, TEXT, out=kinds)
                seen = seen & EMPTY | (TEXT if seen > EMPTY else 0)
            columns[name] = RawColumn(name, values, kinds, seen, *self._texts[place].merged())
            self._texts[place] = _Texts()
        return columns

    def _grow(self, room: int) -> None:
        """One large array gets huge pages, which are filled far faster than many small arrays."""
        values = np.empty((len(self._values), room))
        kinds = np.empty(values.shape, dtype=np.uint8)
        values[:, : self._rows] = self._values[:, : self._rows]
        kinds[:, : self._rows] = self._kinds[:, : self._rows]
        self._values, self._kinds = values, kinds


class _Texts:
    """A column's texts so far, as codes into a list that repeats little."""

    def __init__(self) -> None:
        self._codes, self._data, self._ends = bytearray(), bytearray(), bytearray(8)
        self._merge_at = 2**18

    def add(self, texts: Strings) -> None:
        start = len(self._ends) // 8 - 1
        self._codes += np.arange(start, start + len(texts), dtype=np.int32).data
        self._ends += (texts.offsets[1:] + len(self._data)).data
        self._data += texts.data.data
        # Merging only when the list has outgrown the codes keeps the total work linear.
        if len(self._data) + len(self._ends) > max(self._merge_at, len(self._codes)):
            codes, texts = self.merged()
            self._codes = bytearray(codes.data)
            self._data, self._ends = bytearray(texts.data.data), bytearray(texts.offsets.data)
            self._merge_at = max(self._merge_at, 3 * (len(self._data) + len(self._ends)))

    def merged(self) -> tuple[Int32s, Strings]:
        data = np.frombuffer(self._data, dtype=np.uint8)
        merged, texts = Strings(data, np.frombuffer(self._ends, dtype=np.int64)).distinct()
        return merged[np.frombuffer(self._codes, dtype=np.int32)], texts
