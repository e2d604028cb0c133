"""How kernels are compiled: cached on disk, and free of the GIL so threads run side by side."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_SCORING = Path(__file__).parent


def kernel(function: F) -> F:
    # numba renews a cached kernel when its own file changes, but not when one that it calls does.
    # The name is part of the cache's key, so after an upgrade no old code can be picked up.
    function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent)}"
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: F) -> F:
    """Compile a small helper into the body of each kernel that calls it."""
    return cast(F, numba.njit(nogil=True, error_model="numpy", inline="always")(function))


@cache
def _fingerprint(folder: Path) -> str:
    """Hash the files whose kernels a kernel in this folder may call."""
    sources = (path.read_bytes() for path in sorted({*folder.glob("*.py"), *_SCORING.glob("*.py")}))
    compiled = (text for text in sources if b"scoring.kernel" in text or b"numba" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:8]
