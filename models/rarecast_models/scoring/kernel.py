"""How kernels are compiled: cached on disk, and free of the GIL so that threads run side by side."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: F) -> F:
    """Compile a small helper into the body of each kernel that calls it."""
    return cast(F, numba.njit(nogil=True, error_model="numpy", inline="always")(function))
