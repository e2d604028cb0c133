"""Reading tables, fitting models to rare classes, and scoring them. No web, no database.

The names here are imported on first use, so that serving never loads the fitting libraries.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "BABoostClassifier": "methods.baboost.estimator",
    "C45Classifier": "methods.c45.estimator",
    "C45Sampler": "methods.c45.estimator",
    "DedKNNClassifier": "methods.ded_knn.estimator",
    "KSIDClassifier": "methods.ksid.estimator",
    "TrainOptions": "request",
    "load_bundle": "bundles.bundle",
    "read_table": "profiling.table",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
