"""Reading a grown tree: what its nodes hold, and its form as binary nodes for the scorer."""

from collections import defaultdict

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.tree.columns import FIRST_LEVEL, MISSING, Columns
from rarecast_models.learners.tree.growth import Tree
from rarecast_models.learners.tree.merit import TOLERANCE
from rarecast_models.scoring.nodes import LEAF, Nodes


def class_sums(tree: Tree, columns: Columns, weights: Floats) -> Floats:
    """Return the weight of each class in each node."""
    return _class_sums(tree.parent, tree.leaf_of_row, columns.labels, weights, columns.n_classes)


@kernel
def _class_sums(
    parent: Ints, leaf_of_row: Ints, labels: Ints, weights: Floats, n_classes: int
) -> Floats:
    sums = np.zeros((len(parent), n_classes))
    for row in range(len(labels)):
        sums[leaf_of_row[row], labels[row]] += weights[row]
    for node in range(len(parent) - 1, 0, -1):
        for k in range(n_classes):
            sums[parent[node], k] += sums[node, k]
    return sums


def heaviest_class(sums: Floats, commonest: int) -> Ints:
    """Return each node's class. The commonest class wins a tie."""
    favoured = sums.copy()
    favoured[:, commonest] *= 1 + TOLERANCE
    return np.asarray(favoured.argmax(axis=1))


def levels_by_child(tree: Tree) -> dict[int, list[int]]:
    """Return the levels that lead to each child of a category split, other than its fallback."""
    levels = defaultdict(list)
    for child, level in tree.routes.tolist():
        levels[child].append(level)
    return levels


def to_nodes(tree: Tree, columns: Columns, values: Floats) -> Nodes:
    """Return binary nodes that score `values[leaf]`.

    A split with many branches becomes a balanced tree of set splits. Its fallback branch comes
    last, where every category that is in no set ends up.
    """
    levels = levels_by_child(tree)
    # An item of the queue is a node of the tree, or several siblings still to be told apart.
    queue, splits = [[0]], []
    codes: list[int] = []
    for siblings in queue:
        node = siblings[0] if len(siblings) == 1 else tree.parent[siblings[0]]
        if not tree.branches[node]:
            splits.append((0, 0.0, False, LEAF, len(codes)))
            continue
        column = int(tree.column[node])
        children = siblings if len(siblings) > 1 else _children(tree, columns, node)
        left, right = children[: len(children) // 2], children[len(children) // 2 :]
        if columns.categorical[column]:
            own = sorted(level for child in left for level in levels[child])
            known = columns.codes[column]
            codes += [known[level - FIRST_LEVEL] for level in own if level != MISSING]
            # The threshold is read only when missing values alone go left and the set is empty.
            threshold, missing_left = -np.inf, MISSING in own
        else:
            threshold, missing_left = tree.threshold[node], tree.fallback[node] == 0
        splits.append((column, threshold, missing_left, len(queue), len(codes)))
        queue += [left, right]
    feature, thresholds, missing, first, set_stops = zip(*splits, strict=True)
    lefts = np.array(first, dtype=np.int32)
    return Nodes(
        feature=np.array(feature, dtype=np.int32),
        threshold=np.array(thresholds),
        missing_left=np.array(missing),
        left=lefts,
        right=lefts + (lefts != LEAF),
        set_bounds=np.array((0, *set_stops), dtype=np.int32),
        set_codes=np.array(codes, dtype=np.int32),
        values=values[[siblings[0] for siblings in queue]],
    )


def _children(tree: Tree, columns: Columns, node: int) -> list[int]:
    first = int(tree.first_child[node])
    children = list(range(first, first + tree.branches[node]))
    if columns.categorical[tree.column[node]]:
        children.append(children.pop(tree.fallback[node]))
    return children
