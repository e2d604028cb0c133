"""How much memory this process may use, and giving back what it has freed."""

import ctypes
from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """The container's limit, or else the machine's memory."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return int(min(limits))


def release_freed_memory() -> None:
    """glibc keeps what a large table has freed, unless it is told to give it back."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(32 * 2**20)
