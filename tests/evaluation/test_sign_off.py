"""What a committee asks of a report, each checked against a direct calculation."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from rarecast.synthetic import as_csv
from rarecast_models.assessment import assess
from rarecast_models.evaluation.calibration_line import calibration_line
from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.goals import AlertRate, MinPrecision, MinRecall
from rarecast_models.evaluation.intervals import bootstrap, intervals
from rarecast_models.evaluation.metrics import Scored, measure
from rarecast_models.reading.options import Limits, TableOptions
from rarecast_models.report import with_goal
from tests.input.tables import as_file, refused
from tests.made_tables import blobs, chance_of, fit

CLASSES = Classes(("well", "ill"), 0, 1)
LOGISTIC = {"parameters": {"estimator": "logistic"}, "folds": 3}


def scored_with(chances, labels, **more):
    both = np.column_stack([1 - chances, chances])
    return Scored(CLASSES, labels, both, (chances > 0.5) * 1, **more)


def test_the_figures_of_a_diagnostic_test():
    labels = np.repeat([1, 1, 0, 0], [80, 20, 90, 810])
    scored = scored_with(np.repeat([0.9, 0.1, 0.9, 0.1], [80, 20, 90, 810]), labels)
    found, spans = measure(scored).per_class["ill"], intervals(scored, bootstrap(scored))
    assert (found.sensitivity, found.specificity, found.ppv, found.npv) == pytest.approx(
        (0.8, 0.9, 80 / 170, 810 / 830)
    )
    ratios = found.positive_likelihood_ratio, found.negative_likelihood_ratio
    assert ratios == pytest.approx((8, 2 / 9))
    reach = np.exp(1.96 * np.sqrt(1 / 80 - 1 / 100 + 1 / 90 - 1 / 900))
    own = spans.per_class["ill"]
    assert own["positive_likelihood_ratio"] == pytest.approx((8 / reach, 8 * reach), rel=0.06)
    assert spans.overall["average_precision"] == own["average_precision"]
    assert spans.overall["rare_f1"] == own["f1"]


def test_a_perfect_test_has_no_positive_likelihood_ratio_and_no_slope():
    scored = scored_with(np.repeat([0.9, 0.1], [5, 50]), np.repeat([1, 0], [5, 50]))
    assert measure(scored).per_class["ill"].positive_likelihood_ratio is None
    low, high = intervals(scored, bootstrap(scored)).per_class["ill"]["negative_likelihood_ratio"]
    assert low == 0 < 0.5 < high
    assert calibration_line(scored, 1).slope is None


def test_calibration_slope_and_intercept():
    rng = np.random.default_rng(0)
    odds = rng.normal(-2, 1.5, 5000)
    labels = (rng.random(5000) < expit(odds)) * 1
    too_sure = calibration_line(scored_with(expit(2 * odds), labels), 1)
    regression = LogisticRegression(C=1e9, tol=1e-9).fit(2 * odds[:, None], labels)
    assert too_sure.slope == pytest.approx(regression.coef_[0, 0], abs=1e-4)
    assert too_sure.slope_interval[0] < 0.5 < too_sure.slope_interval[1] < 0.6
    too_low = calibration_line(scored_with(expit(odds - 1), labels), 1)
    assert expit(odds - 1 + too_low.intercept).mean() == pytest.approx(labels.mean())
    # Four copies of each patient's row are no more evidence than one.
    patients = np.tile(np.arange(5000), 4)
    copied = scored_with(expit(odds - 1)[patients], labels[patients], groups=patients)
    assert calibration_line(copied, 1).intercept_interval == pytest.approx(
        too_low.intercept_interval
    )


ROWS = [
    row
    | {
        "age": None if n % 50 == 0 else 20 + n % 70,
        "sex": "FM"[n % 3 == 0],
        "bmi": 18 + n * 37 % 1600 / 99,
    }
    for n, row in enumerate(blobs(1400, 200, 1.2))
]


@pytest.fixture(scope="module")
def trained():
    subgroups = {"subgroup_columns": ["sex", "bmi"], "bands": {"AGE": [65, 40]}}
    return fit(ROWS, ignore=["age"], **subgroups, **LOGISTIC)


def test_subgroups_of_several_columns_and_bands_have_intervals(trained):
    found = trained.report.by_subgroup
    assert list(found["age"]) == ["under 40", "40 to under 65", "65 and over", "(missing)"]
    assert found["age"]["under 40"].rows == sum((row["age"] or 99) < 40 for row in ROWS)
    assert [part.rows for part in found["bmi"].values()] == pytest.approx([400] * 4, abs=10)
    assert trained.report.subgroups == {sex: part.metrics for sex, part in found["sex"].items()}
    whole = trained.report.intervals.per_class["rare"]["sensitivity"]
    part = found["sex"]["M"].intervals.per_class["rare"]["sensitivity"]
    assert np.diff(part) > 1.3 * np.diff(whole)


def test_an_evaluation_uses_the_same_bands_or_those_given(trained):
    def evaluated(**options):
        file = as_file(as_csv(ROWS[:500]))
        return assess(trained.model, "f1", file, TableOptions(**options), Limits()).evaluation

    found = evaluated().by_subgroup
    assert list(found["age"]) == list(trained.report.by_subgroup["age"])
    assert next(iter(found["bmi"])) == next(iter(trained.report.by_subgroup["bmi"]))
    given = evaluated(bands={"noise": [0]}).by_subgroup
    assert {name: list(parts) for name, parts in given.items()} == {
        "noise": ["under 0", "0 and over"]
    }
    with refused("wrong_column_type", "'sex'"):
        evaluated(bands={"sex": [1]})


def test_the_cohort_describes_each_class_and_never_a_small_one():
    rows = [row | {"y": "odd"} if n < 4 else row for n, row in enumerate(ROWS)]
    report = fit([*rows, ROWS[0] | {"y": None}], ignore=["noise"], **LOGISTIC).report
    cohort, cases = report.cohort, [row for row in rows if row["y"] == "rare"]
    assert (cohort.rows, cohort.unlabelled, list(cohort.left_out)) == (1601, 1, ["noise"])
    ages = [row["age"] for row in cases if row["age"]]
    assert list(cohort.features["age"]) == ["common", "rare"]
    assert cohort.features["age"]["rare"].missing == len(cases) - len(ages)
    assert cohort.features["age"]["rare"].quartiles == tuple(np.quantile(ages, [0.25, 0.5, 0.75]))
    assert cohort.features["sex"]["rare"].values["M"] == sum(row["sex"] == "M" for row in cases)
    assert "'odd'" in report.headline
    assert "'rare'" in report.headline


# At 2%, each common row stands for 49 cases, so it takes this many to pin a PPV down.
SAMPLED = blobs(12_000, 12_000, 1.5)


@pytest.fixture(scope="module")
def half_and_half():
    return fit(SAMPLED, positive_class="rare", **LOGISTIC)


SITE = blobs(19_600, 400, 1.5, seed=1)
IS_CASE = np.array([row["y"] == "rare" for row in SITE])


@pytest.mark.parametrize(
    "goal",
    ["f1", MinPrecision(min_precision=0.6), MinRecall(min_recall=0.8), AlertRate(alert_rate=0.03)],
)
def test_a_version_for_a_prevalence_reports_what_that_site_then_finds(half_and_half, goal):
    changed = with_goal(half_and_half, goal, None, "rare", 0.02)
    flagged = np.array([answer["label"] == "rare" for answer in changed.model.predict(SITE)])
    promised = changed.report.metrics.per_class["rare"]
    assert chance_of(changed.model, SITE, "rare").mean() == pytest.approx(0.02, abs=0.002)
    assert promised.support == 480
    assert promised.ppv == pytest.approx(IS_CASE[flagged].mean(), abs=0.08)
    assert promised.sensitivity == pytest.approx(flagged[IS_CASE].mean(), abs=0.05)
    assert changed.report.decision.met is not False
    # It still rests on 12,000 real cases.
    assert np.diff(changed.report.intervals.per_class["rare"]["sensitivity"]) < 0.05
    assert changed.report.calibration["rare"].intercept == pytest.approx(0, abs=0.15)


def test_a_prevalence_reaches_gaps_can_be_trained_with_and_can_be_undone(half_and_half):
    changed = with_goal(half_and_half, "f1", None, "rare", {"rare": 0.02})
    empty = [dict.fromkeys(SITE[0])]
    assert chance_of(changed.model, empty, "rare") == pytest.approx(0.02, abs=0.005)
    direct = fit(SAMPLED, positive_class="rare", prevalence=0.02, **LOGISTIC)
    assert direct.model.predict(SITE[:50]) == changed.model.predict(SITE[:50])
    undone = with_goal(changed, "f1", None, "rare")
    assert undone.model.predict(SITE[:50]) == half_and_half.model.predict(SITE[:50])
    with refused("invalid_option", "prevalence"):
        with_goal(half_and_half, "f1", None, None, {"rare": 0.5, "common": 0.6})
