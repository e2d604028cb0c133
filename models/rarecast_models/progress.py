"""How long work says how far it has come."""

from collections.abc import Callable

# Takes the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]


def unwatched(share: float) -> None:
    """The `Progress` for work that nobody follows."""


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    """Return the `Progress` for a step that takes this stretch of the work."""
    return lambda share: progress(start + share * (stop - start))
