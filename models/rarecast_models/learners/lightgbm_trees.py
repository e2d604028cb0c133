"""Reading a LightGBM model out as our nodes."""

import lightgbm
import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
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
    trees = [_read_tree(block, typical) for block in text.split("\nTree=")[1:]]
    first_class = [1 if n_classes == 2 else t % n_classes for t in range(len(trees))]
    return Forest.from_trees(trees, n_classes, "softmax", first_class)


def _read_tree(block: str, typical: Floats) -> Nodes:
    fields = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)

    def whole(name: str) -> Ints:
        return np.array(fields.get(name, "").split(), dtype=np.int64)

    feature, decision = whole("split_feature"), whole("decision_type")
    threshold = np.array(fields["threshold"].split(), dtype=np.float64)
    # LightGBM reads a value this close to zero as zero, so the edge itself goes right.
    threshold[threshold == -_ZERO] = np.nextafter(-_ZERO, -1)
    leaf_values = np.array(fields["leaf_value"].split(), dtype=np.float64)
    splits, size = len(feature), len(feature) + len(leaf_values)

    def for_all_nodes(of_splits: Floats | Ints | Bools, at_leaves: int = 0) -> Floats:
        return np.append(of_splits, np.full(len(leaf_values), at_leaves))

    def children(name: str) -> Floats:
        child = whole(name)
        return for_all_nodes(np.where(child < 0, splits + ~child, child), LEAF)

    on_category = decision & _ON_CATEGORY > 0
    missing_left = np.where(
        decision & _LEARNT_MISSING, decision & _MISSING_LEFT > 0, typical[feature] <= threshold
    )
    sets = _category_sets(whole("cat_boundaries"), whole("cat_threshold"), threshold[on_category])
    set_sizes = np.zeros(size, np.int64)
    set_sizes[np.flatnonzero(on_category)] = [len(codes) for codes in sets]
    return Nodes(
        feature=for_all_nodes(feature).astype(np.int32),
        threshold=for_all_nodes(threshold),
        missing_left=for_all_nodes(missing_left & ~on_category).astype(bool),
        left=children("left_child").astype(np.int32),
        right=children("right_child").astype(np.int32),
        set_bounds=np.append(0, np.cumsum(set_sizes)).astype(np.int32),
        set_codes=np.concatenate([[], *sets]).astype(np.int32),
        values=np.append(np.zeros(splits), leaf_values)[:, None],
    )


def _category_sets(bounds: Ints, words: Ints, numbers: Floats) -> list[Ints]:
    """A category split's threshold is the number of its bit set, a run of 32-bit words."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return [np.flatnonzero(bits[32 * bounds[n] : 32 * bounds[n + 1]]) for n in numbers.astype(int)]
