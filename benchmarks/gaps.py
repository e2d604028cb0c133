"""Log loss with a model's most useful column blank, beside a model trained without that column.

python -m benchmarks.gaps [--method auto] [--splits 3] [NAME ...]
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks import quality, suite


def log_loss(trained, test):
    answers = trained.model.predict(suite.records(test))
    right = [a["probabilities"][label] for a, label in zip(answers, test["target"], strict=True)]
    return -np.log(np.clip(right, 1e-7, 1)).mean()


def run_split(training, test, method):
    whole, _ = quality.fit(training, method)
    column = whole.report.importance[0].feature
    without, _ = quality.fit(training.drop(columns=column), method)
    blank, refitted = log_loss(whole, test.assign(**{column: None})), log_loss(without, test)
    return {"whole": log_loss(whole, test), "blank": blank, "refitted": refitted}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["thyroid_ann", "mammography", "hr_turnover"])
    parser.add_argument("--method", default="auto")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.names:
        pairs = list(suite.splits(suite.load(name)))[: arguments.splits]
        runs = pd.DataFrame([run_split(*pair, arguments.method) for pair in pairs])
        ratios = (runs["blank"] / runs["refitted"]).round(3).tolist()
        print(name, runs.mean().round(4).to_dict(), "ratios", ratios, flush=True)


if __name__ == "__main__":
    main()
