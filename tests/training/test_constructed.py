"""The features that `auto` constructs, and its efforts."""

from datetime import date, timedelta

import numpy as np
import pytest

from rarecast_models import artifact
from rarecast_models.errors import InputError
from rarecast_models.learners.construction.rates import fit_rates
from rarecast_models.learners.fit import Prepared
from rarecast_models.model import Model
from rarecast_models.sample import Sample
from rarecast_models.scoring.constructed import NO_COLUMN, Construction
from tests.made_tables import blobs, fit, rows_of


def auto(rows, effort="default", **options):
    return fit(rows, "auto", parameters={"effort": effort}, folds=3, **options)


def accounts(rows, seed=0):
    """Trouble is debt within 4% of income, which no few cuts of either column describe."""
    rng = np.random.default_rng(seed)
    income, ratio = rng.lognormal(8, 2, rows).round(2), rng.uniform(0.6, 1.4, rows)
    trouble = abs(ratio - 1) < 0.04
    other = {name: rng.normal(size=rows).round(3) for name in "abc"}
    return rows_of(income=income, debt=(income * ratio).round(2), **other, y=trouble * 1)


@pytest.fixture(scope="module")
def by_ratio():
    return auto(accounts(1200))


def test_a_ratio_is_found_and_listed(by_ratio):
    assert "debt / income" in by_ratio.report.details["constructed"]
    assert by_ratio.report.metrics.average_precision > 0.9
    quick = auto(accounts(1200), "quick").report
    assert (quick.details["constructed"], quick.metrics.average_precision < 0.5) == ([], True)


def test_reasons_and_importance_name_the_users_columns(by_ratio):
    assert {each.feature for each in by_ratio.report.importance[:2]} == {"debt", "income"}
    (answer,) = by_ratio.model.predict([{"income": 90, "debt": 90, "a": 0, "b": 0, "c": 0}], 5)
    assert answer["label"] == "1"
    assert {reason["feature"] for reason in answer["reasons"]} <= {"income", "debt", *"abc"}


def test_a_saved_model_scores_alike_even_after_a_division_by_zero(by_ratio):
    records = [row | {"income": 0} for row in accounts(3, 1)] + accounts(20, 2)
    loaded = artifact.loads(artifact.dumps(by_ratio.model), Model)
    answers = by_ratio.model.predict(records)
    assert [loaded.predict([record])[0] for record in records] == answers
    assert np.isfinite([answer["probabilities"]["1"] for answer in answers]).all()


def test_the_days_between_two_dates_are_found():
    rng = np.random.default_rng(0)
    start, wait = rng.integers(3000, size=1000), rng.integers(30, size=1000)
    days = [
        [str(date(2010, 1, 1) + timedelta(int(n))) for n in own] for own in (start, start + wait)
    ]
    rows = rows_of(opened=days[0], closed=days[1], y=(wait < 3) * 1)
    report = auto(rows, validation="stratified", keep=["opened", "closed"]).report
    assert report.metrics.average_precision > 0.9


def test_a_pair_of_large_categories_gets_a_class_rate():
    rng = np.random.default_rng(0)
    role, room = rng.integers(20, size=(2, 4000))
    denied = rng.random(4000) < np.where(rng.random((20, 20)) < 0.1, 0.9, 0.01)[role, room]
    rows = rows_of(role=role, room=room, size=rng.normal(size=4000).round(3), y=denied * 1)
    report = auto(rows, categorical=["role", "room"]).report
    assert any("role" in name and "room" in name for name in report.details["constructed"])
    assert report.metrics.average_precision > 0.7


def test_noise_in_many_numbers_and_large_categories_reports_chance():
    rng = np.random.default_rng(0)
    numbers = {f"x{n}": rng.normal(size=1500).round(3) for n in range(12)}
    codes = {f"c{n}": rng.integers(400, size=1500) for n in range(4)}
    rows = rows_of(**numbers, **codes, y=(rng.random(1500) < 0.15) * 1)
    report = auto(rows, categorical=list(codes)).report
    assert report.metrics.per_class["1"].roc_auc == pytest.approx(0.5, abs=0.06)


def test_a_rows_rate_holds_no_label_of_its_own_group():
    group = np.repeat(np.arange(60), 4)
    matrix, labels = group[:, None].astype(float), (group % 5 == 0) * 1
    sample = Sample(matrix, labels, ("a", "b"), np.array([True]), groups=group)
    sets = np.array([[0, NO_COLUMN, NO_COLUMN]])
    *tables, held_out = fit_rates(Prepared(sample), sets, 0)
    construction = Construction(np.empty((0, 3), np.int64), sets, *tables)
    never_seen = construction.extend(np.array([[999.0]]))[0, 1:]
    assert held_out == pytest.approx(np.tile(never_seen, (240, 1)))
    served = construction.extend(matrix)[:, -1]
    assert served[labels == 1].min() > never_seen[-1] > served[labels == 0].max()


def test_each_effort_fits_more_members():
    reports = [auto(blobs(100, 20), effort).report for effort in ("quick", "default", "thorough")]
    sizes = [len(report.details["members"]) for report in reports]
    assert sizes[0] < sizes[1] < sizes[2]
    with pytest.raises(InputError, match="thorough"):
        auto(blobs(100, 20), "best")
