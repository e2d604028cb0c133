import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarecast_models.errors import InputError
from rarecast_models.evaluation.plan import Folds, make_plan
from rarecast_models.evaluation.splits import stratified_folds
from rarecast_models.sample import Sample


def sample_of(labels, values=None, groups=None):
    labels = np.unique(labels, return_inverse=True)[1]
    values = np.arange(len(labels)) if values is None else np.array(values)
    names = tuple(map(str, range(labels.max() + 1)))
    groups = None if groups is None else np.array(groups)
    return Sample(values.astype(float)[:, None], labels, names, np.zeros(1, bool), groups)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=2, max_size=50),
    st.integers(2, 6),
)
def test_folds_keep_groups_whole_and_train_on_every_class(rows, folds):
    sample = sample_of([label for label, _ in rows], groups=[group for _, group in rows])
    splits = stratified_folds(sample, folds, 0)
    tested = [row for _, test in splits for row in test]
    assert len(tested) == len(set(tested))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(len(sample)))
        assert not set(sample.groups[train]) & set(sample.groups[test])
        assert sample.take(train).counts.all()


def test_classes_are_spread_evenly_and_every_row_is_tested():
    sample = sample_of([0] * 500 + [1] * 15 + [2] * 5)
    assert [sample.take(test).counts.tolist() for _, test in stratified_folds(sample, 5, 0)] == [
        [100, 3, 1]
    ] * 5


def test_duplicates_and_groups_that_chain_stay_together():
    # Rows 2k and 2k + 1 are one patient, and rows 4k + 1 and 4k + 2 are equal.
    rows = np.arange(800)
    sample = sample_of(rows // 4 % 5 == 0, rows - (rows % 4 == 2), rows // 2)
    for train, test in make_plan(sample, 5, 0).splits:
        assert not set(train // 4) & set(test // 4)


def test_rows_that_must_repeat_are_validated_apart():
    plan = make_plan(sample_of([0] * 90 + [1] * 10, [0] * 90 + [1] * 10), 5, 0)
    assert len(plan.test_rows) == 100
    assert [warning.code for warning in plan.warnings] == ["few_distinct_rows"]


def test_time_order_trains_on_the_past_with_a_gap():
    times = np.random.default_rng(0).permutation(1000).astype(float)
    times[:7] = np.nan
    plan = make_plan(sample_of(np.arange(1000) % 9 == 0), 4, 0, times=times, gap=30)
    assert len(plan.splits) == 4
    for train, test in plan.splits:
        assert 30 <= times[test].min() - times[train].max() < 35
    assert plan.warnings[0].message.startswith("7 rows have no time")


def test_no_reported_fold_chooses_for_itself():
    for folds in (Folds(4, False), Folds(4, True)):
        assert all(fold not in folds.tuning_folds(fold) for fold in folds.reported)
        assert folds.tuning_folds(4) == [0, 1, 2, 3]
    assert Folds(4, True).tuning_folds(2) == [0, 1]


def test_a_table_that_cannot_be_split_is_refused():
    with pytest.raises(InputError, match="too few distinct rows"):
        make_plan(sample_of([0, 1]), 5, 0)
