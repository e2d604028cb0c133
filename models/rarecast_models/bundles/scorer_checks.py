"""All that a scorer's kernels take on trust. They check no bounds, so a wrong index is a crash."""

from functools import singledispatch

import numpy as np

from rarecast_models.bundles.plain_data import UnfitError
from rarecast_models.bundles.requirements import finite, indices, require, shaped, within
from rarecast_models.scoring.blend import Blend
from rarecast_models.scoring.cascade import Cascade
from rarecast_models.scoring.constructed import NO_COLUMN, SIGNS, Constructed
from rarecast_models.scoring.dense import Dense
from rarecast_models.scoring.embedding import Embedding
from rarecast_models.scoring.forest import Forest
from rarecast_models.scoring.links import LINKS
from rarecast_models.scoring.neighbours import Neighbours
from rarecast_models.scoring.nodes import LEAF
from rarecast_models.scoring.overruled import Overruled
from rarecast_models.scoring.reweighted import Reweighted
from rarecast_models.scoring.search import MAX_MAGNITUDE


@singledispatch
def check_scorer(scorer: object, width: int, classes: int) -> None:
    """It must take a matrix of `width` columns, and score `classes` classes."""
    raise UnfitError(f"a {type(scorer).__name__} cannot be checked")


@check_scorer.register
def _forest(forest: Forest, width: int, classes: int) -> None:
    nodes, count = forest.nodes, len(forest.nodes)
    require(forest.n_classes == classes and forest.link in LINKS, "a forest's classes or link")
    indices("the trees' features", nodes.feature, width, count)
    for array in (nodes.threshold, nodes.missing_left, nodes.left, nodes.right):
        shaped("the trees' nodes", array, count)
    finite("the leaves", nodes.values, count, None, low=0 if forest.link == "share" else -np.inf)
    require(nodes.values.shape[1] in (1, classes), "the width of the leaves")
    indices("the roots", forest.roots, count, None)
    last_first = classes - nodes.values.shape[1]
    indices("the trees' classes", forest.first_class, last_first + 1, len(forest.roots))
    indices("the sets' bounds", nodes.set_bounds, len(nodes.set_codes) + 1, count + 1)
    indices("the sets' codes", nodes.set_codes, 2**30, int(nodes.set_bounds[-1]))
    sizes, splits = np.diff(nodes.set_bounds), nodes.left != LEAF
    require(nodes.set_bounds[0] == 0 and (sizes >= 0).all(), "the order of the sets")
    within("the thresholds", nodes.threshold[splits & (sizes == 0)], -np.inf, np.inf)
    require(not sizes[~splits].any() and (nodes.right[~splits] == LEAF).all(), "a leaf")
    _check_branches(forest)


def _check_branches(forest: Forest) -> None:
    """Each node is a root, or the child of one earlier node of its own tree."""
    nodes, roots = forest.nodes, forest.roots
    splits = np.flatnonzero(nodes.left != LEAF)
    parents, children = np.tile(splits, 2), np.append(nodes.left[splits], nodes.right[splits])
    require(len(roots) and (np.diff(roots) > 0).all(), "the order of the roots")
    own_tree = np.searchsorted(roots, parents, "right") == np.searchsorted(roots, children, "right")
    once = np.array_equal(np.sort(np.append(roots, children)), np.arange(len(nodes)))
    require(once and (own_tree & (children > parents)).all(), "a branch of a tree")


def _axes(embedding: Embedding, width: int) -> int:
    count = len(embedding.column)
    require(count, "an embedding with no axis")
    indices("an embedding's columns", embedding.column, width, count)
    for array in (embedding.kind, embedding.fill, embedding.centre, embedding.scale):
        finite("an embedding", array, count)
    shaped("an embedding's limits", embedding.limit, count)
    within("an embedding's limits", embedding.limit, 0, MAX_MAGNITUDE)
    return count


@check_scorer.register
def _dense(dense: Dense, width: int, classes: int) -> None:
    size = _axes(dense.embedding, width)
    require(0 < len(dense.weights) == len(dense.biases), "the number of layers")
    for weights, bias in zip(dense.weights, dense.biases, strict=True):
        finite("a layer's biases", bias, None)
        finite("a layer's weights", weights, size, len(bias))
        size = len(bias)
    require(size == classes, "the size of the last layer")


@check_scorer.register
def _neighbours(scorer: Neighbours, width: int, classes: int) -> None:
    count = len(scorer.labels)
    require(count and scorer.k > 0 and scorer.n_classes == classes, "the number of neighbours")
    shaped("the points", scorer.points, count, _axes(scorer.embedding, width))
    within("the points", scorer.points, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    indices("the points' labels", scorer.labels, classes, count)
    shaped("the points' reach", scorer.reach, count)


@check_scorer.register
def _blend(blend: Blend, width: int, classes: int) -> None:
    require(blend.members, "a blend of nothing")
    finite("a blend's weights", np.array(blend.weights), len(blend.members), low=0)
    for member in blend.members:
        check_scorer(member, width, classes)


@check_scorer.register
def _constructed(scorer: Constructed, width: int, classes: int) -> None:
    made = scorer.construction
    shaped("the formulas", made.formulas, None, 3)
    within("the formulas' signs", made.formulas[:, 0], 0, len(SIGNS) - 1)
    earlier = width + np.arange(len(made.formulas))[:, None]
    within("the formulas' columns", made.formulas[:, 1:], 0, earlier - 1)
    shaped("the sets of columns", made.sets, None, None)
    within("the sets of columns", made.sets, NO_COLUMN, width - 1)
    shaped("the keys", made.keys, None)
    indices("the keys' bounds", made.bounds, len(made.keys) + 1, len(made.sets) + 1)
    require((np.diff(made.bounds) > 0).all(), "the order of the keys' bounds")
    shaped("the keys' statistics", made.statistics, len(made.keys) + 1, None)
    added = len(made.formulas) + len(made.sets) * made.statistics.shape[1]
    check_scorer(scorer.scorer, width + added, classes)


@check_scorer.register
def _cascade(cascade: Cascade, width: int, classes: int) -> None:
    within("a cascade's common class", cascade.common, 0, classes - 1)
    finite("a cascade's shares", cascade.shares, classes, low=0)
    check_scorer(cascade.gate, width, 2)
    if cascade.second is not None:
        check_scorer(cascade.second, width, classes)


@check_scorer.register
def _overruled(scorer: Overruled, width: int, classes: int) -> None:
    check_scorer(scorer.ranker, width, classes)
    check_scorer(scorer.decider, width, classes)


@check_scorer.register
def _reweighted(scorer: Reweighted, width: int, classes: int) -> None:
    finite("the classes' weights", scorer.class_weights, classes, low=0)
    check_scorer(scorer.scorer, width, classes)
