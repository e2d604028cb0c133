"""Every exported estimator keeps scikit-learn's or imbalanced-learn's conventions."""

import subprocess
import sys

import pytest
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import estimator_checks_generator as sampler_checks
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import rarecast_models

CLASSIFIERS = [name for name in rarecast_models.__all__ if name.endswith("Classifier")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_checks(name):
    results = check_estimator(getattr(rarecast_models, name)(), on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 40


def test_sampler_checks():
    checks = list(sampler_checks(rarecast_models.C45Sampler(random_state=0)))
    assert len(checks) > 10
    for sampler, check in checks:
        check(sampler)


@pytest.mark.parametrize("name", [*CLASSIFIERS, "C45Sampler"])
def test_works_in_a_grid_search_over_a_pipeline(name):
    X, y = make_classification(
        300,
        6,
        n_informative=4,
        n_classes=3,
        n_clusters_per_class=1,
        weights=[0.7, 0.2],
        class_sep=2,
        random_state=0,
    )
    step = getattr(rarecast_models, name)()
    last = [DecisionTreeClassifier(random_state=0)] if name == "C45Sampler" else []
    pipeline = make_pipeline(StandardScaler(), step, *last)
    grid = {f"{name.lower()}__categorical_features": [None, []]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="balanced_accuracy", error_score="raise")
    assert search.fit(X, y).best_score_ > 0.7


def test_the_api_process_loads_no_fitting_library():
    code = (
        "import sys, rarecast.main, rarecast.api.app, rarecast.console.app;"
        "print(*{'lightgbm', 'sklearn', 'imblearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
