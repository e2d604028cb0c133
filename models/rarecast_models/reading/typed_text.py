"""Rows of typed values as CSV, with one line a row so that a line's number is its row's."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from itertools import chain
from typing import Any

from rarecast_models.cells.text import spell
from rarecast_models.interruption import checkpoint
from rarecast_models.reading.options import Limits
from rarecast_models.reading.sources import BLOCK, check_size, damage_reported

CELLS_A_BLOCK = 100_000
NESTED = "holds lists or structures"


def csv_blocks(kind: str, rows: Iterable[Sequence[Any]], limits: Limits) -> Iterator[bytes]:
    lines, size, total = [], 0, 0
    with damage_reported(kind):
        for row in chain(rows, [None]):
            if row is not None:
                lines.append(line := as_csv([row]))
                size += len(line)
            if row is None or size > BLOCK // 16:
                check_size(total := total + size, limits)
                checkpoint()
                yield b"".join(lines)
                lines, size = [], 0


def as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    return "".join([",".join(map(_field, row)) + "\n" for row in rows]).encode(errors="replace")


def _field(value: Any) -> str:
    """Quote all but the stored numbers, as pyarrow does, so that 1.234 is never in doubt."""
    if type(value) is float or type(value) is int:
        return spell(value)
    return '"' + cell_text(value).replace('"', '""') + '"'


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", " ").replace("\n", " ").replace("\r", " ")
    if value is None or isinstance(value, float | int):
        return spell(value)
    if isinstance(value, date | time):
        return value.isoformat()
    # What is left is a duration, or an error that a formula gave.
    return spell(value.total_seconds()) if isinstance(value, timedelta) else str(value.value)
