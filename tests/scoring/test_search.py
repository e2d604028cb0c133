"""The search must agree with a plain scan to the last bit, on data chosen to trip its shortcuts."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rarecast_models.scoring.search import Index
from rarecast_models.scoring.search_layout import fit_frame


def scan(points, queries, k):
    squares = np.zeros((len(queries), len(points)))
    for axis in range(points.shape[1]):
        squares += (queries[:, axis, None] - points[:, axis]) ** 2
    indices = np.argsort(squares, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squares, indices, axis=1)), indices


def assert_same(found, expected):
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_array_equal(found[0], expected[0])


def correlated(rng, n):
    return rng.normal(size=(n, 2)) @ rng.normal(size=(2, 15)) + 0.01 * rng.normal(size=(n, 15))


SHAPES = {
    "one axis": lambda rng, n: rng.normal(size=(n, 1)),
    "many axes": lambda rng, n: rng.normal(size=(n, 31)),
    "correlated": correlated,
    "grid": lambda rng, n: rng.integers(0, 9, (n, 4)) / 10,
    "tied and rotated": lambda rng, n: np.repeat(rng.integers(0, 60, (n, 2)) / 10, 5, axis=1),
    "duplicates": lambda rng, n: rng.integers(0, 2, (n, 3)).astype(float),
    "one-hot": lambda rng, n: np.eye(8)[rng.integers(0, 8, (n, 5))].reshape(n, -1),
    "all equal": lambda rng, n: np.full((n, 2), 7.0),
    "signed zeros": lambda rng, n: rng.choice([0.0, -0.0, 1.0], (n, 7)),
    "finer than float32": lambda rng, n: rng.integers(0, 3, (n, 1)) * 1e7 + rng.random((n, 3)),
    "long tails": lambda rng, n: np.exp(20 * rng.normal(size=(n, 3))),
    "huge": lambda rng, n: 1e140 * rng.normal(size=(n, 3)),
    "squares underflow": lambda rng, n: 1e-162 * rng.normal(size=(n, 3)),
    "sorted": lambda rng, n: np.arange(2.0 * n).reshape(n, 2),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_equals_a_scan(shape):
    rows = SHAPES[shape](np.random.default_rng(0), 3100)
    points, queries = rows[:3000], rows[2900:]
    index, (distances, indices) = Index(points), scan(points, queries, 70)
    for k in (1, 6, 70):
        assert_same(index.query(queries, k), (distances[:, :k], indices[:, :k]))


def test_only_correlated_points_are_rotated():
    rng = np.random.default_rng(0)
    assert fit_frame(correlated(rng, 3000)).rotation.shape == (15, 15)
    assert fit_frame(SHAPES["tied and rotated"](rng, 3000)).rotation.shape == (10, 10)
    assert fit_frame(SHAPES["one-hot"](rng, 3000)).rotation.size == 0


def test_worked_example():
    points = np.array([[3.0, 4.0], [0.0, 1.0], [-3.0, 4.0], [6.0, 8.0], [0.0, 1.0]])
    distances, indices = Index(points).query(np.zeros((1, 2)), 5)
    assert distances.tolist() == [[1, 1, 5, 5, 10]]
    assert indices.tolist() == [[1, 4, 0, 2, 3]]


@pytest.mark.parametrize("count", [1, 2, 31, 32, 33, 1024, 1025])
def test_every_point_can_be_asked_for(count):
    rng = np.random.default_rng(count)
    points, queries = rng.normal(size=(count, 3)), rng.normal(size=(3, 3))
    assert_same(Index(points).query(queries, count), scan(points, queries, count))


def test_many_groups_and_many_queries():
    points = np.random.default_rng(0).normal(size=(50_000, 3))
    shares = []
    distances, indices = Index(points).query(points[:20_000], 4, shares.append)
    assert_same((distances[::500], indices[::500]), scan(points, points[:20_000:500], 4))
    assert indices[:, 0].tolist() == list(range(20_000))
    assert len(shares) > 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("size", [1e4, 1e8, 1e20, 1e100])
def test_queries_far_outside_the_points(size):
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(2500, 4)), size * rng.normal(size=(10, 4))
    assert_same(Index(points).query(queries, 3), scan(points, queries, 3))


def test_alone_in_threads_or_unpickled_a_query_gets_the_same_answer():
    points = correlated(np.random.default_rng(0), 3000)
    index = Index(points[300:])
    together = index.query(points[:300], 5)
    with ThreadPoolExecutor(2) as pool:
        alone = list(pool.map(lambda row: index.query(row[None], 5), points[:300]))
    assert_same([np.vstack(part) for part in zip(*alone, strict=True)], together)
    assert_same(pickle.loads(pickle.dumps(index)).query(points[:300], 5), together)


def test_takes_any_layout_and_no_queries():
    points = np.asfortranarray(np.random.default_rng(0).integers(0, 50, (90, 3)))
    frozen = np.ascontiguousarray(points, dtype=float)
    frozen.flags.writeable = False
    assert_same(Index(points).query(frozen, 2), scan(frozen, frozen, 2))
    assert Index(frozen).query(points[:0], 2)[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("points", "queries", "k", "message"),
    [
        ([[0.0]], [[0.0]], 2, "k must be"),
        ([[0.0]], [[0.0]], 0, "k must be"),
        ([[0.0]], [[0.0, 1.0]], 1, "axes"),
        ([[np.nan]], [[0.0]], 1, "must be numbers"),
        ([[0.0]], [[np.inf]], 1, "must be numbers"),
        ([[]], [[]], 1, "at least one"),
        ([0.0], [[0.0]], 1, "matrix"),
    ],
)
def test_refuses(points, queries, k, message):
    with pytest.raises(ValueError, match=message):
        Index(np.array(points)).query(np.array(queries), k)


def test_scoring_loads_no_training_library():
    code = "import sys, rarecast_models.scoring.neighbours; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
