"""Weighted C4.5 and boundary sampling against plain trees. The patent gives no experiment."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.metrics import average_precision_score, f1_score, recall_score
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.paper_runs import load_arrays, prepare, print_table, print_target, timed
from benchmarks.suite import data_names, splits
from rarecast_models.methods.c45.estimator import C45Classifier, C45Sampler

PLAIN, SMOTED, SAMPLED = "Plain tree", "SMOTE + plain tree", "Sampler + C4.5"


def models(categorical: np.ndarray) -> dict[str, Callable[[], object]]:
    def plain(*steps: object) -> list[object]:
        tree = DecisionTreeClassifier(random_state=0)
        return [prepare(categorical, StandardScaler()), *steps, tree]

    def c45(**options: object) -> C45Classifier:
        return C45Classifier(categorical_features=categorical, **options)

    def sampler(**options: object) -> C45Sampler:
        return C45Sampler(categorical_features=categorical, random_state=0, **options)

    return {
        PLAIN: lambda: make_pipeline(*plain()),
        SMOTED: lambda: make_pipeline(*plain(SMOTE(random_state=0))),
        "C4.5": c45,
        SAMPLED: lambda: make_pipeline(sampler(), c45()),
        "Sampler + plain tree": lambda: make_pipeline(sampler(), *plain()),
        "AdaCost sampler + C4.5": lambda: make_pipeline(sampler(cost="adacost"), c45()),
        "C4.5 unweighted": lambda: c45(balanced=False),
        "C4.5 unpruned": lambda: c45(prune=False),
    }


def split_rows(matrix: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the row numbers of the suite's three splits."""
    table = pd.DataFrame(matrix).assign(target=labels)
    distinct = np.flatnonzero(~table.duplicated())
    for train, test in splits(table):
        yield distinct[train.index], distinct[test.index]


def measure(name: str) -> dict[str, np.ndarray]:
    """Return each model's G-mean, F1, recall and average precision, or nothing if not two-class."""
    matrix, labels, categorical = load_arrays(name)
    if labels.max() != 1:
        return {}
    labels = (labels == np.bincount(labels).argmin()).astype(int)
    results: dict[str, list[tuple[float, ...]]] = {}
    for train, test in split_rows(matrix, labels):
        for title, make in models(categorical).items():
            model = make().fit(matrix[train], labels[train])
            truth, scores = labels[test], model.predict_proba(matrix[test])
            recalls = recall_score(truth, scores.argmax(axis=1), average=None)
            f1 = f1_score(truth, scores.argmax(axis=1))
            precision = average_precision_score(truth, scores[:, 1])
            results.setdefault(title, []).append((recalls.prod() ** 0.5, f1, recalls[1], precision))
    return {title: np.mean(runs, axis=0) for title, runs in results.items()}


def accuracy() -> None:
    results = {name: result for name in data_names() if (result := measure(name))}
    titles = list(next(iter(results.values())))
    means = {title: np.mean([r[title] for r in results.values()], axis=0) for title in titles}
    rows = [[name, *(r[title][0] for title in titles)] for name, r in results.items()]
    print_table("G-mean over three splits", ["Data", *titles], rows)
    print_table(
        "Means over the two-class data sets",
        ["Model", "G-mean", "F1", "Recall", "Average precision"],
        [[title, *mean] for title, mean in means.items()],
    )
    print_target(
        "Sampling's mean G-mean beats a plain tree, with and without SMOTE",
        means[SAMPLED][0] > max(means[PLAIN][0], means[SMOTED][0]),
    )


def speed() -> None:
    rows = []
    for name in ("mammography", "credit_default", "creditcard"):
        matrix, labels, _ = load_arrays(name)
        C45Classifier().fit(matrix[::50], labels[::50])
        ours = timed(C45Classifier().fit, matrix, labels)[1]
        peer = DecisionTreeClassifier(criterion="entropy", random_state=0)
        theirs = timed(peer.fit, matrix, labels)[1]
        rows.append([name, ours, theirs, theirs / ours])
    print_table("CPU seconds to fit", ["Data", "C4.5", "scikit-learn, entropy", "Ratio"], rows)
    print_target("C4.5 fits creditcard in at most half the time", rows[-1][3] >= 2)


def main() -> None:
    accuracy()
    speed()


if __name__ == "__main__":
    main()
