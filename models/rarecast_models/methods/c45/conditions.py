"""A tree's leaves as rules that a person can read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarecast_models.learners.tree.columns import FIRST_LEVEL, MISSING, OTHER, Columns
from rarecast_models.learners.tree.export import levels_by_child
from rarecast_models.learners.tree.growth import Tree

MAX_LISTED = 8
MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Names:
    """`categories[j][code]` names a category of column j. A code beyond those is shown as it is."""

    columns: Sequence[str]
    categories: Sequence[Sequence[str]]

    def category(self, column: int, code: int) -> str:
        known = self.categories[column]
        return repr(shorten(known[code])) if code < len(known) else str(code)


def shorten(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 1] + "…"


class Conditions:
    """Writes what leads to a node, with all the tests on one column merged into one."""

    def __init__(self, tree: Tree, columns: Columns, names: Names) -> None:
        self._tree, self._columns, self._names = tree, columns, names
        self._levels = levels_by_child(tree)
        used = np.unique(tree.column[tree.branches > 0]).tolist()
        self._has_gaps = {j: bool(np.isnan(columns.values[j]).any()) for j in used}
        self._seen = {
            j: set(np.unique(columns.values[j]).astype(int).tolist())
            for j in used
            if columns.categorical[j]
        }

    def of(self, node: int) -> str:
        steps: dict[int, list[int]] = {}
        for child in path_to(self._tree, node):
            steps.setdefault(int(self._tree.column[self._tree.parent[child]]), []).append(child)
        parts = [
            self._categories(j, children) if j in self._seen else self._numbers(j, children)
            for j, children in steps.items()
        ]
        return " and ".join(parts) or "always"

    def _is_fallback(self, child: int) -> bool:
        parent = self._tree.parent[child]
        return bool(child == self._tree.first_child[parent] + self._tree.fallback[parent])

    def _numbers(self, column: int, children: list[int]) -> str:
        tree, name = self._tree, shorten(self._names.columns[column])
        low, high = -np.inf, np.inf
        for child in children:
            parent = tree.parent[child]
            if child == tree.first_child[parent]:
                high = min(high, tree.threshold[parent])
            else:
                low = max(low, tree.threshold[parent])
        if low == np.inf:
            return f"{name} is missing"
        if low == -np.inf:
            text = f"{name} is present" if high == np.inf else f"{name} <= {high:.12g}"
        else:
            text = (
                f"{name} > {low:.12g}" if high == np.inf else f"{low:.12g} < {name} <= {high:.12g}"
            )
        takes_gaps = self._has_gaps[column] and all(map(self._is_fallback, children))
        return f"({text} or missing)" if takes_gaps else text

    def _categories(self, column: int, children: list[int]) -> str:
        tree, allowed = self._tree, set(self._seen[column])
        for child in children:
            if not self._is_fallback(child):
                allowed.intersection_update(self._levels[child])
                continue
            first = tree.first_child[tree.parent[child]]
            for sibling in range(first, first + tree.branches[tree.parent[child]]):
                allowed.difference_update(self._levels[sibling])
        excluded = self._seen[column] - allowed
        negate = OTHER in allowed or (OTHER not in excluded and len(excluded) < len(allowed))
        listed = sorted(excluded if negate else allowed)
        words = [self._level_name(column, level) for level in listed[:MAX_LISTED]]
        if len(listed) > MAX_LISTED:
            words.append(f"{len(listed) - MAX_LISTED} more")
        values = words[0] if len(words) == 1 else f"one of [{', '.join(words)}]"
        return f"{shorten(self._names.columns[column])} is {'not ' * negate}{values}"

    def _level_name(self, column: int, level: int) -> str:
        if level == MISSING:
            return "missing"
        return self._names.category(column, int(self._columns.codes[column][level - FIRST_LEVEL]))


def path_to(tree: Tree, node: int) -> list[int]:
    """Return the nodes from just below the root down to this one."""
    path = []
    while node > 0:
        path.append(node)
        node = int(tree.parent[node])
    return path[::-1]
