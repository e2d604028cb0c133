"""Timelines as they are stored. Most then fit in one page of a database.

A packed timeline is 32-bit words: its number of entries and of fields, then each field as a length
and that many words. A field that is the same in every entry has the length 1.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rarecast_models.arrays import Int32s, Ints
from rarecast_models.features.history.timelines import Timelines
from rarecast_models.kernels.compiling import kernel

_UNKNOWN = int(np.float32(np.nan).view(np.int32))


def pack(timelines: Timelines) -> list[bytearray]:
    """An empty timeline gives no bytes."""
    ends, words = _pack(timelines.starts, timelines.words)
    content = bytearray(words.data)
    return [content[a:b] for a, b in pairwise(ends.tolist())]


def unpack(parts: Sequence[bytes | bytearray], width: int) -> Timelines:
    """A later version may track more values, so the widest timeline widens the others."""
    sizes = np.array(list(map(len, parts)), np.int64)
    return Timelines(*_unpack(np.frombuffer(bytearray().join(parts), "<i4"), sizes, width))


@kernel
def _pack(starts: Ints, words: Ints) -> tuple[Ints, Int32s]:
    halves = words.view(np.int32)
    fields, ends, at = halves.shape[1], np.zeros(len(starts), np.int64), 0
    packed = np.empty(halves.size + (2 + fields) * len(starts), np.int32)
    for n in range(len(starts) - 1):
        own = halves[starts[n] : starts[n + 1]]
        if len(own):
            packed[at], packed[at + 1], at = len(own), fields, at + 2
            for field in range(fields):
                target, differences = packed[at + 1 :], 0
                for entry in range(len(own)):
                    target[entry] = own[entry, field]
                    differences |= own[entry, field] ^ own[0, field]
                packed[at] = len(own) if differences else 1
                at += 1 + packed[at]
        ends[n + 1] = 4 * at
    return ends, packed[:at]


@kernel
def _unpack(packed: Int32s, sizes: Ints, width: int) -> tuple[Ints, Ints]:
    starts, at = np.zeros(len(sizes) + 1, np.int64), 0
    for n, size in enumerate(sizes):
        starts[n + 1] = starts[n] + (packed[at] if size else 0)
        width, at = max(width, packed[at + 1] // 2 if size else 0), at + size // 4
    halves, at = np.empty((starts[-1], 2 * width), np.int32), 0
    for k in np.flatnonzero(sizes):
        own, fields, at = halves[starts[k] : starts[k + 1]], packed[at + 1], at + 2
        own[:, fields:] = _UNKNOWN
        for field in range(fields):
            source, step = packed[at + 1 :], np.uint64(packed[at] > 1)
            for entry in range(len(own)):
                own[entry, field] = source[np.uint64(entry) * step]
            at += 1 + packed[at]
    return starts, halves.view(np.int64)
