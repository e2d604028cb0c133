"""How much memory a loaded model takes."""

import sys
from typing import Any

import numpy as np


def array_bytes(root: Any) -> int:
    """Add up the arrays and strings under `root`, those built on first use included."""
    total, seen, waiting = 0, set(), [root]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, np.ndarray):
            total += value.nbytes
        elif isinstance(value, str):
            total += sys.getsizeof(value)
        elif isinstance(value, dict):
            total += sys.getsizeof(value)
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            waiting += value
        elif type(value).__module__.startswith(__package__) and hasattr(value, "__dict__"):
            waiting += vars(value).values()
    return total
