import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import paper_ksid
from rarecast_models.catalogue.ksid import KSIDParameters
from rarecast_models.methods.ksid.build import build
from rarecast_models.methods.ksid.estimator import (
    KSIDClassifier,
    balanced_counts,
    fit_ksid,
    rare_f1,
)
from rarecast_models.scoring.cascade import passes
from tests.methods.neighbour_samples import blobs, make_sample, run_for, with_gaps_and_categories
from tests.shared_data import needs_shared

pytestmark = pytest.mark.filterwarnings("error")


def built(sample, seed=0, **parameters):
    return build(sample, KSIDParameters(**parameters), run_for(sample, seed))


def codes(fit):
    return {warning.code for warning in fit.warnings}


def test_balanced_counts():
    counts = np.array([100, 4, 0, 30])
    assert balanced_counts(counts, None).tolist() == [100, 100, 0, 100]
    assert balanced_counts(counts, 5).tolist() == [100, 24, 0, 100]
    assert balanced_counts(counts, 0).tolist() == [100, 4, 0, 30]


def test_f1_counts_the_rows_that_the_gate_stopped():
    # Class 1: 2 right of 3 called and 5 in all, so 4 / 8. Class 2: 1 of 1 and 2, so 2 / 3.
    truth, answers = np.array([0, 0, 1, 1, 1, 2]), np.array([0, 1, 1, 1, -1, 2])
    assert rare_f1(truth, answers, np.array([50, 5, 2])) == pytest.approx((1 / 2 + 2 / 3) / 2)


@pytest.mark.parametrize("counts", [(900, 60), (60, 900), (800, 60, 40)])
def test_is_a_gate_then_knn_on_the_balanced_rows_that_passed(counts):
    sample, queries = blobs(counts), blobs(counts, seed=1).matrix
    fitted = fit_ksid(sample, KSIDParameters(n_neighbors=1), 0)
    gate, second = fitted.scorer.gate, fitted.scorer.second
    passed = sample.take(passes(gate.predict(sample.matrix)))

    assert fitted.gate.grown_counts.tolist() == [max(counts)] * 2
    np.testing.assert_array_equal(second.points[: len(passed)], gate.embedding.apply(passed.matrix))
    assert np.bincount(second.labels).tolist() == [passed.counts.max()] * len(counts)
    knn = KNeighborsClassifier(1).fit(second.points, second.labels)
    votes = knn.predict(gate.embedding.apply(queries))
    expected = np.where(passes(gate.predict(queries)), votes, np.argmax(counts))
    np.testing.assert_array_equal(fitted.scorer.predict(queries).argmax(axis=1), expected)


def test_the_second_stage_wins_back_precision():
    def band(seed):
        X = np.random.default_rng(seed).uniform(0, 10, (2000, 1))
        return X, ((X[:, 0] > 7) & (X[:, 0] < 8)).astype(int)

    model, (X, y) = KSIDClassifier(random_state=0).fit(*band(0)), band(1)
    assert precision_score(y, passes(model.scorer_.gate.predict(X))) < 0.4
    assert f1_score(y, model.predict(X)) > 0.95
    assert len(np.unique(model.predict_proba(X)[:, 1])) == len(X)


def test_the_commonest_class_grows_when_it_is_the_smaller_after_the_gate():
    details = built(blobs((400, 200), gap=3)).details["knn"]
    assert details["counts_before"]["a"] < details["counts_before"]["b"]
    assert details["counts_after"] == dict.fromkeys("ab", details["counts_before"]["b"])


def test_details_and_progress():
    sample, shares = blobs((900, 60)), []
    fit = build(sample, KSIDParameters(), run_for(sample, progress=shares.append))
    details = json.loads(json.dumps(fit.details, allow_nan=False))
    f1, losses = details["knn"]["f1_by_n_neighbors"], details["gate"]["log_loss_by_C"]

    assert details["pass_rate"] == passes(fit.scorer.gate.predict(sample.matrix)).mean()
    assert details["pass_rate_by_class"]["b"] > 0.7 > 0.3 > details["pass_rate_by_class"]["a"]
    assert details["n_neighbors"] == fit.scorer.second.k == int(max(f1, key=f1.get))
    assert details["C"] == float(min(losses, key=losses.get))
    assert fit.warnings == []
    assert shares == sorted(shares)
    assert len(set(shares)) > 5
    assert shares[-1] == 1


def test_choosing_k_does_not_see_synthetic_copies_of_the_test_rows():
    # With SMOTE before the folds, k = 1 would seem to find most of these random labels.
    rng = np.random.default_rng(0)
    sample = make_sample(rng.normal(size=(1500, 8)), (rng.random(1500) < 0.05).astype(int))
    details = built(sample).details
    assert max(details["knn"]["f1_by_n_neighbors"].values()) < 0.2
    assert details["C"] <= 0.01


def test_choosing_k_keeps_groups_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 5)
    sample = make_sample(rng.normal(size=(200, 3))[groups], (groups % 5 == 0).astype(int))
    leaky = built(sample).details["knn"]["f1_by_n_neighbors"]["1"]
    honest = built(replace(sample, groups=groups)).details["knn"]["f1_by_n_neighbors"]["1"]
    assert honest < 0.45 < 0.6 < leaky


def test_fixed_settings_are_used_as_given():
    details = built(blobs((900, 60)), n_neighbors=4, C=0.5, multiplier=5).details
    assert (details["n_neighbors"], details["C"]) == (4, 0.5)
    assert details["gate"]["counts_after"] == {"a": 900, "b": 360}
    assert details["gate"]["log_loss_by_C"] == details["knn"]["f1_by_n_neighbors"] == {}


def test_separable_rows_leave_the_gate_to_answer():
    sample = blobs((24, 6), gap=30)
    fit = built(sample)
    assert codes(fit) == {"gate_only"}
    assert not fit.scorer.holds_rows
    np.testing.assert_array_equal(fit.scorer.predict(sample.matrix).argmax(axis=1), sample.labels)


def test_a_gate_that_passes_nothing_calls_every_row_common():
    sample = make_sample(np.ones(40), [0] * 30 + [1] * 10)
    fit = built(sample, multiplier=0)
    assert fit.details["pass_rate"] == 0
    assert "gate_only" in codes(fit)
    assert not fit.scorer.predict(sample.matrix).argmax(axis=1).any()


@pytest.mark.parametrize("counts", [(50, 5), (50, 2), (50, 1), (50, 8, 1), (2, 1)])
def test_tiny_classes_train_and_say_so(counts):
    sample = blobs(counts, gap=1.5)
    fit = built(sample)
    np.testing.assert_allclose(fit.scorer.predict(sample.matrix).sum(axis=1), 1)
    assert "fewer_neighbours" in codes(fit)
    assert ("not_tuned" in codes(fit)) == (sum(counts[1:]) == 1)


def test_warns_of_a_class_that_the_gate_stops_and_of_too_few_voters():
    sample = make_sample([*range(20), *range(15, 25), -5], [0] * 20 + [1] * 10 + [2])
    fit = built(sample, n_neighbors=500)
    assert "class_stopped" in codes(fit)
    assert any("not 500" in warning.message for warning in fit.warnings)


def test_memory_cap_is_reported(monkeypatch):
    monkeypatch.setattr("rarecast_models.learners.resampling.MAX_ADDED_CELLS", 0)
    fit = built(blobs((900, 20, 20, 20), gap=1))
    assert "sampling_capped" in codes(fit)
    before, after = (
        sum(fit.details["knn"][key].values()) for key in ("counts_before", "counts_after")
    )
    assert after <= 2 * before


def test_gaps_and_categories():
    train, test = with_gaps_and_categories(), with_gaps_and_categories(seed=1)
    model = KSIDClassifier(categorical_features=[0], random_state=0).fit(train.matrix, train.labels)
    np.testing.assert_array_equal(model.predict(test.matrix), test.labels)
    assert np.isfinite(model.predict_proba([[9, np.nan, 1], [np.nan, 0, 0]])).all()


def test_the_seed_decides_the_model():
    sample = blobs((300, 30))
    first, again, other = (built(sample, seed).scorer.predict(sample.matrix) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_grid_search_over_a_pipeline():
    sample = blobs((200, 40), gap=3)
    pipeline = make_pipeline(StandardScaler(), KSIDClassifier(C=1, random_state=0))
    grid = {"ksidclassifier__n_neighbors": np.array([1, 3])}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
    assert search.fit(sample.matrix, np.array(["legit", "fraud"])[sample.labels]).best_score_ > 0.85


@pytest.mark.parametrize("bad", [{"n_neighbors": 0}, {"C": 0}, {"cv": 1}, {"multiplier": -1}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        KSIDClassifier(**bad).fit([[0], [1]], [0, 1])


@needs_shared
def test_finds_card_fraud():
    (train, test, labels, truth), categorical = paper_ksid.split("creditcard")
    models = paper_ksid.models(categorical)
    ours, logistic = (
        models[name].fit(train, labels).predict(test) for name in ("KSID", "Logistic")
    )
    assert f1_score(truth, ours) >= paper_ksid.MIN_F1
    assert recall_score(truth, ours) > recall_score(truth, logistic)
