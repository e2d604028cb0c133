"""Telling ids, row numbers and free text from features.

Distinct values alone prove nothing about numbers: salaries and timestamps are distinct too. A
number column is set aside only if its name says it is an id, if it counts the rows, or if its
values lie so close together that measurements would have coincided.
"""

import re

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.cells.plain_numbers import TEXT
from rarecast_models.profiling.clustering import is_sorted
from rarecast_models.profiling.names import named_as_id, named_as_measure, named_as_number
from rarecast_models.profiling.raw_columns import RawColumn

ID, FREE_TEXT = "looks like an id", "looks like free text"
INDEX, ROW_NUMBER = "is a row index", "counts the rows"

_INDEX_NAME = re.compile(
    r"unnamed: ?\d+(\.\d+)?|__index_level_\d+__|level_0|index|idx|#"
    r"|rownames?|row[ _.]?(num(ber)?|no)?"
)
_FEW_ROWS, _MANY_ROWS = 20, 200
_EXPECTED_TIES = 20


def why_numbers_identify(name: str, values: Floats, unnamed: bool, first: bool) -> str | None:
    """Return the reason why a column of numbers is no feature, if there is one."""
    head = values[:100]
    if (head != np.floor(head))[~np.isnan(head)].any():
        return None
    is_index = unnamed or bool(_INDEX_NAME.fullmatch(name.lower()))
    known = values[~np.isnan(values)]
    rows, low = len(known), float(known.min())
    span = float(known.max()) - low + 1
    hinted = is_index or named_as_id(name) or named_as_number(name)
    crowded = rows * rows > _EXPECTED_TIES * 2 * span and span >= rows
    if not (hinted or crowded or span == rows) or (known != np.floor(known)).any():
        return None
    distinct = len(np.unique(known))
    if is_index and (distinct >= 0.9 * rows or (np.diff(known) == 1).mean() > 0.8):
        return INDEX
    if named_as_id(name):
        return ID if distinct >= 0.9 * rows else None
    if hinted:
        return ID if distinct >= 0.98 * rows and _issued_in_turn(known, span) else None
    if distinct < rows or named_as_measure(name):
        return None
    if span == rows:
        return (
            ROW_NUMBER if rows >= (_FEW_ROWS if first and low in (0, 1) else _MANY_ROWS) else None
        )
    return ID if rows >= _MANY_ROWS and not is_sorted(known) else None


def why_texts_identify(column: RawColumn, missing: int) -> str | None:
    rows = len(column.kinds) - missing
    numbers = len(np.unique(column.values[column.kinds > TEXT]))
    share = (len(column.texts) + numbers - (missing > column.empty)) / max(rows, 1)
    if share <= 0.5:
        return None
    sample = column.texts.take(np.arange(min(len(column.texts), 200))).to_list()
    words = sum(len(text.split()) for text in sample) / max(len(sample), 1)
    if words >= 5 and rows >= _FEW_ROWS / 2:
        return FREE_TEXT
    if named_as_id(column.name) or named_as_number(column.name):
        return ID if share >= 0.9 and rows >= 3 else None
    if share >= 0.95 and rows >= _FEW_ROWS:
        return FREE_TEXT if words >= 3 else ID
    return None


def _issued_in_turn(values: Floats, span: float) -> bool:
    """Ids are dense, or in order, or all of the same many digits. Counts are none of these."""
    if len(values) < _FEW_ROWS:
        return bool(span == len(values) >= 5)
    low, high = values.min(), values.max()
    same_length = low >= 1e5 and len(str(int(low))) == len(str(int(high)))
    return bool(span <= 10 * len(values) or same_length or (np.diff(values) >= 0).all())
