"""The place of `auto` among TabArena's published entries, on its imbalanced tables.

    python -m benchmarks.arena [--effort default] [NAME ...]

The error is 1 - ROC AUC, or log loss with more than two classes. Tables are fitted two at a time,
each on one thread, and the CPU time includes reading and the report.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import quality, suite

FOLDER, OURS = suite.SHARED / "arena", "rarecast"


def tables():
    return pd.read_csv(FOLDER / "tables.tsv", sep="\t", index_col="name", keep_default_na=False)


def load(name):
    """Return the training rows, the test rows and the reading options."""
    rows = pd.read_csv(next(FOLDER.glob(f"{name}.csv*")), dtype=str, keep_default_na=False)
    is_train = rows.pop("part") == "train"
    categorical = [*filter(None, tables().loc[name, "categorical"].split(","))]
    return rows[is_train], rows[~is_train], {"categorical": categorical}


def error(truth, probabilities, classes):
    if len(classes) == 2:
        return 1 - roc_auc_score(truth == classes[1], probabilities[:, 1])
    chances = probabilities[np.arange(len(truth)), list(map(list(classes).index, truth))]
    return float(-np.log(chances.clip(1e-15)).mean())


def run(parameters, name):
    train_rows, test_rows, options = load(name)
    trained, seconds = quality.fit(train_rows, "auto", parameters, options)
    answers = trained.model.predict(suite.records(test_rows))
    probabilities = np.array([list(answer["probabilities"].values()) for answer in answers])
    classes = trained.report.classes
    found = error(test_rows["target"], probabilities, classes)
    return {"error": found, "classes": len(classes), "cpu_s": seconds}


def standings(ours):
    published = pd.read_csv(FOLDER / "published.tsv", sep="\t")
    errors = published.pivot(index="table", columns="method", values="error").loc[ours.index]
    errors[OURS] = ours["error"]
    ranks, aucs = errors.rank(axis=1), 1 - errors[ours["classes"] == 2]
    table = pd.DataFrame({"mean_rank": ranks.mean(), "mean_auc": aucs.mean()})
    table["fit_s"] = published.groupby("method")["fit_s"].sum()
    table["place"] = table["mean_rank"].rank(method="min").astype(int)
    return table.sort_values("mean_rank"), ranks[OURS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(tables().index))
    parser.add_argument("--effort", default="default")
    arguments = parser.parse_args()
    with quality.warm_pool("auto") as pool:
        results = pool.map(partial(run, {"effort": arguments.effort}), arguments.names)
        ours = pd.DataFrame(results, index=arguments.names)
    table, ours["rank"] = standings(ours)
    print(ours.round(4).to_string(), f"CPU seconds: {ours['cpu_s'].sum():.0f}", sep="\n")
    is_named = table.index.str.contains(r"AutoGluon|CAT \(default|" + OURS)
    print(table[(table["place"] <= 10) | is_named].round(4).to_string())


if __name__ == "__main__":
    main()
