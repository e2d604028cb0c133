"""Reading a LightGBM model out as our nodes."""

from itertools import pairwise
from typing import Any

import lightgbm
import numpy as np

from rarecast_models.arrays import Floats, Int32s, Ints
from rarecast_models.scoring.forest import Forest
from rarecast_models.scoring.nodes import LEAF, Nodes

# The bits of a split's `decision_type`.
_ON_CATEGORY = 1
_MISSING_LEFT = 2
_LEARNT_MISSING = 8

_ZERO = float(np.float32(1e-35))


def lightgbm_forest(
    booster: lightgbm.Booster, n_classes: int, typical: Floats, rounds: int | None = None
) -> Forest:
    """Return a scorer equal to `booster.predict`, for the binary and multiclass objectives.

    The one difference: where a column had no gaps in training, LightGBM reads a gap as zero, which
    is an extreme age or hormone level. Here it goes the way of the column's `typical` value.
    """
    # The text form is many times quicker to read than `dump_model`'s nested JSON.
    text = booster.model_to_string(rounds).partition("end of trees")[0]
    trees = [
        dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        for block in text.split("\nTree=")[1:]
    ]
    first_class = np.ones(len(trees)) if n_classes == 2 else np.arange(len(trees)) % n_classes
    return Forest(*_read_nodes(trees, typical), first_class.astype(np.int32), n_classes, "softmax")


def _read_nodes(trees: list[dict[str, str]], typical: Floats) -> tuple[Nodes, Int32s]:
    """Return the nodes of all trees, each one's splits before its leaves, and their roots."""

    def field(name: str, dtype: type = np.int64) -> Any:
        return np.array(" ".join(tree[name] for tree in trees).split(), dtype)

    splits = field("num_leaves") - 1
    sizes = 2 * splits + 1
    roots = np.cumsum(sizes) - sizes
    is_split = np.arange(sizes.sum()) < np.repeat(roots + splits, sizes)
    tree_of = np.repeat(np.arange(len(trees)), splits)

    def for_all_nodes(of_splits: Any, dtype: type, at_leaves: int = 0) -> Any:
        found: Any = np.full(len(is_split), at_leaves, dtype)
        found[is_split] = of_splits
        return found

    def children(name: str) -> Any:
        child = field(name)
        within = np.where(child < 0, splits[tree_of] + ~child, child)
        return for_all_nodes(roots[tree_of] + within, np.int32, LEAF)

    feature, decision = field("split_feature"), field("decision_type")
    threshold, values = field("threshold", np.float64), np.zeros((len(is_split), 1))
    values[~is_split, 0] = field("leaf_value", np.float64)
    # LightGBM reads a value this close to zero as zero, so the edge itself goes right.
    threshold[threshold == -_ZERO] = np.nextafter(-_ZERO, -1)
    on_category = decision & _ON_CATEGORY > 0
    missing_left = np.where(
        decision & _LEARNT_MISSING, decision & _MISSING_LEFT > 0, typical[feature] <= threshold
    )
    of_trees = [_category_sets(tree) for tree in trees]
    # A category split's threshold is the number of its set within its tree.
    numbers = zip(tree_of[on_category], threshold[on_category].astype(int), strict=True)
    sets = [of_trees[tree][number] for tree, number in numbers]
    set_sizes = np.zeros(len(feature), np.int64)
    set_sizes[on_category] = [len(codes) for codes in sets]
    nodes = Nodes(
        feature=for_all_nodes(feature, np.int32),
        threshold=for_all_nodes(threshold, np.float64),
        missing_left=for_all_nodes(missing_left & ~on_category, np.bool_),
        left=children("left_child"),
        right=children("right_child"),
        set_bounds=np.append(0, np.cumsum(for_all_nodes(set_sizes, np.int64))).astype(np.int32),
        set_codes=np.concatenate([[], *sets]).astype(np.int32),
        values=values,
    )
    return nodes, roots.astype(np.int32)


def _category_sets(tree: dict[str, str]) -> list[Ints]:
    """Each is a bit set: a run of 32-bit words."""
    if "cat_boundaries" not in tree:
        return []
    words = np.array(tree["cat_threshold"].split(), "<u4")
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    bounds = [32 * int(word) for word in tree["cat_boundaries"].split()]
    return [np.flatnonzero(bits[start:stop]) for start, stop in pairwise(bounds)]
