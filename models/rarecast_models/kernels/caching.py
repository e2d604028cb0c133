"""numba's cache of compiled kernels, made to work where it cannot be written.

numba itself fails at import if it finds no folder to write in, as on a read-only file system.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching


def _if_filled(locator: Any) -> Any:
    """Return a locator that takes a folder which has been filled, even if it is read-only."""

    def ensure_cache_path(self: Any) -> None:
        if not any(Path(self.get_cache_path()).glob("*.nbi")):
            locator.ensure_cache_path(self)

    return type(locator.__name__, (locator,), {"ensure_cache_path": ensure_cache_path})


class _Nowhere(caching.InTreeCacheLocator):  # type: ignore[misc]
    """The last resort: kernels are compiled again by each process."""

    def ensure_cache_path(self) -> None:
        pass


class _Places(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (
        _if_filled(caching.UserProvidedCacheLocator),
        _if_filled(caching.InTreeCacheLocator),
        caching.UserWideCacheLocator,
        _Nowhere,
        caching.ZipCacheLocator,
    )


class TolerantCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Places

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
