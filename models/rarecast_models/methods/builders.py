"""The builder for each catalogue entry."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rarecast_models.catalogue.c45 import SampledParameters
from rarecast_models.catalogue.standard import EstimatorParameters, EstimatorSettings
from rarecast_models.learners.cross_fit import CrossFit, Task, fit_each
from rarecast_models.learners.fit import Fit, Run
from rarecast_models.methods.auto import build as auto
from rarecast_models.methods.baboost import build as baboost
from rarecast_models.methods.c45 import build as c45
from rarecast_models.methods.ded_knn import build as ded_knn
from rarecast_models.methods.ksid import build as ksid
from rarecast_models.methods.standard import build as standard
from rarecast_models.methods.standard import ensembles, rebalancing
from rarecast_models.sample import Sample

CrossFitter = Callable[[Task, Any], CrossFit]


def _per_fold(build: Callable[[Sample, Any, Run], Fit]) -> CrossFitter:
    return lambda task, parameters: fit_each(task, lambda rows, run: build(rows, parameters, run))


def _after(rebalance: standard.Rebalance) -> CrossFitter:
    return partial(standard.cross_fit, rebalance)


def _c45_sampling(task: Task, parameters: SampledParameters) -> CrossFit:
    if parameters.estimator == "c45":
        return _per_fold(c45.build_sampling)(task, parameters)
    own = EstimatorParameters(**parameters.model_dump(include=set(EstimatorSettings.model_fields)))
    return standard.cross_fit(lambda rows, _, run: c45.rebalance(rows, parameters, run), task, own)


BUILDERS: dict[str, CrossFitter] = {
    "auto": auto.cross_fit,
    "ksid": _per_fold(ksid.build),
    "baboost": _per_fold(baboost.build),
    "c45": _per_fold(c45.build_tree),
    "c45_sampling": _c45_sampling,
    "ded_knn": _per_fold(ded_knn.build),
    "none": _after(rebalancing.as_they_are),
    "class_weight": _after(rebalancing.class_weight),
    "smote": _after(rebalancing.smote),
    "random_over": _after(rebalancing.random_over),
    "random_under": _after(rebalancing.random_under),
    "borderline_smote": _after(rebalancing.borderline_smote),
    "adasyn": _after(rebalancing.adasyn),
    "smote_tomek": _after(rebalancing.smote_tomek),
    "smote_enn": _after(rebalancing.smote_enn),
    "balanced_forest": _per_fold(ensembles.balanced_forest),
    "easy_ensemble": _per_fold(ensembles.easy_ensemble),
    "rusboost": _per_fold(ensembles.rusboost),
}
