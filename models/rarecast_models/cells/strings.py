"""Many strings in two NumPy arrays, which kernels and pyarrow both read without a copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from rarecast_models.arrays import Bytes, Floats, Int32s, Ints
from rarecast_models.kernels.compiling import kernel


@dataclass(frozen=True, eq=False)
class Strings:
    """String i is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`.

    Arrays cross to and from pyarrow as buffers, because pa.array and to_numpy import pandas.
    """

    data: Bytes
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, position: int) -> str:
        return self.data[self.offsets[position] : self.offsets[position + 1]].tobytes().decode()

    @classmethod
    def from_spans(cls, data: Bytes, starts: Ints, ends: Ints, chosen: Ints) -> Strings:
        return cls(*_gather(data, starts, ends, chosen))

    @classmethod
    def of(cls, texts: Sequence[str]) -> Strings:
        encoded = [text.encode() for text in texts]
        data = np.frombuffer(bytearray().join(encoded), dtype=np.uint8)
        return cls(data, np.cumsum([0, *map(len, encoded)]))

    def to_list(self) -> list[str]:
        data = self.data.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]

    def take(self, chosen: Ints) -> Strings:
        return Strings.from_spans(self.data, self.offsets[:-1], self.offsets[1:], chosen)

    def translate(self, table: bytes) -> Strings:
        return Strings(np.frombuffer(table, dtype=np.uint8)[self.data], self.offsets)

    def distinct(self) -> tuple[Int32s, Strings]:
        """Return a code for each string, and the strings that the codes stand for."""
        if len(self) <= 1:
            return np.zeros(len(self), dtype=np.int32), self
        encoded = self._to_arrow().dictionary_encode()
        _, offsets, data = encoded.dictionary.buffers()
        ends = np.frombuffer(offsets, dtype=np.int64, count=len(encoded.dictionary) + 1)
        codes = np.frombuffer(encoded.indices.buffers()[1], dtype=np.int32, count=len(self))
        return codes, Strings(np.frombuffer(data, dtype=np.uint8, count=ends[-1]), ends)

    def to_floats(self) -> Floats:
        numbers = self._to_arrow().cast("float64")
        return np.frombuffer(numbers.buffers()[1], dtype=np.float64, count=len(self))

    def _to_arrow(self) -> Any:
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)


@kernel
def _gather(data: Bytes, starts: Ints, ends: Ints, chosen: Ints) -> tuple[Bytes, Ints]:
    offsets = np.zeros(len(chosen) + 1, dtype=np.int64)
    for position, cell in enumerate(chosen):
        offsets[position + 1] = offsets[position] + ends[cell] - starts[cell]
    gathered = np.empty(offsets[-1], dtype=np.uint8)
    for position, cell in enumerate(chosen):
        for step in range(ends[cell] - starts[cell]):
            gathered[offsets[position] + step] = data[starts[cell] + step]
    return gathered, offsets
