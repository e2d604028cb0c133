"""The BABoost paper's thyroid experiment, and BABoost's speed beside AdaBoost's."""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import recall_score
from sklearn.tree import DecisionTreeClassifier

from benchmarks.paper_runs import fit_predict, load_arrays, print_table, print_target, timed
from rarecast_models.methods.baboost.estimator import BABoostClassifier

ROWS_PER_CLASS = (5, 10, 185)
REPEATS = 100
QIAO_AND_LIU = (0.153, 0.187, 0.201)
DEFAULTS = "BABoost, defaults"


def adaboost(seed: int) -> AdaBoostClassifier:
    ours = BABoostClassifier()
    tree = DecisionTreeClassifier(max_depth=ours.max_depth)
    return AdaBoostClassifier(tree, n_estimators=ours.n_estimators, random_state=seed)


def baboost(**options: object) -> Callable[[int], BABoostClassifier]:
    return lambda seed: BABoostClassifier(random_state=seed, **options)


MODELS = {
    "AdaBoost": adaboost,
    DEFAULTS: baboost(),
    "Factor 1": baboost(factor=1),
    "Learning rate 1, factor chosen": baboost(learning_rate=1),
    "Learning rate 1, factor 1": baboost(learning_rate=1, factor=1),
    "Learning rate 1, factor 1/200 on the vote": baboost(learning_rate=1, factor=1 / 200),
    "As written: learning rate 1, factor 1/200 on vote and update": baboost(
        learning_rate=1, factor=1 / 200, shrink="vote_and_update"
    ),
    "The same with learning rate 1/200": baboost(
        learning_rate=1 / 200, factor=1 / 200, shrink="vote_and_update"
    ),
}


def class_errors(make: Callable, matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each class's test error in each repeat of the paper's protocol."""
    errors = []
    for seed in range(REPEATS):
        rng = np.random.default_rng(seed)
        train, test = np.hstack(
            [
                rng.choice(np.flatnonzero(labels == k), (2, size), replace=False)
                for k, size in enumerate(ROWS_PER_CLASS)
            ]
        )
        predicted = fit_predict(make(seed), matrix[train], labels[train], matrix[test])
        errors.append(1 - recall_score(labels[test], predicted, average=None))
    return np.array(errors)


def accuracy() -> None:
    matrix, labels, _ = load_arrays("thyroid_ann")
    results = {title: class_errors(make, matrix, labels) for title, make in MODELS.items()}
    rows = [
        [title, *errors.mean(axis=0), errors.mean(), errors.mean(axis=1).std() / REPEATS**0.5]
        for title, errors in results.items()
    ]
    rows.append(["Qiao and Liu, as the paper cites them", *QIAO_AND_LIU, np.mean(QIAO_AND_LIU), ""])
    header = ["Model", "Class 1", "Class 2", "Class 3", "Mean", "Its standard error"]
    print_table(f"Test error on thyroid_ann, {REPEATS} repeats", header, rows)
    errors = results[DEFAULTS].mean(axis=0)
    print_target("Every class's error is below Qiao and Liu's", (errors < QIAO_AND_LIU).all())
    print_target("The mean error is at most 0.08", errors.mean() <= 0.08)


def speed() -> None:
    rows = []
    for name in ("mammography", "credit_default", "creditcard"):
        matrix, labels, _ = load_arrays(name)
        BABoostClassifier(2).fit(matrix[::50], labels[::50])
        models = (baboost()(0), baboost(factor=1)(0), adaboost(0))
        chosen, given, theirs = (timed(model.fit, matrix, labels)[1] for model in models)
        rows.append([name, chosen, given, theirs, theirs / chosen, theirs / given])
    header = ["Data", "Factor chosen", "Factor given", "AdaBoost", "Ratio, chosen", "Ratio, given"]
    print_table("CPU seconds to fit equal trees", header, rows)
    print_target("BABoost fits in at most half the time", all(row[4] >= 2 for row in rows))


def main() -> None:
    accuracy()
    speed()


if __name__ == "__main__":
    main()
