"""Run in AutoGluon's own environment: fit a CSV file, and print the CPU seconds that it took."""

import os
import sys
import tempfile

import pandas as pd
from autogluon.tabular import TabularPredictor


def cpu_seconds():
    return sum(os.times()[:4])


def fit(rows):
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("target", eval_metric="log_loss", path=folder, verbosity=0)
        predictor.fit(
            rows,
            presets="medium_quality",
            time_limit=300,
            num_cpus=1,
            excluded_model_types=["NN_TORCH", "FASTAI"],
        )
        if predictor.problem_type == "binary":
            predictor.calibrate_decision_threshold(metric="f1_macro", verbose=False)


if __name__ == "__main__":
    # Importing its libraries is not fitting.
    import catboost  # noqa: F401
    import lightgbm  # noqa: F401
    import xgboost  # noqa: F401

    started = cpu_seconds()
    fit(pd.read_csv(sys.argv[1], dtype={"target": str}))
    print(cpu_seconds() - started)
