"""What every scorer offers."""

from typing import Protocol

from rarecast_models.arrays import Floats


class Scorer(Protocol):
    """A frozen dataclass whose fields are built-in values, arrays or other such dataclasses."""

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back out of it."""

    def predict(self, matrix: Floats) -> Floats:
        """Return a probability per row and class. `NativeRule` makes the method's own decision.

        `matrix` is laid out as in `Sample`. A row's result is the same to the last bit
        whatever other rows come with it.
        """
