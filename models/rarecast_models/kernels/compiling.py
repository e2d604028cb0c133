"""How kernels are compiled: cached on disk, and free of the GIL so threads run side by side."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, cast

import numba

from rarecast_models.kernels.caching import TolerantCache

_PACKAGE = __name__.partition(".")[0]
_IMPORT = re.compile(rf"^from ({_PACKAGE}[\w.]*) import (\([^)]*|.*)".encode(), re.MULTILINE)


def kernel[F: Callable[..., Any]](function: F) -> F:
    # numba renews a cached kernel when its own file changes, but not when a kernel or a constant
    # that it imports does. The name is part of the cache's key, so it carries their hash.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    # With NUMBA_DISABLE_JIT it is the plain function, which takes the attribute too.
    dispatcher._cache = TolerantCache(function)
    return cast(F, dispatcher)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a small helper into the body of each kernel that calls it."""
    return cast(F, numba.njit(nogil=True, error_model="numpy", inline="always")(function))


@cache
def _fingerprint(module: str) -> str:
    """Hash a module's source and that of all it imports from this package, wherever they lie."""
    path = files(_PACKAGE).joinpath("/".join(module.split(".")[1:]) + ".py")
    if not path.is_file():
        return ""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for home, names in _IMPORT.findall(source):
        # An imported name may itself be a module.
        for imported in (home, *(b"%b.%b" % (home, name) for name in re.findall(rb"\w+", names))):
            digest.update(_fingerprint(imported.decode()).encode())
    return digest.hexdigest()[:12]
