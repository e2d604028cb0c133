"""Finding a name that a JSON record has twice. Every decoder would keep the last in silence."""

import numpy as np

from rarecast_models.arrays import Bytes
from rarecast_models.cells.text import shown
from rarecast_models.errors import InputError
from rarecast_models.kernels.compiling import kernel

_QUOTE, _BACKSLASH, _COLON, _OPEN, _CLOSE = b'"\\:{}'
# One record's names past half as many are not compared.
_LARGEST_TABLE = 2**15


def check_names(text: bytes, first: int = 0) -> None:
    """`first` is how many records came before the text."""
    record, start, stop = _first_repeat(np.frombuffer(text, np.uint8))
    if stop:
        name = shown(text[start:stop].decode(errors="replace"))
        detail = f"Record {first + record:,} has the field {name} twice. Send it once."
        raise InputError("duplicate_columns", detail)


@kernel
def _first_repeat(data: Bytes) -> tuple[int, int, int]:
    """Return the record's number and where its repeated name starts and stops, or zeros."""
    size = 16
    while size < min(len(data) // 2, _LARGEST_TABLE):
        size *= 2
    hashes, records = np.empty(size, np.int64), np.zeros(size, np.int32)
    at = depth = record = names = start = stop = state = 0
    while at < len(data):
        byte = data[at]
        if byte == _QUOTE:
            start, at, state = at + 1, at + 1, 0
            while at < len(data) and data[at] != _QUOTE:
                at += data[at] == _BACKSLASH
                state = (state ^ data[min(at, len(data) - 1)]) * 0x100000001B3 + 1
                at += 1
            stop = at
        elif byte == _COLON and depth == 1 and names < size // 2:
            slot, names = (state ^ state >> 29) & (size - 1), names + 1
            while records[slot] == record:
                if hashes[slot] == state:
                    return record, start, stop
                slot = (slot + 1) & (size - 1)
            hashes[slot], records[slot] = state, record
        elif byte == _OPEN and depth == 0:
            depth, record, names = 1, record + 1, 0
        else:
            depth += int(byte == _OPEN) - int(byte == _CLOSE)
        at += 1
    return 0, 0, 0
