"""Recognising the row of totals that a report or a spreadsheet ends with."""

import re
from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Bytes, Floats
from rarecast_models.cells.plain_numbers import EMPTY, TEXT
from rarecast_models.cells.text import fold
from rarecast_models.reading.tokens import Tokens

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt(summe)?|totale|totaal|合计|总计|合計):?")


class Totals(NamedTuple):
    """A last row that has a word such as Total in `column`, and no other word."""

    column: int
    word: str
    adds_up: bool


def find_totals(tokens: Tokens, row: int, sums: Floats, seen: Bytes) -> Totals | None:
    """Return the row if it adds up the rows above, or is empty where none of them is.

    `sums` and `seen` are the sum, and the kinds of cell, of each column in the rows above.
    """
    cells = slice(tokens.first[row], tokens.first[row] + len(sums))
    kinds, values = tokens.kinds[cells], tokens.values[cells]
    words = np.flatnonzero(kinds == TEXT)
    word, *others = tokens.strings(cells.start + words).to_list() or [""]
    if not _TOTAL.fullmatch(fold(word)) or any(map(str.isalpha, "".join(others))):
        return None
    # Zeros add up by chance in any column of flags.
    numbers = (kinds > TEXT) & (values != 0)
    with np.errstate(all="ignore"):
        adds_up = 2 * np.isclose(sums, values, atol=0.01)[numbers].sum() > numbers.sum()
    has_gaps = ((kinds == EMPTY) & (seen & EMPTY == 0)).any()
    return Totals(int(words[0]), word, bool(adds_up)) if adds_up or has_gaps else None
