"""Splitting a large JSON array without building its items. The parts' decoder finds any fault."""

from collections.abc import Iterator

import numpy as np

from rarecast_models.arrays import Bytes
from rarecast_models.errors import LimitError
from rarecast_models.kernels.compiling import kernel

PART_ITEMS, PART_BYTES, LARGEST_PART = 2000, 2**19, 2**22
_QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE = b'"\\,{}'
# A bracket differs from a brace in this bit alone.
_BRACE_BIT = 0x20


def parts_of_array(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield arrays, each with the count of items before it. Anything but an array is one part."""
    text, first = text.lstrip(), 0
    data, start, is_array = np.frombuffer(text, np.uint8), 0, text.startswith(b"[")
    while start < len(text):
        stop, items = _end_of_part(data, start + 1) if is_array else (len(text), 0)
        if stop - start > LARGEST_PART:
            detail = f"A record is over {LARGEST_PART:,} bytes. Send an array of flat objects."
            raise LimitError("too_large", detail)
        # What is left after a last comma keeps it, or it would pass for an empty array.
        is_empty = start and text[start + 1 : stop].strip() == b"]"
        head = b"[" if is_array and not is_empty else text[start : start + 1]
        yield first, head + text[start + 1 : stop] + (b"]" if stop < len(text) else b"")
        first, start = first + items, stop


@kernel
def _end_of_part(data: Bytes, start: int) -> tuple[int, int]:
    """Return the place of the comma that ends a part, or else the end, and the part's items."""
    depth, items, is_quoted, is_escaped = 0, 0, False, False
    for at in range(start, len(data)):
        byte = data[at]
        if is_quoted:
            is_quoted = is_escaped or byte != _QUOTE
            is_escaped = not is_escaped and byte == _BACKSLASH
        elif byte == _COMMA and depth == 0:
            items += 1
            if items == PART_ITEMS or at - start > PART_BYTES:
                return at, items
        else:
            is_quoted = byte == _QUOTE
            depth += int(byte | _BRACE_BIT == _OPEN) - int(byte | _BRACE_BIT == _CLOSE)
    return len(data), items
