"""KSID's experiment: a 70/30 split with seed 0, against its baselines and without each stage.

Run with `python -m benchmarks.paper_ksid`.
"""

from statistics import median
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.paper_runs import (
    fit_predict,
    load_arrays,
    prepare,
    print_table,
    print_target,
    timed,
)
from rarecast_models.methods.ksid.estimator import KSIDClassifier

DATA = ("creditcard", "credit_default", "hr_turnover", "horse_colic")
MIN_F1 = 0.82
MIN_SPEED_UP = 20


def models(categorical: np.ndarray) -> dict[str, Any]:
    def baseline(*steps: Any) -> Any:
        return make_pipeline(prepare(categorical, StandardScaler()), *steps)

    def ksid(**parameters: Any) -> KSIDClassifier:
        return KSIDClassifier(categorical_features=categorical, random_state=0, **parameters)

    return {
        "KSID": ksid(),
        "KSID, multiplier 5": ksid(multiplier=5),
        "KSID, no SMOTE": ksid(multiplier=0),
        "SMOTE + logistic": baseline(SMOTE(random_state=0), LogisticRegression(max_iter=1000)),
        "SMOTE + kNN": baseline(SMOTE(random_state=0), KNeighborsClassifier()),
        "Logistic": baseline(LogisticRegression(max_iter=1000)),
        "kNN": baseline(KNeighborsClassifier()),
        "Linear SVM": baseline(LinearSVC(random_state=0)),
        "Depth-4 tree": baseline(DecisionTreeClassifier(max_depth=4, random_state=0)),
    }


def split(name: str) -> tuple[list[np.ndarray], np.ndarray]:
    X, y, categorical = load_arrays(name)
    return train_test_split(X, y, test_size=0.3, random_state=0), categorical


def warm_up() -> None:
    """Compile or load the kernels, which a process does once."""
    X = np.random.default_rng(0).normal(size=(3000, 4))
    fit_predict(KSIDClassifier(random_state=0), X, (X[:, 0] + X[:, 1] ** 2 > 2).astype(int), X)


def compare(name: str) -> dict[str, dict[str, float]]:
    """Precision, recall and F1 are means over every class but the commonest."""
    (train, test, labels, truth), categorical = split(name)
    rare = np.delete(np.unique(labels), np.bincount(labels).argmax())
    results = {}
    for title, model in models(categorical).items():
        answers, seconds = timed(fit_predict, model, train, labels, test)
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, answers, labels=rare, average="macro", zero_division=0
        )
        results[title] = {
            "Accuracy": float((answers == truth).mean()),
            "Precision": precision,
            "Recall": recall,
            "F1": f1,
            "CPU s": seconds,
        }
    rows = ([title, *figures.values()] for title, figures in results.items())
    print_table(f"KSID on {name}", ["Method", *results["KSID"]], rows)
    return results


def speed() -> None:
    (train, test, labels, _), categorical = split("creditcard")
    warm_up()
    both = models(categorical)
    ours = median(timed(fit_predict, both["KSID"], train, labels, test)[1] for _ in range(3))
    _, theirs = timed(fit_predict, both["kNN"], train, labels, test)
    rows = [("KSID (median of 3)", ours), ("scikit-learn's kNN", theirs)]
    print_table("Fit and predict on creditcard, one thread", ["Method", "CPU s"], rows)
    ratio = theirs / ours
    print_target(f"{ratio:.1f} times faster, against {MIN_SPEED_UP}", ratio >= MIN_SPEED_UP)


def main() -> None:
    warm_up()
    cards = {name: compare(name) for name in DATA}["creditcard"]
    f1, recall = cards["KSID"]["F1"], cards["KSID"]["Recall"]
    print_target(f"F1 on creditcard is {f1:.3f}, against {MIN_F1}", f1 >= MIN_F1)
    for other in ("Logistic", "kNN"):
        theirs = cards[other]["Recall"]
        print_target(f"Recall is {recall:.3f}, against {other}'s {theirs:.3f}", recall > theirs)
    speed()


if __name__ == "__main__":
    main()
