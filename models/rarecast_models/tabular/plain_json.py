"""A short cut from JSON to a matrix, for records that hold a number for each feature and no more.

It builds no dictionaries, which is most of the cost of reading a record. Anything else is declined
and takes the usual route, so no rule for reading a value is repeated here.
"""

import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from rarecast_models.arrays import Floats


class PlainRecords:
    def __init__(self, names: Sequence[str]) -> None:
        fields = {f"field_{at}": name for at, name in enumerate(names)}
        record: Any = msgspec.defstruct(
            "Record",
            [(field, float) for field in fields],
            rename=fields,
            forbid_unknown_fields=True,
            gc=False,
        )
        self._decode, self._width = msgspec.json.Decoder(record | list[record]).decode, len(names)

    @staticmethod
    def takes(names: Sequence[str]) -> bool:
        """msgspec cannot match a name that JSON has to escape."""
        return all(name.isprintable() and not {'"', "\\"} & set(name) for name in names)

    def matrix(self, body: bytes) -> Floats | None:
        try:
            decoded = self._decode(body)
        except (msgspec.MsgspecError, UnicodeError):
            return None
        records = decoded if type(decoded) is list else [decoded]
        if not records:
            return None
        matrix = np.empty((len(records), self._width))
        values = chain.from_iterable(map(msgspec.structs.astuple, records))
        struct.pack_into(f"{matrix.size}d", matrix.data, 0, *values)
        return matrix
