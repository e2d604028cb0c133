"""The validation plan: which rows each fit sees, and which held-out rows may make which choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import InputError, Notice
from rarecast_models.evaluation.splits import Split, deal_groups, group_numbers, stratified_folds
from rarecast_models.kernels.compiling import inline, kernel
from rarecast_models.profiling.duplicates import duplicate_groups
from rarecast_models.sample import Sample

# Large tables give steady figures from fewer fits.
LARGE_TABLE = 100_000
# The earliest share of a table in time order is only ever trained on.
FIRST_TEST_AT = 0.4
FEW_VALUES = 100
# Joining groups through shared rows stops before one takes this share of the table.
LARGEST_GROUP = 0.1
# In time order, each period is tested on one in this many of the groups that came before it.
HELD_OUT_ONE_IN = 3


@dataclass(frozen=True)
class Folds:
    """Whatever is chosen from held-out scores is chosen, for each fold, on other folds' rows.

    That covers when boosting stops, blend weights, calibration and the decision rule. In time
    order only earlier folds may choose, so the first fold informs the rest and is not reported.
    """

    count: int
    in_time_order: bool

    def tuning_folds(self, fold: int) -> list[int]:
        """`fold == count` stands for the served model, for which every fold chooses."""
        if self.in_time_order:
            return list(range(max(fold, 1)))
        return [other for other in range(self.count) if other != fold]

    @property
    def reported(self) -> range:
        return range(int(self.in_time_order), self.count)


@dataclass(frozen=True, eq=False)
class Plan:
    """`sample.groups` joins duplicate rows, and those of the first `grouped_by` entity columns.

    Where each fit chose its own features, `columns` has theirs, and then the served model's.
    """

    sample: Sample
    splits: list[Split]
    folds: Folds
    warnings: list[Notice]
    grouped_by: int = 0
    columns: list[Ints] | None = None

    def widened(self, matrix: Floats, by_fit: Sequence[Ints]) -> Plan:
        """`matrix` has our columns and then more numbers, of which each fit uses its own."""
        width = self.sample.matrix.shape[1]
        kinds = np.append(self.sample.categorical, np.zeros(matrix.shape[1] - width, np.bool_))
        earlier = self.columns or [np.arange(width)] * len(by_fit)
        columns = [np.append(old, width + new) for old, new in zip(earlier, by_fit, strict=True)]
        sample = replace(self.sample, matrix=matrix, categorical=kinds)
        return replace(self, sample=sample, columns=columns)

    def narrowed(self) -> Plan:
        """Keep the served model's columns. They are moved in place, as the matrix may be huge."""
        assert self.columns is not None
        columns, wide = self.columns[-1], self.sample.matrix
        matrix = wide.reshape(-1)[: len(wide) * len(columns)].reshape(len(wide), -1)
        for start in range(0, len(wide), LARGE_TABLE):
            matrix[start : start + LARGE_TABLE] = wide[start : start + LARGE_TABLE, columns]
        sample = replace(self.sample, matrix=matrix, categorical=self.sample.categorical[columns])
        return replace(self, sample=sample, columns=None)

    @property
    def test_rows(self) -> Ints:
        return np.concatenate([test for _, test in self.splits])

    @property
    def test_folds(self) -> Ints:
        return np.repeat(np.arange(len(self.splits)), [len(test) for _, test in self.splits])


def make_plan(
    sample: Sample,
    folds: int | None,
    seed: int,
    entities: Sequence[Ints] = (),
    times: Floats | None = None,
    gap: float = 0.0,
    by_group: bool = False,
    texts: Floats | None = None,
) -> Plan:
    """With `times`, entities are held out only if `by_group`. Without, they always are."""
    wanted = folds or (3 if len(sample) > LARGE_TABLE and times is None else 5)
    sample, grouped_by = _group_entities(sample, entities)
    if times is None:
        sample, warnings = _group_duplicates(sample, texts)
        splits = stratified_folds(sample, wanted, seed)
    else:
        splits, warnings = _time_splits(sample, times, wanted, gap, by_group, seed), _untimed(times)
    if len(splits) < 2:
        raise InputError("too_few_rows", _why_no_splits(times is not None))
    if len(splits) < wanted:
        message = f"The rows allow only {len(splits)} validation folds, not {wanted}."
        warnings.append(Notice("fewer_folds", message))
    return Plan(sample, splits, Folds(len(splits), times is not None), warnings, grouped_by)


def tested_cases(plan: Plan) -> tuple[int, int]:
    """Return how many rows outside the commonest class the report rests on, and how many exist."""
    is_rare = plan.sample.labels != plan.sample.counts.argmax()
    tests = (plan.splits[fold][1] for fold in plan.folds.reported)
    return sum(int(is_rare[test].sum()) for test in tests), int(is_rare.sum())


def _why_no_splits(in_time_order: bool) -> str:
    if in_time_order:
        return (
            "Validation in time order needs two periods that each follow rows of at least two "
            "classes. Add data, shorten time_gap, or set the option validation."
        )
    return (
        "There are too few distinct rows (or groups) to test a model on some while training on "
        "the rest. Add data."
    )


def _group_entities(sample: Sample, entities: Sequence[Ints]) -> tuple[Sample, int]:
    """Cards and terminals all connect, so only as many columns count as leave separate groups."""
    for count, codes in enumerate(entities):
        joined = _joined(sample, codes)
        if joined is None:
            return sample, count
        sample = joined
    return sample, len(entities)


def _joined(sample: Sample, more: Ints) -> Sample | None:
    if sample.groups is None:
        return replace(sample, groups=more)
    groups = group_numbers(sample)
    linked = _linked(groups, more)
    allowed = max(LARGEST_GROUP * len(sample), 2 * int(np.bincount(groups).max()))
    return replace(sample, groups=linked) if np.bincount(linked).max() <= allowed else None


def _group_duplicates(sample: Sample, texts: Floats | None) -> tuple[Sample, list[Notice]]:
    matrix = (
        np.hstack([sample.matrix, texts]) if texts is not None and texts.size else sample.matrix
    )
    twins = duplicate_groups(matrix)
    if len(np.unique(twins)) == len(sample):
        return sample, []
    if _repeats_by_chance(matrix):
        message = (
            "The features take so few values that equal rows are bound to occur, in new data too. "
            "They were validated as separate cases; set group_column if they are copies."
        )
        return sample, [Notice("few_distinct_rows", message)]
    return _joined(sample, twins) or sample, []


def _repeats_by_chance(matrix: Floats) -> bool:
    """Whether every column has few values, and a row would expect a twin by chance alone.

    Holding out all copies of a row would then test on combinations that the fit never met, which
    says nothing about a model that will meet nothing else.
    """
    expected_twins = len(matrix) - 1.0
    for column in matrix.T:
        counts = np.unique(column, return_counts=True)[1]
        if len(counts) > FEW_VALUES:
            return False
        expected_twins *= np.sum((counts / len(matrix)) ** 2)
    return bool(expected_twins >= 1)


@kernel
def _linked(first: Ints, second: Ints) -> Ints:
    """Join the rows that share either number, directly or through other rows."""
    offset = first.max() + 1
    parent = np.arange(offset + second.max() + 1)
    for row in range(len(first)):
        parent[_root(parent, second[row] + offset)] = _root(parent, first[row])
    return np.array([_root(parent, group) for group in first])


@inline
def _root(parent: Ints, member: int) -> int:
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


def _time_splits(
    sample: Sample, times: Floats, folds: int, gap: float, by_group: bool, seed: int
) -> list[Split]:
    """Test each period with a fit on what came at least `gap` before it."""
    known = times[~np.isnan(times)]
    if len(known) == 0:
        return []
    shares = np.linspace(FIRST_TEST_AT, 1, folds, endpoint=False)
    starts = np.unique(np.quantile(known, shares, method="higher"))
    groups, splits = group_numbers(sample), list[Split]()
    turn = deal_groups(sample, groups, HELD_OUT_ONE_IN, np.random.default_rng(seed))[groups]
    for number, (start, stop) in enumerate(pairwise([*starts, np.inf])):
        train, test = times < start - gap, (times >= start) & (times < stop)
        if by_group:
            test &= (turn == number % HELD_OUT_ONE_IN) | ~np.isin(groups, groups[train])
            train &= ~np.isin(groups, groups[test])
        if test.any() and len(np.unique(sample.labels[train])) > 1:
            splits.append((np.flatnonzero(train), np.flatnonzero(test)))
    return splits


def _untimed(times: Floats) -> list[Notice]:
    count = int(np.isnan(times).sum())
    message = f"{count} rows have no time. The model learns from them, but validation skips them."
    return [Notice("rows_without_time", message)] if count else []
