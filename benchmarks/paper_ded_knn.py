"""ded-kNN's experiment: a tenth of each class held out, several K, and one step added at a time.

Run with `python -m benchmarks.paper_ded_knn`.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, minmax_scale

from benchmarks.paper_runs import (
    fit_predict,
    load_arrays,
    prepare,
    print_table,
    print_target,
    timed,
)
from rarecast_models.methods.ded_knn.estimator import DedKNNClassifier
from rarecast_models.methods.ded_knn.noise import find_noise

MIN_GAINS = {"thyroid_ann": 0.10, "thyroid0387": 0.03}
DEFAULT = DedKNNClassifier()
KS = (1, 3, 5, 7, 9)
BASELINES = {"kNN, min-max": MinMaxScaler, "kNN, standardised": StandardScaler}
VARIANTS: dict[str, dict[str, Any]] = {
    "Every step off": {"denoise": False, "weighting": "none", "reachability": "none"},
    "DBSCAN-kNN": {"weighting": "none", "reachability": "none"},
    "DEntropy-kNN": {"reachability": "none"},
    "ded-kNN": {},
    "ded-kNN, density test": {"reachability": "density"},
    "ded-kNN, mutual information": {"weighting": "mutual_information"},
}
SPEED_ROWS, SPEED_QUERIES = 100_000, 10_000
# scikit-learn's DBSCAN holds every neighbourhood, which at our default radius takes over 4 GB.
SPEED_QUANTILE = 0.9
MIN_SPEED_UP = 2


def answers(
    title: str, categorical: np.ndarray, train: np.ndarray, labels: np.ndarray, test: np.ndarray
) -> list[np.ndarray]:
    """Return the method's answers for each K."""
    if title in BASELINES:
        steps = prepare(categorical, BASELINES[title]())
        models = (make_pipeline(steps, KNeighborsClassifier(k)) for k in KS)
        return [fit_predict(model, train, labels, test) for model in models]
    model = DedKNNClassifier(categorical_features=categorical, random_state=0, **VARIANTS[title])
    # K plays no part in fitting.
    scorer = model.fit(train, labels).scorer_
    return [replace(scorer, k=k).predict(test).argmax(axis=1) for k in KS]


def figures(truth: np.ndarray, found: np.ndarray) -> list[float]:
    macro = precision_recall_fscore_support(truth, found, average="macro", zero_division=0)
    return [float((truth == found).mean()), *macro[:3]]


def compare(name: str) -> None:
    """Hold out each tenth in turn, and average the ten."""
    X, y, categorical = load_arrays(name)
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))
    means = {}
    for title in (*BASELINES, *VARIANTS):
        each = [
            [
                figures(y[test], found)
                for found in answers(title, categorical, X[train], y[train], X[test])
            ]
            for train, test in folds
        ]
        means[title] = np.mean(each, axis=0)
    default = KS.index(DEFAULT.n_neighbors)
    others = [i for i in range(len(KS)) if i != default]
    header = [
        "Method",
        "Accuracy",
        "Precision",
        "Recall",
        "F1",
        *(f"F1, K = {KS[i]}" for i in others),
    ]
    rows = ([title, *mean[default], *mean[others, -1]] for title, mean in means.items())
    print_table(f"ded-kNN on {name}, macro averages, K = {KS[default]}", header, rows)
    for title in BASELINES:
        gain = means["ded-kNN"][default, -1] - means[title][default, -1]
        text = f"Macro-F1 gain over {title}: {gain:+.3f}, against {MIN_GAINS[name]:+.2f}"
        print_target(text, gain >= MIN_GAINS[name])


def peer_noise(points: np.ndarray, labels: np.ndarray, eps: float) -> np.ndarray:
    noise = np.zeros(len(points), bool)
    for label in np.unique(labels):
        # Brute force is its quickest search here, about ten times ahead of its trees.
        dbscan = DBSCAN(eps, min_samples=DEFAULT.min_samples, algorithm="brute")
        found = dbscan.fit_predict(points[labels == label]) < 0
        noise[labels == label] = found & ~found.all()
    return noise


def peer_search(points: np.ndarray, queries: np.ndarray, algorithm: str) -> None:
    search = NearestNeighbors(algorithm=algorithm).fit(points)
    search.kneighbors(n_neighbors=DEFAULT.density_neighbors)
    search.kneighbors(queries, DEFAULT.n_neighbors)


def speed() -> None:
    """Time all of ded-kNN against only scikit-learn's searches, on the same points."""
    X, y, _ = load_arrays("creditcard")
    rows = np.random.default_rng(0).permutation(len(X))
    train, labels, test = X[rows[:SPEED_ROWS]], y[rows[:SPEED_ROWS]], X[rows[-SPEED_QUERIES:]]
    points = minmax_scale(train)
    _, eps = find_noise(points, DEFAULT.min_samples, None, SPEED_QUANTILE)
    # A hair above a measured distance, so that rounding cannot put that row on either side.
    eps *= 1 + 1e-9
    fit_predict(DedKNNClassifier(), train[:3000], np.arange(3000) % 2, test)

    model = DedKNNClassifier(eps=eps)
    _, ours = timed(fit_predict, model, train, labels, test)
    _, default = timed(fit_predict, DedKNNClassifier(), train, labels, test)
    noise, dbscan = timed(peer_noise, points, labels, eps)
    weighted = model.scorer_.points, model.scorer_.embedding.apply(test)
    searches = {name: timed(peer_search, *weighted, name)[1] for name in ("kd_tree", "brute")}
    table = [
        ("ded-kNN", ours),
        ("ded-kNN, default radius", default),
        ("scikit-learn's DBSCAN", dbscan),
        *((f"scikit-learn's NearestNeighbors, {name}", time) for name, time in searches.items()),
    ]
    title = f"Fit on {SPEED_ROWS:,} creditcard rows and predict {SPEED_QUERIES:,}, one thread"
    print_table(title, ["Step", "CPU s"], table)
    same = np.array_equal(noise, model.noise_mask_)
    print_target(f"Both remove the same rows ({noise.sum():,} by DBSCAN)", same)
    ratio = (dbscan + min(searches.values())) / max(ours, default)
    print_target(f"{ratio:.1f} times faster, against {MIN_SPEED_UP}", ratio >= MIN_SPEED_UP)


def main() -> None:
    for name in MIN_GAINS:
        compare(name)
    speed()


if __name__ == "__main__":
    main()
