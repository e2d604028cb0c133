"""Dividing rows into those a fit learns from and those that test it."""

import numpy as np

from rarecast_models.arrays import Bools, Ints
from rarecast_models.sample import Sample

Split = tuple[Ints, Ints]


def stratified_folds(sample: Sample, folds: int, seed: int) -> list[Split]:
    """Return (train, test) row numbers for up to `folds` folds, with classes spread evenly.

    A group is never divided, and every training part holds every class. So a class that lives in
    one group is never tested, and with very few groups there are fewer folds, or none.
    """
    groups = group_numbers(sample)
    fold = deal_groups(sample, groups, folds, np.random.default_rng(seed))[groups]
    tests = (_spare_whole_classes(sample, groups, fold == f) for f in range(folds))
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if test.any()]


def group_numbers(sample: Sample) -> Ints:
    """Number the groups from 0 without holes. With no groups, each row is its own."""
    if sample.groups is None:
        return np.arange(len(sample))
    return np.unique(sample.groups, return_inverse=True)[1]


def deal_groups(sample: Sample, groups: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """Deal groups round the folds like cards: by their rarest class, then the largest first."""
    rarity = np.argsort(np.argsort(sample.counts, kind="stable"))[sample.labels]
    rarest = np.full(groups.max() + 1, len(sample.classes))
    np.minimum.at(rarest, groups, rarity)
    size = np.bincount(groups, weights=rarity == rarest[groups])
    order = np.lexsort((rng.random(len(size)), -size, rarest))
    fold = np.empty(len(order), np.int64)
    fold[order] = np.arange(len(order)) % folds
    return fold


def _spare_whole_classes(sample: Sample, groups: Ints, test: Bools) -> Bools:
    """Move back to training the groups of any class that would be missing there."""
    trained = np.bincount(sample.labels[~test], minlength=len(sample.classes)) > 0
    if trained.all():
        return test
    return test & ~np.isin(groups, groups[~trained[sample.labels]])
