"""Where long work lets its caller stop it, because nobody waits for it or memory is short."""

from collections.abc import Callable
from contextvars import ContextVar

# Takes the bytes that the work is about to need. It raises to stop the work.
watcher: ContextVar[Callable[[float], None] | None] = ContextVar("watcher", default=None)


def checkpoint(bytes_ahead: float = 0) -> None:
    if check := watcher.get():
        check(bytes_ahead)
