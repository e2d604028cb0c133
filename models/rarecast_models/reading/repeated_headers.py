"""Finding the header again further down, where exports were joined end to end."""

from collections.abc import Sequence

import numpy as np

from rarecast_models.arrays import Bools, Bytes, Ints
from rarecast_models.cells.text import fold
from rarecast_models.errors import InputError
from rarecast_models.kernels.compiling import inline, kernel
from rarecast_models.reading.tokens import Tokens


class HeaderFinder:
    """`row` is the header's place in `tokens`."""

    def __init__(self, tokens: Tokens, row: int) -> None:
        self._names = _keys(tokens.row(row)[: tokens.spans[row]])
        cells = np.arange(tokens.spans[row]) + tokens.first[row]
        self._hashes = _sorted_hashes(tokens.data, tokens.starts, tokens.ends, cells)

    def repeats(self, tokens: Tokens, rows: Ints) -> Bools:
        first, spans = tokens.first[rows], tokens.spans[rows]
        found = _hold_names(tokens.data, tokens.starts, tokens.ends, first, spans, self._hashes)
        if not found.any() or self._are_values(tokens, first[~found & (spans > 0)]):
            return found & False
        for place in np.flatnonzero(found).tolist():
            names = _keys(tokens.row(rows[place])[: spans[place]])
            found[place] = sorted(names) == sorted(self._names)
            if found[place] and names != self._names:
                raise InputError(
                    "columns_differ",
                    f"Line {tokens.lines[rows[place]]} repeats the header with the columns in "
                    "another order. Send the exports as separate files, which are matched by name.",
                )
        return found

    def _are_values(self, tokens: Tokens, others: Ints) -> bool:
        """In a table of ticks, the column fever holds the word fever, and so on."""
        last = len(tokens.starts) - 1
        columns = (tokens.strings(np.minimum(others + at, last)) for at in range(len(self._names)))
        pairs = zip(self._names, columns, strict=True)
        return all(name in _keys(cells.distinct()[1].to_list()) for name, cells in pairs)


def _keys(cells: Sequence[str]) -> list[str]:
    """A quote that follows a byte order mark has not been taken for one."""
    return [fold(cell).strip('"') for cell in cells]


@inline
def _hash(data: Bytes, start: int, end: int) -> int:
    """Only ASCII letters and digits count, so case, quotes and a byte order mark do not."""
    total = 0
    for at in range(start, end):
        byte = int(data[at]) | 32
        if 97 <= byte <= 122 or 48 <= data[at] <= 57:
            total = (total * 131 + byte) % 2**40
    return total


@kernel
def _sorted_hashes(data: Bytes, starts: Ints, ends: Ints, cells: Ints) -> Ints:
    return np.sort(np.array([_hash(data, starts[cell], ends[cell]) for cell in cells]))


@kernel
def _hold_names(
    data: Bytes, starts: Ints, ends: Ints, first: Ints, spans: Ints, hashes: Ints
) -> Bools:
    """Say which rows may hold the names, in any order. Most are ruled out by their first cell."""
    found, wanted = np.zeros(len(first), np.bool_), hashes.sum()
    for row in range(len(first)):
        total, count = 0, 0
        while spans[row] == len(hashes) and count < len(hashes):
            own = _hash(data, starts[first[row] + count], ends[first[row] + count])
            if hashes[np.searchsorted(hashes[:-1], own)] != own:
                break
            total, count = total + own, count + 1
        found[row] = count == len(hashes) and total == wanted
    return found
