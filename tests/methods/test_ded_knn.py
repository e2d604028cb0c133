import json

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from benchmarks.paper_ded_knn import MIN_GAINS
from benchmarks.paper_runs import load_arrays, prepare
from rarecast_models.catalogue.ded_knn import DedKNNParameters
from rarecast_models.methods.ded_knn.build import build
from rarecast_models.methods.ded_knn.estimator import DedKNNClassifier, densities
from rarecast_models.methods.ded_knn.feature_weights import entropy_weights, information_weights
from rarecast_models.methods.ded_knn.noise import find_noise
from tests.methods.neighbour_samples import blobs, make_sample, run_for, with_gaps_and_categories
from tests.shared_data import needs_shared

pytestmark = pytest.mark.filterwarnings("error")


def built(sample, **parameters):
    return build(sample, DedKNNParameters(**parameters), run_for(sample))


def column(*values):
    return np.array(values, dtype=float)[:, None]


def test_noise_worked_example():
    # 1 and 2 have three rows within 1, so are core; 0 and 3 border them; 7 and 8 have only two.
    noise, _ = find_noise(column(0, 1, 2, 3, 7, 8), 3, 1.0, 0.99)
    assert noise.tolist() == [False] * 4 + [True] * 2


def test_the_default_radius_is_a_quantile_of_the_min_samples_distance():
    # The distances to the nearest other row are 1, 1, 2, 4 and 13.
    noise, eps = find_noise(column(0, 1, 3, 7, 20), 2, None, 0.75)
    assert eps == 4
    assert noise.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(("min_samples", "eps"), [(2, 1.1), (5, 1.5), (12, 2.1)])
def test_noise_equals_dbscan(min_samples, eps):
    points = np.round(4 * np.random.default_rng(0).normal(size=(1500, 3)))
    expected = DBSCAN(eps, min_samples=min_samples).fit_predict(points) < 0
    assert 0 < expected.sum() < len(points)
    np.testing.assert_array_equal(find_noise(points, min_samples, eps, 0.99)[0], expected)


def test_entropy_weights_worked_example():
    # Entropies over ln 4: one row holds all, 0; two share it, 1/2; shares of 1/4, 1/4, 1/2, 3/4.
    points = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0.5, 0.5, 1], [0, 0, 0, 0]]).T
    assert entropy_weights(points) == pytest.approx(np.array([1, 1 / 2, 1 / 4, 0]) / 1.75)
    assert entropy_weights(np.zeros((4, 2))).tolist() == [0.5, 0.5]


def test_information_weights_worked_example():
    # The flags tell ln 2, nothing, and 1.5 ln 2 - 0.75 ln 3 about the class.
    points = np.array([[0, 0, 1, 1], [0, 1, 0, 1], [0, 0, 0, 1]], dtype=float).T
    told = np.array([np.log(2), 0, 1.5 * np.log(2) - 0.75 * np.log(3)])
    found = information_weights(points, np.array([0, 0, 1, 1]), 0)
    assert found == pytest.approx(told / told.sum())


def test_information_weights_find_the_number_that_matters():
    weights = built(blobs((600, 100), gap=3), weighting="mutual_information").details[
        "feature_weights"
    ]
    assert weights["x0"] > 0.8


def test_densities_worked_example():
    assert densities(column(0, 1, 3, 3), 2).tolist() == [2, 1.5, 1, 1]


@pytest.mark.parametrize(
    ("reachability", "answers"), [("none", [0, 0]), ("distance", [1, 0]), ("density", [1, 1])]
)
def test_dynamic_k_worked_example(reachability, answers):
    # With m = 1 the densities are 1, 1, 2, 3 and 7, 13: thresholds of 1.75 and 10, before scaling.
    # From 10, and from 8, the three nearest rows are 7, 14 and 4. Only 14 is within its threshold
    # of 10; from 8 so is 7, which is closer; and only 14 is denser than its class's mean.
    X, y = column(1, 2, 4, 7, 14, 27), [0, 0, 0, 0, 1, 1]
    model = DedKNNClassifier(density_neighbors=1, reachability=reachability).fit(X, y)
    assert model.predict(column(10, 8)).tolist() == answers
    if reachability != "none":
        assert model.thresholds_ * 26 == pytest.approx([1.75, 10])


def test_with_every_step_off_it_is_knn():
    train, test = blobs((300, 60)), blobs((300, 60), seed=1)
    ours = DedKNNClassifier(5, denoise=False, weighting="none", reachability="none")
    plain = make_pipeline(MinMaxScaler(), KNeighborsClassifier(5))
    answers = (
        model.fit(train.matrix, train.labels).predict(test.matrix) for model in (ours, plain)
    )
    np.testing.assert_array_equal(*answers)


def test_a_wild_row_goes_and_a_scattered_rare_class_stays():
    common, rare = np.linspace(0, 1, 300), np.linspace(10, 90, 8)
    model = DedKNNClassifier().fit(column(*common, 1e6, *rare), [0] * 301 + [1] * 8)
    assert np.flatnonzero(model.noise_mask_).tolist() == [300]
    assert (model.scorer_.points.min(), model.scorer_.points.max()) == pytest.approx((0, 1))


def test_details_and_progress():
    sample, shares = blobs((900, 60)), []
    fit = build(sample, DedKNNParameters(eps_quantile=0.9), run_for(sample, progress=shares.append))
    details = json.loads(json.dumps(fit.details, allow_nan=False))
    removed, kept = details["rows_removed"], details["rows_kept"]

    assert 0 < removed["a"] <= 90
    assert {name: removed[name] + kept[name] for name in "ab"} == {"a": 900, "b": 60}
    assert sum(kept.values()) == len(fit.scorer.points)
    assert details["eps"]["a"] < details["eps"]["b"]
    assert sum(details["feature_weights"].values()) == pytest.approx(1)
    assert fit.warnings == []
    assert shares == sorted(shares)
    assert len(set(shares)) > 3
    assert shares[-1] == 1


@pytest.mark.parametrize("weighting", ["entropy", "mutual_information"])
@pytest.mark.parametrize("counts", [(50, 4), (50, 8, 1), (2, 1), (1, 1)])
def test_tiny_classes_are_kept_whole(counts, weighting):
    sample = blobs(counts)
    fit = built(sample, weighting=weighting)
    name = sample.classes[-1]
    assert (fit.details["rows_removed"][name], fit.details["eps"][name]) == (0, None)
    codes = {warning.code for warning in fit.warnings}
    assert codes == {"class_not_denoised"} | ({"fewer_neighbours"} if len(sample) < 4 else set())
    np.testing.assert_allclose(fit.scorer.predict(sample.matrix).sum(axis=1), 1)


def test_a_radius_that_would_remove_a_class_spares_it():
    fit = built(blobs((900, 10)), eps=0.08)
    assert fit.details["rows_removed"]["a"] > 0 == fit.details["rows_removed"]["b"]
    assert [warning.code for warning in fit.warnings] == ["class_not_denoised"]
    assert "eps 0.08" in fit.warnings[0].message


def test_identical_rows():
    sample = make_sample(np.ones(40), [0] * 30 + [1] * 10)
    fit = built(sample)
    assert fit.details["rows_removed"] == {"a": 0, "b": 0}
    assert not fit.scorer.predict(sample.matrix).argmax(axis=1).any()


def test_gaps_and_categories():
    train, test = with_gaps_and_categories(), with_gaps_and_categories(seed=1)
    model = DedKNNClassifier(categorical_features=[0]).fit(train.matrix, train.labels)
    np.testing.assert_array_equal(model.predict(test.matrix), test.labels)
    assert model.feature_weights_[2] == 0
    assert np.isfinite(model.predict_proba([[9, np.nan, 1], [np.nan, 1e300, 0]])).all()


def test_the_same_seed_gives_the_same_model():
    sample = blobs((300, 30))
    first, again = (built(sample, weighting="mutual_information").scorer for _ in range(2))
    np.testing.assert_array_equal(first.predict(sample.matrix), again.predict(sample.matrix))


def test_grid_search_over_a_pipeline():
    sample = blobs((200, 40, 40), gap=4)
    grid = {"dedknnclassifier__n_neighbors": np.array([1, 5])}
    search = GridSearchCV(make_pipeline(DedKNNClassifier()), grid, cv=2, error_score="raise")
    assert search.fit(sample.matrix, sample.labels).best_score_ > 0.9


@pytest.mark.parametrize("bad", [{"n_neighbors": 0}, {"eps": 0}, {"weighting": "gini"}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        DedKNNClassifier(**bad).fit([[0], [1]], [0, 1])


@needs_shared
@pytest.mark.parametrize("name", MIN_GAINS)
def test_beats_plain_knn_on_thyroid_records(name):
    X, y, categorical = load_arrays(name)
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    plain = make_pipeline(prepare(categorical, MinMaxScaler()), KNeighborsClassifier(3))
    ours, theirs = (
        f1_score(y, cross_val_predict(model, X, y, cv=folds), average="macro")
        for model in (DedKNNClassifier(categorical_features=categorical), plain)
    )
    assert ours - theirs >= MIN_GAINS[name]
