"""The tree builder against a slow reference that tries every split."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import entropy

from rarecast_models.learners.tree.columns import sort_columns
from rarecast_models.learners.tree.export import to_nodes
from rarecast_models.learners.tree.growth import Grower, GrowthLimits
from rarecast_models.learners.tree.merit import (
    describe,
    gain_ratio,
    gini_drop,
    weight_reduction,
    x_log_x,
)
from rarecast_models.methods.c45.conditions import path_to
from rarecast_models.scoring.forest import Forest
from tests.methods.tree_samples import mixed_sample, sample_of


def test_merits_worked_out_on_paper():
    # Six rows of weight 1/12 and two of 1/4, split into (4, 0) and (2, 2).
    tally = np.array([[[4, 4 / 12], [0, 0]], [[2, 2 / 12], [2, 1 / 2]]])
    logs = x_log_x(8)
    parent = describe.py_func(tally.sum(axis=0), logs)
    # Entropy falls from 0.8113 bits to 1/2, and an even split holds 1 bit.
    assert gain_ratio.py_func(tally, 2, parent, logs) == pytest.approx(0.3113, abs=1e-4)
    assert weight_reduction.py_func(tally, 2, parent) == pytest.approx(1 / 2 - 1 / 6)
    # Impurity falls from 1/2 to 3/8 on 2/3 of the weight.
    assert gini_drop.py_func(tally, 2, parent) == pytest.approx(1 / 4)


def merit(branch, labels, weights, gini):
    counts, sums = np.zeros((2, branch.max() + 1, labels.max() + 1))
    np.add.at(counts, (branch, labels), 1)
    np.add.at(sums, (branch, labels), weights)
    if gini:
        impurity = [s.sum() * (1 - ((s / s.sum()) ** 2).sum()) for s in (sums.sum(axis=0), *sums)]
        return impurity[0] - sum(impurity[1:])
    wrong = [s.sum() - s.max() for s in (sums.sum(axis=0), *sums)]
    reduction = wrong[0] - sum(wrong[1:])
    if reduction < 1e-9:
        return 0
    sizes = counts.sum(axis=1)
    gain = entropy(counts.sum(axis=0)) - entropy(counts, axis=1) @ sizes / sizes.sum()
    return gain / entropy(sizes) * reduction


def number_splits(values):
    for cut in np.unique(values[~np.isnan(values)]):
        yield values <= cut
        if np.isnan(values).any():
            yield ~(values > cut)


def category_splits(values, rules):
    _, group, sizes = np.unique(
        np.nan_to_num(values, nan=-1), return_inverse=True, return_counts=True
    )
    rare = sizes[group] < rules.min_leaf
    pool = -1 if rules.gini or rare.sum() >= rules.min_leaf else sizes.argmax()
    group = np.where(rare, pool, group)
    if not rules.gini:
        yield group
        return
    for size in range(1, len(set(group)) // 2 + 1):
        for subset in combinations(set(group), size):
            yield np.isin(group, subset)


def best_merit(sample, weights, rules):
    best = 0
    for values, is_category in zip(sample.matrix.T, sample.categorical, strict=True):
        for split in category_splits(values, rules) if is_category else number_splits(values):
            _, branch, sizes = np.unique(split, return_inverse=True, return_counts=True)
            if len(sizes) > 1 and sizes.min() >= rules.min_leaf:
                best = max(best, merit(branch, sample.labels, weights, rules.gini))
    return best


def grow(sample, weights, rules, max_categories=255):
    """Return the tree, and a function that gives the leaf in which the scorer puts each row."""
    columns = sort_columns(sample, max_categories)
    tree = Grower(columns, rules).grow(weights)
    nodes = to_nodes(tree, columns, np.arange(len(tree.parent))[:, None] * 1.0)
    forest = Forest.from_trees([nodes], 1, "share")
    return tree, lambda matrix: forest.sums(np.array(matrix, dtype=float))[:, 0]


@pytest.mark.parametrize("min_leaf", [1, 4])
@pytest.mark.parametrize(("gini", "classes"), [(False, 2), (False, 3), (True, 2), (True, 3)])
@pytest.mark.parametrize("seed", range(2))
def test_every_node_takes_the_best_split(seed, gini, classes, min_leaf):
    sample, rules = mixed_sample(seed, classes=classes), GrowthLimits(gini, 4, 6, min_leaf)
    if gini and (classes > 2 or min_leaf > 1):
        # Ordering categories finds the best subset only for two classes and no least size.
        sample.categorical[:] = False
    weights = (
        np.random.default_rng(seed).integers(4, size=len(sample)) / sample.counts[sample.labels]
    )
    tree, leaf_of = grow(sample, weights, rules)
    assert len(tree.parent) > 5
    assert np.array_equal(leaf_of(sample.matrix), tree.leaf_of_row)

    paths = [[0, *path_to(tree, leaf)] for leaf in tree.leaf_of_row]
    for node in range(len(tree.parent)):
        rows = np.array([row for row, path in enumerate(paths) if node in path and weights[row]])
        depth, found = paths[rows[0]].index(node), 0
        if tree.branches[node]:
            branch = np.array([paths[row][depth + 1] for row in rows]) - tree.first_child[node]
            found = merit(branch, sample.labels[rows], weights[rows], gini)
        may_split = depth < rules.max_depth and len(rows) >= rules.min_split
        best = best_merit(sample.take(rows), weights[rows], rules) if may_split else 0
        assert found == pytest.approx(best, abs=1e-9)


def test_threshold_is_the_midpoint_and_a_first_gap_takes_the_larger_side():
    sample = sample_of([[1, 2, 6, 7, 8]], [1, 1, 0, 0, 0])
    tree, leaf_of = grow(sample, np.ones(5), GrowthLimits(False, 5, 2, 1))
    assert tree.threshold[0] == 4
    assert leaf_of([[4], [4.1], [np.nan]]).tolist() == [1, 2, 2]


@pytest.mark.parametrize(
    "pair", [(np.nextafter(1, 0), 1), (1, np.nextafter(1, 2)), (1e308, 1.7e308), (0, 5e-324)]
)
def test_extreme_neighbours_are_told_apart(pair):
    sample = sample_of([pair], [0, 1])
    assert grow(sample, np.ones(2), GrowthLimits(False, 5, 2, 1))[1](sample.matrix).tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(("gini", "branches"), [(False, 4), (True, 2)])
def test_unseen_category_takes_the_largest_branch(gini, branches):
    codes = [3, 3, 5, 5, 5, 5, 5, 9, 9, np.nan, np.nan]
    sample = sample_of([codes], [1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 1], categorical=[0])
    tree, leaf_of = grow(sample, np.ones(11), GrowthLimits(gini, 5, 2, 1))
    assert tree.branches[0] == branches
    assert np.array_equal(leaf_of(sample.matrix), tree.leaf_of_row)
    assert leaf_of([[0], [4], [1e6]]).tolist() == [tree.leaf_of_row[2]] * 3


@pytest.mark.parametrize("gini", [False, True])
def test_50000_categories_make_a_small_tree(gini):
    codes = np.append(np.arange(50_000), [7] * 50)
    sample = sample_of([codes], codes == 7, categorical=[0])
    tree, leaf_of = grow(sample, 1 / sample.counts[sample.labels], GrowthLimits(gini, 50, 2, 1))
    assert len(tree.parent) <= 257
    assert np.array_equal(leaf_of(sample.matrix) == tree.leaf_of_row[-1], codes == 7)
