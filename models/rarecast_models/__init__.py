"""Reading tables, fitting models to rare classes, and scoring them. No web, no database.

The imports are lazy, so that serving never loads the fitting libraries.
"""

lazy from rarecast_models.bundles.bundle import load_bundle
lazy from rarecast_models.methods.baboost.estimator import BABoostClassifier
lazy from rarecast_models.methods.c45.estimator import C45Classifier, C45Sampler
lazy from rarecast_models.methods.ded_knn.estimator import DedKNNClassifier
lazy from rarecast_models.methods.ksid.estimator import KSIDClassifier
lazy from rarecast_models.profiling.table import read_table
lazy from rarecast_models.request import TrainOptions
lazy from rarecast_models.training import train

__all__ = [
    "BABoostClassifier",
    "C45Classifier",
    "C45Sampler",
    "DedKNNClassifier",
    "KSIDClassifier",
    "TrainOptions",
    "load_bundle",
    "read_table",
    "train",
]
