"""Rebalance the rows, then fit the chosen estimator."""

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from rarecast_models.catalogue.standard import EstimatorParameters
from rarecast_models.learners.boosting import MAX_STEPS, Boosting
from rarecast_models.learners.cross_fit import CrossFit, Task, fit_each
from rarecast_models.learners.early_stopping import fit_in_step
from rarecast_models.learners.fit import Fit, Prepared, Run
from rarecast_models.learners.logistic import fit_logistic
from rarecast_models.learners.sklearn_trees import TreeInputs
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import fit_embedding
from rarecast_models.scoring.neighbours import Neighbours
from rarecast_models.scoring.scorer import Scorer

Rebalance = Callable[[Sample, Any, Run], Prepared]

DEFAULT_TREES = 100
TREES_AT_ONCE = 5


def cross_fit(rebalance: Rebalance, task: Task, parameters: EstimatorParameters) -> CrossFit:
    def start(train: Sample, test: Prepared | None, run: Run) -> Boosting:
        prepared = rebalance(train, parameters, run)
        rebalanced = prepared.sample is not train or prepared.weights is not None
        return Boosting(prepared, test, _settings(parameters), run.seed, rebalanced)

    def boost(train: Sample, run: Run) -> Fit:
        learner, rounds = start(train, None, run.part(0, 0.2)), parameters.n_estimators or 0
        for done in range(rounds):
            learner.boost(1)
            run.part(0.2, 1).progress(done / rounds)
        return learner.fit_after(rounds)

    def build(train: Sample, run: Run) -> Fit:
        prepared = rebalance(train, parameters, run.part(0, 0.2))
        scorer = _ESTIMATORS[parameters.estimator](prepared, parameters, run.part(0.2, 1))
        return Fit(scorer, prepared.details, prepared.warnings)

    if parameters.estimator != "lightgbm":
        return fit_each(task, build)
    if parameters.n_estimators is None:
        return fit_in_step(
            task, lambda n, run: start(task.training_rows(n), task.test_rows(n), run), MAX_STEPS
        )
    return fit_each(task, boost)


def _settings(parameters: EstimatorParameters) -> dict[str, Any]:
    settings = {
        "num_leaves": parameters.num_leaves,
        "learning_rate": parameters.learning_rate,
        "max_depth": parameters.max_depth,
        "min_data_in_leaf": parameters.min_samples_leaf,
    }
    return {name: value for name, value in settings.items() if value is not None}


def _logistic(prepared: Prepared, parameters: EstimatorParameters, run: Run) -> Scorer:
    return fit_logistic(prepared.sample, parameters.C, prepared.weights)


def _tree_settings(parameters: EstimatorParameters, run: Run) -> dict[str, Any]:
    return {
        "max_depth": parameters.max_depth,
        "min_samples_leaf": parameters.min_samples_leaf or 1,
        "random_state": run.seed,
    }


def _tree(prepared: Prepared, parameters: EstimatorParameters, run: Run) -> Scorer:
    sample, inputs = prepared.sample, TreeInputs.fit(prepared.sample)
    tree = DecisionTreeClassifier(**_tree_settings(parameters, run))
    tree.fit(inputs.apply(sample.matrix), sample.labels, prepared.weights)
    return inputs.forest([tree], len(sample.classes))


def _forest(prepared: Prepared, parameters: EstimatorParameters, run: Run) -> Scorer:
    forest = RandomForestClassifier(**_tree_settings(parameters, run))
    return grow_forest(forest, prepared, parameters.n_estimators or DEFAULT_TREES, run)


def grow_forest(forest: Any, prepared: Prepared, trees: int, run: Run) -> Scorer:
    """Fit a scikit-learn forest a few trees at a time, so that progress moves."""
    sample, inputs = prepared.sample, TreeInputs.fit(prepared.sample)
    columns = inputs.apply(sample.matrix)
    for grown in range(0, trees, TREES_AT_ONCE):
        run.progress(grown / trees)
        forest.set_params(warm_start=True, n_estimators=min(grown + TREES_AT_ONCE, trees))
        forest.fit(columns, sample.labels, prepared.weights)
    return inputs.forest(forest.estimators_, len(sample.classes))


def _knn(prepared: Prepared, parameters: EstimatorParameters, run: Run) -> Scorer:
    sample, embedding = prepared.sample, fit_embedding(prepared.sample)
    k = min(parameters.n_neighbors, len(sample))
    voters = Neighbours(
        embedding, embedding.apply(sample.matrix), sample.labels, len(sample.classes), k
    )
    return prepared.reweighted(voters)


_ESTIMATORS = {"logistic": _logistic, "tree": _tree, "forest": _forest, "knn": _knn}
