"""imbalanced-learn's ensembles, read out as forests."""

from collections.abc import Callable
from typing import Any

import numpy as np
from imblearn.ensemble import (
    BalancedRandomForestClassifier,
    EasyEnsembleClassifier,
    RUSBoostClassifier,
)
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from rarecast_models.catalogue import ensembles
from rarecast_models.errors import Notice
from rarecast_models.learners.fit import Fit, Prepared, Run
from rarecast_models.learners.sklearn_trees import TreeInputs
from rarecast_models.methods.standard.build import grow_forest
from rarecast_models.methods.standard.rebalancing import shrunk_counts
from rarecast_models.sample import Sample
from rarecast_models.scoring.blend import Blend
from rarecast_models.scoring.scorer import Scorer


def balanced_forest(
    sample: Sample, parameters: ensembles.BalancedForestParameters, run: Run
) -> Fit:
    forest = BalancedRandomForestClassifier(
        max_depth=parameters.max_depth,
        sampling_strategy=_draw(sample, parameters),
        random_state=run.seed,
    )
    scorer = grow_forest(forest, Prepared(sample), parameters.n_estimators, run)
    return Fit(scorer, _details(sample, parameters))


def easy_ensemble(sample: Sample, parameters: ensembles.EasyEnsembleParameters, run: Run) -> Fit:
    ensemble = EasyEnsembleClassifier(
        parameters.n_estimators,
        AdaBoostClassifier(**_boosting(parameters)),
        sampling_strategy=_draw(sample, parameters),
        random_state=run.seed,
    )

    def read(inputs: TreeInputs) -> Scorer:
        boosters = [pipeline[-1] for pipeline in ensemble.estimators_]
        members: list[Scorer] = [inputs.adaboost(b, len(sample.classes)) for b in boosters]
        return Blend(members, [1 / len(members)] * len(members))

    return _boosted(sample, parameters, ensemble, read)


def rusboost(sample: Sample, parameters: ensembles.RusBoostParameters, run: Run) -> Fit:
    booster = RUSBoostClassifier(
        **_boosting(parameters), sampling_strategy=_draw(sample, parameters), random_state=run.seed
    )
    return _boosted(
        sample, parameters, booster, lambda inputs: inputs.adaboost(booster, len(sample.classes))
    )


def _boosting(parameters: ensembles.RusBoostParameters) -> dict[str, Any]:
    return {
        "estimator": DecisionTreeClassifier(max_depth=parameters.max_depth),
        "n_estimators": parameters.rounds,
        "learning_rate": parameters.learning_rate,
    }


def _boosted(
    sample: Sample,
    parameters: ensembles.RusBoostParameters,
    ensemble: Any,
    read: Callable[[TreeInputs], Scorer],
) -> Fit:
    # AdaBoost takes no gaps.
    inputs = TreeInputs.fit(sample, fill_gaps=True)
    columns, details = inputs.apply(sample.matrix), _details(sample, parameters)
    try:
        ensemble.fit(np.ascontiguousarray(columns), sample.labels)
    except ValueError as error:
        if "worse than random" not in str(error):
            raise
        tree = DecisionTreeClassifier(
            max_depth=parameters.max_depth, class_weight="balanced", random_state=0
        )
        message = "The first tree was no better than chance, so one class-weighted tree is used."
        scorer = inputs.forest([tree.fit(columns, sample.labels)], len(sample.classes))
        return Fit(scorer, details, [Notice("boosting_stopped", message)])
    return Fit(read(inputs), details)


def _draw(sample: Sample, parameters: ensembles.EnsembleParameters) -> dict[int, int]:
    return dict(enumerate(shrunk_counts(sample, parameters.ratio).tolist()))


def _details(sample: Sample, parameters: ensembles.EnsembleParameters) -> dict[str, Any]:
    drawn = {sample.classes[k]: rows for k, rows in _draw(sample, parameters).items()}
    return {"counts_before": sample.counts_by_class(), "counts_in_each_draw": drawn}
