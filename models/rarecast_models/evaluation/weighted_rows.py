"""Any number of scored rows in bounded memory."""

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.profiling.duplicates import row_hashes

MOST_CELLS = 2_000_000
MOST_ROWS = 250_000
# Probabilities that differ by less than this share count as one at first.
_FIRST_STEP, _LAST_STEP = 0.005, 100.0


class WeightedRows:
    """Rows stay as they are until there are too many. Then like ones merge into one with a weight.

    Merged rows agree in `exact`, and nearly in `chances`. Their `amounts` are averaged. So counts
    and sums stay exact, and rankings move only among rows of nearly the same probability.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[Floats, Floats, Floats, Floats]] = []
        self._step, self.merged = _FIRST_STEP, False

    def __len__(self) -> int:
        return sum(len(part[0]) for part in self._parts)

    def add(self, exact: Floats, chances: Floats, amounts: Floats) -> None:
        self._parts.append((exact, chances, amounts, np.ones(len(exact))))
        if len(self) > (most := min(MOST_ROWS, MOST_CELLS // chances.shape[1])):
            self._merge(most // 2)

    def whole(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the exact columns, the chances, the amounts and the weights."""
        exact, chances, amounts, weights = map(np.concatenate, zip(*self._parts, strict=True))
        return exact, chances, amounts, weights

    def _merge(self, wanted: int) -> None:
        exact, chances, amounts, weights = self.whole()
        logs = np.log(chances + 1e-12).T
        while True:
            hashes = row_hashes([*exact.T, *np.round(logs / self._step)], len(exact))
            _, first, cell = np.unique(hashes, return_index=True, return_inverse=True)
            if len(first) <= wanted or self._step > _LAST_STEP:
                break
            self._step *= 2
        totals = np.bincount(cell, weights).astype(np.float64)
        means = [np.bincount(cell, column * weights) / totals for column in (*chances.T, amounts)]
        self._parts = [(exact[first], np.column_stack(means[:-1]), means[-1], totals)]
        self.merged = True
