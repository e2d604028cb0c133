"""Each export from a library scores as that library does."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier, RUSBoostClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from rarecast_models.learners.lightgbm_trees import lightgbm_forest
from rarecast_models.learners.logistic import dense_scorer, fit_logistic
from rarecast_models.learners.network import Network
from rarecast_models.learners.piecewise import piecewise_embedding
from rarecast_models.learners.sklearn_trees import TreeInputs
from rarecast_models.learners.symmetric_boosting import Growth, SymmetricBoosting
from rarecast_models.sample import Sample
from rarecast_models.scoring.leaf_masks import masks_fit
from rarecast_models.scoring.links import softmax
from rarecast_models.scoring.tree_walk import TreeWalk
from tests.made_tables import mixed_sample

pytestmark = pytest.mark.parametrize("classes", [2, 4])


def new_rows(classes):
    matrix = mixed_sample(1500, classes, seed=1).matrix
    matrix[::50, 2] = 77
    matrix[1::50, 0] = 1e30
    return matrix


def assert_scores(scorer, matrix, expected, tolerance=1e-12):
    together = scorer.predict(matrix)
    assert_allclose(together, expected, atol=tolerance, rtol=0)
    for size in (1, 7):
        parts = [scorer.predict(matrix[at : at + size]) for at in range(0, 70, size)]
        assert_array_equal(np.vstack(parts), together[:70])


def boosted(sample, leaves, rounds=70):
    settings = {
        "num_leaves": leaves,
        "min_data_in_leaf": 2,
        "min_data_per_group": 2,
        "verbosity": -1,
    }
    classes = len(sample.classes)
    settings |= (
        {"objective": "binary"}
        if classes == 2
        else {"objective": "multiclass", "num_class": classes}
    )
    rows = lightgbm.Dataset(sample.matrix, sample.labels, categorical_feature=[2, 3])
    return lightgbm.train(settings | {"num_threads": 1}, rows, rounds)


def both_columns(predicted):
    return np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted


@pytest.mark.parametrize(("leaves", "by_masks"), [(2, True), (32, True), (64, True), (90, False)])
def test_lightgbm(classes, leaves, by_masks):
    booster, matrix = boosted(mixed_sample(1500, classes), leaves), new_rows(classes)
    forest = lightgbm_forest(booster, classes, np.zeros(4))
    assert masks_fit(forest.nodes, forest.roots) == by_masks
    # A value exactly on a threshold is where an export goes wrong.
    on_first = (forest.nodes.feature == 0) & (forest.nodes.left >= 0)
    edges = forest.nodes.threshold[on_first][:300]
    matrix[-len(edges) :, 0] = edges
    assert_scores(forest, matrix, both_columns(booster.predict(matrix)))


def test_both_forest_kernels_agree(classes):
    forest = lightgbm_forest(boosted(mixed_sample(classes=classes), 16), classes, np.zeros(4))
    matrix, walked = new_rows(classes), np.zeros((1500, classes))
    TreeWalk(forest.nodes, forest.roots, forest.first_class).add_scores(matrix, walked)
    assert_allclose(forest.sums(matrix), walked, atol=1e-12)


def test_a_gap_that_training_never_had_scores_as_the_typical_value(classes):
    booster = boosted(mixed_sample(classes=classes, gaps=False), 8)
    typical, matrix = np.array([0.3, 2.5, 0, 0]), new_rows(classes)
    filled = matrix.copy()
    filled[:, :2] = np.where(np.isnan(matrix[:, :2]), typical[:2], matrix[:, :2])
    forest = lightgbm_forest(booster, classes, typical)
    assert_scores(forest, matrix, both_columns(booster.predict(filled)))


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(12, random_state=0),
        RandomForestClassifier(12, max_depth=4, random_state=0),
        ExtraTreesClassifier(12, random_state=0),
        BalancedRandomForestClassifier(12, random_state=0),
    ],
    ids=repr,
)
def test_scikit_learn_trees(classes, estimator):
    sample, matrix = mixed_sample(classes=classes), new_rows(classes)
    inputs = TreeInputs.fit(sample)
    estimator.fit(inputs.apply(sample.matrix), sample.labels)
    trees = getattr(estimator, "estimators_", [estimator])
    # The library rounds to float32 first, so values within that rounding of a threshold matter.
    edges = np.concatenate([t.tree_.threshold[t.tree_.feature == 0] for t in trees])
    edges = edges[np.isfinite(edges)][:100]
    near = np.concatenate([edges * (1 + shift) for shift in (-6e-8, -2e-8, 0, 2e-8, 6e-8)])
    matrix[-len(near) :, 0] = near
    assert_scores(
        inputs.forest(trees, classes), matrix, estimator.predict_proba(inputs.apply(matrix))
    )


@pytest.mark.parametrize("booster", [AdaBoostClassifier, RUSBoostClassifier])
def test_adaboost(classes, booster):
    sample, matrix = mixed_sample(classes=classes), new_rows(classes)
    inputs = TreeInputs.fit(sample, fill_gaps=True)
    model = booster(DecisionTreeClassifier(max_depth=3), n_estimators=15, random_state=0)
    model.fit(inputs.apply(sample.matrix), sample.labels)
    assert_scores(
        inputs.adaboost(model, classes), matrix, model.predict_proba(inputs.apply(matrix))
    )


def test_logistic_regression(classes):
    sample, matrix = mixed_sample(classes=classes), new_rows(classes)
    scorer = fit_logistic(sample)
    solver = "newton-cholesky" if classes == 2 else "lbfgs"
    model = LogisticRegression(solver=solver, max_iter=500)
    model.fit(scorer.embedding.apply(sample.matrix), sample.labels)
    assert_scores(scorer, matrix, model.predict_proba(scorer.embedding.apply(matrix)), 1e-9)


def test_the_network_learns_and_its_scorer_matches_it(classes):
    sample, test = mixed_sample(2000, classes), mixed_sample(1000, classes, seed=1)
    embedding = piecewise_embedding(sample, 4)
    points = embedding.apply(sample.matrix).astype(np.float32)
    network = Network(points, sample.labels, (32, 16), seed=0)
    for _ in range(15):
        network.learn_epoch()
    expected = softmax(
        network.logits(embedding.apply(test.matrix).astype(np.float32)).astype(float)
    )
    assert_scores(dense_scorer(embedding, *network.layers()), test.matrix, expected, 1e-5)
    assert_beats_the_class_shares(expected, test)


def test_symmetric_trees_learn_and_their_scorer_matches_them(classes):
    sample, test = mixed_sample(2000, classes), mixed_sample(1500, classes, seed=1)
    # One number has gaps only in the test rows.
    sample.matrix[:, 1] = np.nan_to_num(sample.matrix[:, 1], nan=1.0)
    booster = SymmetricBoosting(
        sample, np.ones(2000), replace(test, matrix=new_rows(classes)), Growth(), 0
    )
    booster.boost(80)
    assert_scores(booster.forest(80), new_rows(classes), booster.test_probabilities())
    assert_beats_the_class_shares(booster.test_probabilities(), test)


def assert_beats_the_class_shares(probabilities, test: Sample):
    shares = test.counts / len(test)
    loss = -np.log(probabilities[np.arange(len(test)), test.labels]).mean()
    assert loss < 0.75 * -(shares @ np.log(shares))
