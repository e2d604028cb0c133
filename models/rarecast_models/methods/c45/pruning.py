"""Pessimistic error pruning."""

from dataclasses import replace

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.tree.growth import Tree


def prune(tree: Tree, sizes: Floats, errors: Floats) -> Tree:
    """Cut back the tree, given each node's size and its errors if it were a leaf.

    Nodes keep their numbers. Those that were cut off hold no rows and cannot be reached.
    """
    branches = tree.branches.copy()
    stand_in = _cut_back(tree.parent, branches, sizes, errors)
    return replace(tree, branches=branches, leaf_of_row=stand_in[tree.leaf_of_row])


@kernel
def _cut_back(parent: Ints, branches: Ints, sizes: Floats, errors: Floats) -> Ints:
    """Clear `branches` from the top down, and return the node that now answers for each node."""
    subtree_errors = np.zeros(len(parent))
    for node in range(len(parent) - 1, -1, -1):
        if branches[node] == 0:
            subtree_errors[node] = errors[node] + 0.5
        if node > 0:
            subtree_errors[parent[node]] += subtree_errors[node]
    stand_in = np.empty(len(parent), np.int64)
    for node in range(len(parent)):
        if node > 0 and branches[parent[node]] == 0:
            stand_in[node], branches[node] = stand_in[parent[node]], 0
            continue
        stand_in[node], below = node, subtree_errors[node]
        deviation = np.sqrt(max(0.0, below * (sizes[node] - below) / sizes[node]))
        if errors[node] + 0.5 <= below + deviation:
            branches[node] = 0
    return stand_in
