"""Decision trees as flat arrays, and the one rule for which way a value goes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Bools, Floats, Int32s
from rarecast_models.kernels.compiling import inline

LEAF = -1


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of one or more trees. A child always comes after its parent.

    Node i is a leaf when `left[i]` is `LEAF`, and then scores `values[i]`. Otherwise it reads
    column `feature[i]`. NaN goes left if `missing_left[i]`. If the sorted run
    `set_codes[set_bounds[i]:set_bounds[i + 1]]` is not empty, the categories in it go left;
    if it is, numbers up to and including `threshold[i]` do.
    """

    feature: Int32s
    threshold: Floats
    missing_left: Bools
    left: Int32s
    right: Int32s
    set_bounds: Int32s
    set_codes: Int32s
    values: Floats

    def __len__(self) -> int:
        return len(self.left)


def join_nodes(trees: Sequence[Nodes]) -> tuple[Nodes, Int32s]:
    """Put single trees end to end. Return the nodes and the index of each root."""
    sizes = [len(tree) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(field: str) -> Floats:
        return np.concatenate([getattr(tree, field) for tree in trees])

    is_leaf = joined("left") == LEAF
    shift = np.repeat(roots, sizes)
    set_sizes = np.concatenate([[0], *(np.diff(tree.set_bounds) for tree in trees)])
    nodes = Nodes(
        feature=np.where(is_leaf, 0, joined("feature")).astype(np.int32),
        threshold=joined("threshold").astype(np.float64),
        missing_left=joined("missing_left").astype(np.bool_),
        left=np.where(is_leaf, LEAF, joined("left") + shift).astype(np.int32),
        right=np.where(is_leaf, LEAF, joined("right") + shift).astype(np.int32),
        set_bounds=np.cumsum(set_sizes).astype(np.int32),
        set_codes=joined("set_codes").astype(np.int32),
        values=np.ascontiguousarray(joined("values"), dtype=np.float64),
    )
    return nodes, roots.astype(np.int32)


@inline
def goes_left(
    value: float, threshold: float, missing_left: bool, codes: Int32s, start: int, stop: int
) -> bool:
    # No branch depends on the value of a number: such branches cannot be predicted.
    left = value <= threshold
    if start < stop:
        left = False
        for i in range(start, stop):
            left |= codes[i] == value
    return left | (missing_left & (value != value))
