"""Fitting scikit-learn's trees on a sample, and reading them out as our nodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rarecast_models.arrays import Floats, Ints
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import GAP, NUMBER, common_levels, medians
from rarecast_models.scoring.forest import Forest
from rarecast_models.scoring.nodes import LEAF, Nodes

# scikit-learn sums a float32 column to look for NaN, so stay well inside float32's range.
_LARGEST = 1e30


@dataclass(frozen=True, eq=False)
class TreeInputs:
    """The columns that the trees see: each number as it is, and a flag per common category.

    A gap stays a gap unless `fill` has a number for its column. Then it also raises a flag.
    """

    column: Ints
    level: Ints
    fill: Floats

    @classmethod
    def fit(cls, sample: Sample, fill_gaps: bool = False) -> TreeInputs:
        pairs = []
        for column, is_category in enumerate(sample.categorical):
            values = sample.matrix[:, column]
            levels = common_levels(values[~np.isnan(values)]) if is_category else [NUMBER]
            levels += [GAP] * bool(fill_gaps and not is_category and np.isnan(values).any())
            pairs += [(column, level) for level in levels or [0]]
        columns, levels_seen = np.array(pairs).T
        fill = medians(sample.matrix) if fill_gaps else np.full(len(sample.categorical), np.nan)
        return cls(columns, levels_seen, np.where(sample.categorical, np.nan, fill))

    def apply(self, matrix: Floats) -> NDArray[np.float32]:
        inputs = np.empty((len(matrix), len(self.column)), np.float32, order="F")
        for j, (column, level) in enumerate(zip(self.column, self.level, strict=True)):
            values = np.where(np.isnan(matrix[:, column]), self.fill[column], matrix[:, column])
            flags = np.isnan(matrix[:, column]) if level == GAP else values == level
            inputs[:, j] = values.clip(-_LARGEST, _LARGEST) if level == NUMBER else flags
        return inputs

    def nodes(self, estimator: Any, n_classes: int) -> Nodes:
        """Read a fitted tree, so that it scores the sample's own columns. Leaves hold shares."""
        tree = estimator.tree_
        is_split = tree.children_left != LEAF
        seen = np.where(is_split, tree.feature, 0)
        # A raised flag goes right in the library, while the categories in a set go left here.
        on_flag, on_gap = is_split & (self.level[seen] >= 0), self.level[seen] == GAP
        values = np.zeros((tree.node_count, n_classes))
        values[:, estimator.classes_.astype(int)] = tree.value[:, 0]
        threshold, fill = _widen(tree.threshold), self.fill[self.column[seen]]
        missing_left = np.where(np.isnan(fill), tree.missing_go_to_left > 0, fill <= threshold)
        return Nodes(
            feature=self.column[seen].astype(np.int32),
            threshold=np.where(on_gap, np.finfo(np.float64).max, threshold),
            missing_left=missing_left & ~on_flag & ~on_gap,
            left=np.where(on_flag, tree.children_right, tree.children_left).astype(np.int32),
            right=np.where(on_flag, tree.children_left, tree.children_right).astype(np.int32),
            set_bounds=np.append(0, np.cumsum(on_flag)).astype(np.int32),
            set_codes=self.level[seen][on_flag].astype(np.int32),
            values=values,
        )

    def forest(self, trees: list[Any], n_classes: int) -> Forest:
        """Return the scorer for the mean of these trees' probabilities."""
        return Forest.from_trees(
            [self.nodes(tree, n_classes) for tree in trees], n_classes, "share"
        )

    def adaboost(self, booster: Any, n_classes: int) -> Forest:
        """Return the scorer for a fitted SAMME ensemble."""
        weights = booster.estimator_weights_ / booster.estimator_weights_.sum()
        # The library gives w to the tree's choice and -w / (K - 1) to the others, divides by K - 1
        # and takes a softmax, in which only the difference between the two counts.
        gap = n_classes / (n_classes - 1) ** 2
        trees = []
        for tree, weight in zip(booster.estimators_, weights, strict=False):
            nodes = self.nodes(tree, n_classes)
            votes = np.eye(n_classes)[nodes.values.argmax(axis=1)]
            trees.append(replace(nodes, values=votes * weight * gap))
        return Forest.from_trees(trees, n_classes, "softmax")


def _widen(thresholds: Floats) -> Floats:
    """Return the largest float64 that is at most each threshold once it is rounded to float32."""
    finite = thresholds.clip(-_LARGEST, _LARGEST)
    below = finite.astype(np.float32)
    below = np.where(below > finite, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    widened = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(np.isinf(thresholds), thresholds, widened)
