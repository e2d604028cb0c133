"""A method's accuracy on the fixed splits of the public data sets, beside the peers' figures.

python -m benchmarks.quality [--method auto] [--splits 3] [NAME ...]
"""

import argparse
import io
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, log_loss

from benchmarks import suite
from rarecast_models.profiling.table import read_table
from rarecast_models.reading.options import TableOptions
from rarecast_models.request import TrainOptions
from rarecast_models.training import train


def fit(rows, method, parameters=None, options=None):
    """Train as the service does, on one thread. The CPU time includes reading and the report."""
    file = io.BytesIO(rows.to_csv(index=False).encode())
    started = time.process_time()
    table = read_table(file, "target", TableOptions(**options or {}))
    trained = train(table, method, TrainOptions(parameters=parameters or {}), threads=1)
    return trained, time.process_time() - started


def warm_pool(method):
    """Two processes that have loaded their kernels, which is no part of fitting."""
    return ProcessPoolExecutor(2, initializer=fit, initargs=(suite.load("horse_colic"), method))


def scores(truth, labels, probabilities, classes):
    clipped = probabilities.clip(1e-7, 1)
    rare = list(truth.value_counts().index[1:])
    return {
        "ap": suite.rare_average_precision(truth, probabilities, classes),
        "f1": f1_score(truth, labels, labels=rare, average="macro", zero_division=0),
        "log_loss": log_loss(truth, clipped / clipped.sum(axis=1, keepdims=True), labels=classes),
    }


def run_split(train_rows, test_rows, method):
    trained, seconds = fit(train_rows, method)
    answers = trained.model.predict(suite.records(test_rows))
    probabilities = np.array([list(answer["probabilities"].values()) for answer in answers])
    labels = [answer["label"] for answer in answers]
    found = scores(test_rows["target"], labels, probabilities, trained.report.classes)
    return found | {"reported_ap": trained.report.metrics.average_precision, "fit_cpu_s": seconds}


def run_file(name, method, splits):
    pairs = list(suite.splits(suite.load(name)))[:splits]
    found = pd.DataFrame([run_split(*pair, method) for pair in pairs]).mean()
    print(name, found.round(4).to_dict(), flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=suite.data_names())
    parser.add_argument("--method", default="auto")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    peers = pd.read_csv(suite.SHARED / "suite" / "peers.tsv", sep="\t")
    peers = peers[peers["data"].isin(arguments.names)]
    with warm_pool(arguments.method) as pool:
        run = partial(run_file, method=arguments.method, splits=arguments.splits)
        ours = pd.DataFrame(pool.map(run, arguments.names), index=arguments.names)
    ours["ap_over_autogluon"] = (
        ours["ap"] - peers[peers["peer"] == "autogluon"].set_index("data")["ap"]
    )
    print(ours.round(4).to_string(), end="\n\n")
    means = peers.groupby("peer")[["ap", "f1", "log_loss", "fit_cpu_s"]].mean()
    means.loc[f"rarecast {arguments.method}"] = ours.mean()
    print(means.sort_values("ap", ascending=False).round(4).to_string(), end="\n\n")
    gap = ours["reported_ap"] - ours["ap"]
    print(f"Reported less test AP: mean {gap.mean():+.4f}, mean size {gap.abs().mean():.4f}")


if __name__ == "__main__":
    main()
