"""A C4.5 tree's rules, the most telling first."""

from collections.abc import Sequence

import numpy as np

from rarecast_models.methods.c45.conditions import MAX_LISTED, Conditions, Names, shorten
from rarecast_models.methods.c45.tree import C45Tree


def write_rules(
    fitted: C45Tree, names: Names, classes: Sequence[str], limit: int | None = None
) -> list[str]:
    """Return a line per leaf, starting with those that cover most of the class that they name."""
    leaves = fitted.leaves
    decisions = fitted.decisions[leaves]
    covered = fitted.counts[leaves, decisions] / fitted.counts[0, decisions]
    conditions = Conditions(fitted.tree, fitted.columns, names)
    lines = []
    for leaf in leaves[np.argsort(-covered, kind="stable")[:limit]].tolist():
        counts = fitted.counts[leaf].astype(int)
        largest = np.argsort(-counts, kind="stable")[:MAX_LISTED]
        held = ", ".join(f"{shorten(classes[k])}: {counts[k]}" for k in largest if counts[k])
        lines.append(
            f"{conditions.of(leaf)} => {shorten(classes[fitted.decisions[leaf]])} ({held})"
        )
    return lines
