"""The neighbour search beside other exact searches: index all rows, find each one's 6 nearest.

Run with `python -m benchmarks.search_speed`. Where a peer would take minutes, it answers an even
spread of the queries and its time is scaled up. Ours always answers all of them.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.paper_runs import load_arrays, prepare, print_table, timed
from rarecast_models.scoring.search import Index

K = 6
PEER_SECONDS = 4
FIRST_QUERIES = 256

Search = Callable[[np.ndarray], np.ndarray]


def scipy_tree(points: np.ndarray) -> Search:
    tree = KDTree(points)
    return lambda queries: tree.query(queries, K)[0]


def sklearn_search(points: np.ndarray, algorithm: str) -> Search:
    search = NearestNeighbors(n_neighbors=K, algorithm=algorithm).fit(points)
    return lambda queries: search.kneighbors(queries)[0]


PEERS: dict[str, Callable[[np.ndarray], Search]] = {
    "scipy KDTree": scipy_tree,
    "scikit-learn kd_tree": lambda points: sklearn_search(points, "kd_tree"),
    "scikit-learn brute": lambda points: sklearn_search(points, "brute"),
}


def point_sets() -> Iterator[tuple[str, np.ndarray]]:
    for name in ("creditcard", "bank_marketing", "vehicle_claims", "satimage", "mammography"):
        X, _, categorical = load_arrays(name)
        yield name, np.ascontiguousarray(prepare(categorical, StandardScaler()).fit_transform(X))
    rng = np.random.default_rng(0)
    yield "Gaussian", rng.normal(size=(285_000, 3))
    yield "Gaussian", rng.normal(size=(50_000, 30))
    yield "64 distinct rows", rng.integers(0, 2, (285_000, 6)).astype(float)


def peer_seconds(
    build: Callable[[np.ndarray], Search], points: np.ndarray, ours: np.ndarray
) -> float:
    search, building = timed(build, points)
    _, trial = timed(search, points[:: len(points) // FIRST_QUERIES])
    step = max(1, round(trial / FIRST_QUERIES * len(points) / PEER_SECONDS))
    distances, querying = timed(search, points[::step])
    np.testing.assert_allclose(distances, ours[::step], atol=1e-4)
    return building + querying * len(points) / len(distances)


def measure(name: str, points: np.ndarray) -> list[Any]:
    index, building = timed(Index, points)
    (distances, _), querying = timed(index.query, points, K)
    singles = points[:: len(points) // FIRST_QUERIES, None]
    _, alone = timed(lambda: [index.query(row, K) for row in singles])
    peers = [peer_seconds(build, points, distances) for build in PEERS.values()]
    ours, shape = building + querying, "{:,} × {}".format(*points.shape)
    return [
        name,
        shape,
        ours,
        *peers,
        f"{min(peers) / ours:.1f}",
        round(alone / len(singles) * 1e6),
    ]


def main() -> None:
    warm = np.random.default_rng(0).normal(size=(3000, 3))
    Index(warm).query(warm, K)
    header = ["Points", "Size", "Ours", *PEERS, "Times faster", "One query, µs"]
    rows = (measure(name, points) for name, points in point_sets())
    print_table("Exact neighbour search, CPU seconds on one thread", header, rows)


if __name__ == "__main__":
    main()
