"""Wilson's interval for a proportion, which stays sensible at 0 and 1 and for few trials."""

from typing import Any

import numpy as np

# The standard errors on each side of a 95% interval.
Z = 1.959964


def wilson(share: Any, trials: Any, z: float = Z) -> tuple[Any, Any]:
    """Takes numbers or arrays. The default `z` gives 95%."""
    centre = share + z**2 / (2 * trials)
    reach = z * np.sqrt(np.maximum(share * (1 - share), 0) / trials + (z / (2 * trials)) ** 2)
    scale = 1 + z**2 / trials
    return np.clip((centre - reach) / scale, 0, share), np.clip((centre + reach) / scale, share, 1)
