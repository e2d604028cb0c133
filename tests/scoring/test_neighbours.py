from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from rarecast_models.sample import Sample
from rarecast_models.scoring import neighbours
from rarecast_models.scoring.embedding import fit_embedding
from rarecast_models.scoring.neighbours import Neighbours


def scorer(points, labels, k, n_classes=2, **options):
    points = np.array(points, dtype=float).reshape(len(labels), -1)
    axes = points.shape[1]
    fitted = fit_embedding(Sample(points, np.array(labels), (), np.zeros(axes, bool)))
    same = replace(fitted, centre=np.zeros(axes), scale=np.ones(axes))
    return Neighbours(same, points, np.array(labels), n_classes, k, **options)


def at(model, position):
    return model.predict(np.array([[position]], dtype=float))[0]


@pytest.mark.parametrize("k", [1, 4, 15])
def test_equals_scikit_learn(k):
    rng = np.random.default_rng(0)
    points, labels, queries = (
        rng.normal(size=(500, 5)),
        rng.integers(0, 3, 500),
        rng.random((99, 5)),
    )
    expected = KNeighborsClassifier(k).fit(points, labels).predict_proba(queries)
    np.testing.assert_allclose(scorer(points, labels, k, 3).predict(queries), expected)


def test_only_rows_within_reach_vote():
    model = scorer([1, 2, 3, 50], [0, 0, 1, 1], 3, reach=np.array([0.5, 0.5, 3, 99]))
    # From 0 the distances are 1, 2 and 3. The row at 50 would reach, but is not among the three.
    assert at(model, 0).tolist() == [0, 1]
    assert at(model, 1).tolist() == [0.5, 0.5]


def test_all_vote_when_none_is_within_reach():
    model = scorer([1, 2, 3], [0, 0, 1], 3, reach=np.full(3, 0.5))
    assert at(model, -9) == pytest.approx([2 / 3, 1 / 3])


def test_closeness_worked_example():
    # Mean distances to each class's two nearest are 2 and 6, so closeness is shared 9 to 1.
    model = scorer([1, 3, 40, -5, -7], [0, 0, 0, 1, 1], 2, smooth=True)
    assert at(model, 0) == pytest.approx([(2 + 0.81) / 2.9, 0.09 / 2.9])


def test_closeness_settles_a_tie_and_ranks_equal_votes():
    model = scorer([0, 10], [0, 1], 2, smooth=True)
    assert at(model, 4).argmax() == 0
    assert at(model, 6).argmax() == 1
    rare = replace(model, k=1).predict(np.linspace(0, 10, 30)[:, None])[:, 1]
    assert (np.diff(rare) > 0).all()


def test_closeness_copes_with_zero_distances_and_an_absent_class():
    model = scorer([5, 5], [2, 0], 1, n_classes=3, smooth=True)
    assert at(model, 5) == pytest.approx([0.45 / 1.9, 0, 1.45 / 1.9])


@pytest.mark.parametrize("k", [1, 2, 7])
def test_closeness_never_overturns_a_majority(k):
    rng = np.random.default_rng(0)
    # Whole numbers give many equal distances, where the lower row number must win across classes.
    points, queries = rng.integers(0, 6, (300, 3)), rng.integers(0, 6, (400, 3)).astype(float)
    plain = scorer(points, [3, *rng.integers(0, 3, 299)], k, 4)
    votes, smooth = plain.predict(queries), replace(plain, smooth=True).predict(queries)
    np.testing.assert_array_equal(np.floor(smooth * (k + 0.9) + 1e-9), np.round(votes * k))
    np.testing.assert_allclose(smooth.sum(axis=1), 1)


def test_a_row_scores_the_same_alone_in_batches_and_beside_other_ks(monkeypatch):
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(400, 4)), rng.normal(size=(150, 4))
    model = scorer(points, rng.integers(0, 3, 400), 5, 3, reach=rng.random(400), smooth=True)
    together = model.predict(queries)
    np.testing.assert_array_equal([model.predict(row[None])[0] for row in queries], together)
    np.testing.assert_array_equal(model.predict_each(queries, [9, 5])[1], together)
    monkeypatch.setattr(neighbours, "CANDIDATES_AT_ONCE", 100)
    np.testing.assert_array_equal(model.predict(queries), together)
    assert model.predict(queries[:0]).shape == (0, 3)
