"""Faults that users of other tools have met. Every method in the catalogue is held to each."""

import io
import json

import joblib
import numpy as np
import pytest

from rarecast import synthetic
from rarecast_models import artifact
from rarecast_models.catalogue.listing import METHODS, PUBLISHED
from rarecast_models.model import Model
from tests.made_tables import blobs, chance_of, codes, fit, rows_of

PLAIN_TYPES = {dict, list, tuple, str, int, float, bool, type(None), np.ndarray}
ESTIMATORS = ("logistic", "forest", "tree", "knn")
# Smaller ensembles, to keep the suite quick.
SMALL = {
    "balanced_forest": {"n_estimators": 15},
    "easy_ensemble": {"n_estimators": 3, "rounds": 8},
    "rusboost": {"rounds": 15},
}
CASES = [pytest.param((name, SMALL.get(name, {})), id=name) for name in METHODS] + [
    pytest.param(
        (name, {"estimator": e} | ({"n_estimators": 15} if e == "forest" else {})), id=f"{name}-{e}"
    )
    for name in ("class_weight", "smote")
    for e in ESTIMATORS
]
CASES.append(pytest.param(("c45_sampling", {"estimator": "lightgbm"}), id="c45_sampling-lightgbm"))


def trainer(method, parameters):
    return lambda rows, **options: fit(
        rows, method, parameters=parameters, **{"folds": 3} | options
    )


def slow_unless_own(case):
    """The library's samplers share one path here, so `make test` takes only SMOTE of them."""
    is_own = case.id in ("auto", "smote", *PUBLISHED)
    return case if is_own else pytest.param(*case.values, id=case.id, marks=pytest.mark.slow)


@pytest.fixture(params=list(map(slow_unless_own, CASES)))
def train(request):
    return trainer(*request.param)


@pytest.fixture(params=CASES)
def train_each(request):
    return trainer(*request.param)


@pytest.mark.parametrize("rare", [1, 2, 5, 7])
def test_a_tiny_class_trains_and_is_kept(train, rare):
    report = train(blobs(50, rare), folds=5).report
    assert report.classes == ["common", "rare"]
    assert report.metrics.per_class["rare"].support == (rare if rare > 1 else 0)
    assert ("undefined_metric" in codes(report)) or rare > 1
    json.dumps(report.model_dump(), allow_nan=False, default=str)


def test_thirty_separable_rows_are_separated(train):
    rows = blobs(22, 8, distance=12)
    trained = train(rows)
    assert [answer["label"] for answer in trained.model.predict(rows)] == [row["y"] for row in rows]
    assert trained.report.metrics.average_precision > 0.9


def test_a_table_of_categories_with_a_gap(train):
    rng = np.random.default_rng(0)
    colour = rng.choice(["red", "green", "blue"], 300, p=[0.12, 0.44, 0.44])
    rows = rows_of(colour=colour, code=rng.choice(["07", "11", "25"], 300), y=(colour == "red") * 3)
    rows[0]["code"] = None
    model = train(rows, keep=["colour"]).model
    new = [{"colour": name, "code": "11"} for name in ("green", "red")]
    assert [answer["label"] for answer in model.predict(new)] == ["0", "3"]
    assert model.predict(new[1:]) == model.predict(new)[1:]


def test_noise_reports_chance(train_each):
    report = train_each(blobs(1960, 40, distance=0)).report
    assert 0.35 < report.metrics.per_class["rare"].roc_auc < 0.65
    assert report.metrics.average_precision < 0.08


def test_repeat_visits_report_chance_when_grouped(train):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(100), 5)
    features = rng.normal(size=(4, 100))[:, patient] + rng.normal(0, 0.01, (4, 500))
    labels = rng.permutation(np.arange(100) < 30)[patient] * 1
    rows = rows_of(patient=patient, **dict(zip("abcd", features.round(4), strict=True)), y=labels)
    report = train(rows, group_column="patient").report
    assert 0.3 < report.metrics.per_class["1"].roc_auc < 0.7
    assert report.validation.scheme == "grouped"


def test_probabilities_match_a_prevalence_of_one_percent(train):
    model = train(blobs(4950, 50, distance=1), folds=5).model
    assert chance_of(model, blobs(4950, 50, distance=1, seed=1), "rare").mean() == pytest.approx(
        0.01, rel=0.25
    )


def test_three_classes_with_gaps_repeat_exactly_and_survive_saving(train):
    rows = [
        {"y" if k == "diagnosis" else k: v for k, v in row.items()}
        for row in synthetic.thyroid(2000)
    ]
    first, second = train(rows, threads=1), train(rows, threads=2)
    content = artifact.dumps(first.model)
    assert content == artifact.dumps(second.model)
    assert first.report.metrics == second.report.metrics
    assert first.report.metrics.average_precision > 0.45
    assert min(of_class.roc_auc for of_class in first.report.metrics.per_class.values()) > 0.8
    expected = first.model.predict(rows[:40])
    loaded = artifact.loads(content, Model)
    assert [loaded.predict([row])[0] for row in rows[:40]] == expected
    assert plain_types(joblib.load(io.BytesIO(content))) <= PLAIN_TYPES
    published = first.report.method in [method.name for method in PUBLISHED]
    assert first.report.decision.goal == ("native" if published else "f1")


def plain_types(value):
    inner = value if isinstance(value, list | tuple) else []
    if isinstance(value, dict):
        inner = [*value, *value.values()]
    assert not (isinstance(value, np.ndarray) and value.dtype.hasobject)
    return {type(value)}.union(*map(plain_types, inner))


def test_only_neighbour_models_hold_rows_and_they_say_so(train_each):
    trained = train_each(blobs(300, 30))
    is_neighbours = (
        trained.report.method in ("ksid", "ded_knn")
        or trained.report.parameters.get("estimator") == "knn"
    )
    assert trained.report.holds_training_rows == is_neighbours
    assert (b"neighbours" in artifact.dumps(trained.model)) == is_neighbours


def test_the_planted_cause_is_the_first_reason_and_reasons_add_up(train):
    rng = np.random.default_rng(0)
    cause, b, c = rng.normal(size=(3, 700)).round(3)
    rows = rows_of(b=b, cause=cause, c=c, kind=rng.choice(["x", "z"], 700), y=(cause > 1.3) * 1)
    trained = train(rows)
    assert trained.report.importance[0].feature == "cause"
    for answer in trained.model.predict([row for row in rows if row["cause"] > 1.9], reasons=4):
        assert answer["reasons"][0]["feature"] == "cause"
        chances = answer["probabilities"]
        log_odds = np.log(chances["1"] / chances["0"]) * (1 if answer["label"] == "1" else -1)
        total = answer["typical_log_odds"] + sum(r["contribution"] for r in answer["reasons"])
        assert total == pytest.approx(log_odds, abs=1e-6)


@pytest.mark.parametrize("seen", [0, 0.2], ids=["new gaps", "gaps as in training"])
def test_a_gap_is_not_read_as_a_normal_value(train, seen):
    def tests(rows, seed):
        rng = np.random.default_rng(seed)
        sick = rng.random(rows) < 0.15
        level = (rng.normal(size=rows) + 6 * sick).round(3)
        return rows_of(level=level, age=rng.normal(size=rows).round(3), y=sick * 1)

    rows = [row | {"level": None} if n < 800 * seen else row for n, row in enumerate(tests(800, 0))]
    model = train(rows).model
    blank, normal = ([row | {"level": level} for row in tests(300, 1)] for level in (None, 0))
    # Gaps as in training are the method's own to score, and a coarse one may be too wary of them.
    assert 0.07 < chance_of(model, blank, "1").mean() < (0.5 if seen else 0.2)
    assert chance_of(model, normal, "1").mean() < 0.05
