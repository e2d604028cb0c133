"""A model's objects as JSON and arrays, and back. Each field must be of its declared type."""

import math
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, Literal, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from rarecast_models.artifact import KIND_NAMES, KINDS
from rarecast_models.scoring.scorer import Scorer

# JSON has no numbers for these.
_NOT_FINITE = ("nan", "inf", "-inf")
_LARGEST_INTEGER = 2**53
_UNIONS = (types.UnionType, typing.Union)

_declared = cache(typing.get_type_hints)


class UnfitError(ValueError):
    """A part of a bundle is not what a model could hold."""


def to_plain(value: Any, put_array: Callable[[NDArray[Any]], str]) -> Any:
    """`put_array` stores an array, and returns its name."""
    if type(value) in KIND_NAMES:
        content = {f.name: to_plain(getattr(value, f.name), put_array) for f in fields(value)}
        return {"kind": KIND_NAMES[type(value)], "fields": content}
    if isinstance(value, list | tuple):
        return [to_plain(item, put_array) for item in value]
    if isinstance(value, np.ndarray):
        return {"array": put_array(value)}
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class PlainReader:
    def __init__(self, take_array: Callable[[str], NDArray[Any]]) -> None:
        self._take_array = take_array

    def read(self, data: Any, wanted: Any, place: str) -> Any:
        origin, parts = get_origin(wanted) or wanted, get_args(wanted)
        if isinstance(data, dict) and "kind" in data:
            return self._object(data, wanted, place)
        if origin in _UNIONS:
            if data is None and type(None) in parts:
                return None
            # Any other union is of dataclasses, which say their kind.
            return self.read(data, parts[0], place)
        if isinstance(data, dict) and "array" in data and (dtype := _dtype_of(wanted)):
            return _as_type(self._take_array(data["array"]), dtype, place)
        if isinstance(data, list) and origin in (list, tuple, Sequence):
            each = parts if origin is tuple and ... not in parts else parts[:1] * len(data)
            if len(each) == len(data):
                items = map(self.read, data, each, [place] * len(data), strict=True)
                return tuple(items) if origin is tuple else list(items)
        return _scalar(data, wanted, place)

    def _object(self, data: dict[str, Any], wanted: Any, place: str) -> Any:
        kind, given = KINDS.get(str(data["kind"])), data.get("fields")
        allowed = get_args(wanted) if get_origin(wanted) in _UNIONS else (wanted,)
        is_scorer = Scorer in allowed and hasattr(kind, "holds_rows")
        if kind is None or not (is_scorer or kind in allowed) or not isinstance(given, dict):
            raise UnfitError(f"{place} is of the wrong kind")
        # A field with a default may have been added since the bundle was made.
        needed = {field.name for field in fields(kind) if field.default is MISSING}
        if not needed <= given.keys() <= {field.name for field in fields(kind)}:
            raise UnfitError(f"{place} lacks a field, or has one that is unknown")
        declared = _declared(kind)
        return kind(**{n: self.read(given[n], declared[n], f"{place}.{n}") for n in given})


def _dtype_of(wanted: Any) -> Any:
    """NDArray[X] is spelt differently from one NumPy to the next, but always ends in X."""
    last = get_args(wanted)[-1] if get_args(wanted) else None
    scalar = get_args(last)[0] if get_origin(last) is np.dtype else last
    return scalar if isinstance(scalar, type) and issubclass(scalar, np.generic) else None


def _as_type(array: NDArray[Any], dtype: Any, place: str) -> NDArray[Any]:
    if array.ndim == 0 or not np.can_cast(array.dtype, dtype):
        raise UnfitError(f"{place} is not an array of {np.dtype(dtype)}")
    # A kernel does sums with a truth value, so its byte must be 0 or 1.
    array = array.view(np.uint8) != 0 if array.dtype == np.bool_ else array
    return np.array(array, dtype, order="C")


def _scalar(data: Any, wanted: Any, place: str) -> Any:
    if type(data) is int and abs(data) > _LARGEST_INTEGER:
        raise UnfitError(f"{place} is too large")
    if wanted is float and (type(data) in (int, float) or data in _NOT_FINITE):
        return float(data)
    is_listed = get_origin(wanted) is Literal and isinstance(data, str) and data in get_args(wanted)
    if is_listed or (type(data) is wanted and wanted in (str, int, bool)):
        return data
    raise UnfitError(f"{place} is of the wrong type")
