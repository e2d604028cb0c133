"""Whether held-out probabilities tell a class from the rest any better than chance."""

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.evaluation.ranking import Ranking

# Noise passes each test about once in a hundred times.
_STANDARD_ERRORS, _LOG_LIKELIHOOD = 2.33, 4.0


def beats_chance(probabilities: Floats, is_case: Bools, groups: Ints | None) -> bool:
    """The ranking may be better overall, or only a few cases may stand out sharply."""
    if is_case.all() or not is_case.any():
        return False
    # Rows of one patient are one piece of evidence, however many there are.
    cases, others = (
        int(rows.sum()) if groups is None else len(np.unique(groups[rows]))
        for rows in (is_case, ~is_case)
    )
    area = Ranking(probabilities, is_case).areas(np.ones((len(is_case), 1)))[1, 0]
    if area - 0.5 > _STANDARD_ERRORS * np.sqrt((cases + others + 1) / (12 * cases * others)):
        return True
    base = is_case.mean()
    ratios = np.where(is_case, probabilities / base, (1 - probabilities) / (1 - base))
    gain = np.log(np.maximum(ratios, 1e-15)).sum()
    return bool(gain * cases / is_case.sum() > _LOG_LIKELIHOOD)
