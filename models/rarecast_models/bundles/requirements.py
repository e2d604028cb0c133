"""The few kinds of demand that are made of an imported model's arrays and numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarecast_models.bundles.plain_data import UnfitError


def require(holds: Any, what: str) -> None:
    if not holds:
        raise UnfitError(f"{what} cannot be right")


def shaped(what: str, array: NDArray[Any] | None, *shape: int | None) -> None:
    """None stands for any length, and an array that is None passes."""
    if array is not None:
        pairs = zip(array.shape, shape, strict=False)
        fits = array.ndim == len(shape) and all(wanted in (None, own) for own, wanted in pairs)
        require(fits, f"the shape {array.shape} of {what}")


def within(what: str, values: Any, low: Any, high: Any) -> None:
    """Both ends are allowed, and NaN is not."""
    values = np.asarray(values)
    require(((values >= low) & (values <= high)).all(), f"a value in {what}")


def indices(what: str, array: NDArray[Any], size: int, *shape: int | None) -> None:
    shaped(what, array, *shape)
    within(what, array, 0, size - 1)


def finite(what: str, array: NDArray[Any] | None, *shape: int | None, low: float = -np.inf) -> None:
    shaped(what, array, *shape)
    require(array is None or (np.isfinite(array) & (array >= low)).all(), f"a value in {what}")
