"""What the default report says of tables of events, beside what new rows give.

    python -m benchmarks.events [--disguised] [NAME ...]

Only the target is named. With --disguised, columns get meaningless names and ids are shuffled.
"""

import argparse
import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import suite
from rarecast_models import read_table, train

IDS = {
    "handbook": ["TRANSACTION_ID", "CUSTOMER_ID", "TERMINAL_ID"],
    "no_shows": ["PatientId", "AppointmentID"],
    "sepsis": ["patient_id"],
}
HANDBOOK_STARTS = ["2018-07-25", "2018-08-01", "2018-08-08", "2018-08-15"]
TRAINING_DAYS = 28


def load(name: str) -> pd.DataFrame:
    return pd.read_csv(suite.SHARED / "events" / f"{name}.csv.gz", dtype={"target": str})


def splits(name: str, table: pd.DataFrame) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Yield which rows train and which test."""
    if name == "sepsis":
        trains = table["patient_id"].isin(table["patient_id"].unique()[:5600])
        yield trains, ~trains
    elif name == "no_shows":
        tests = table["AppointmentDay"] >= "2016-05-30"
        yield ~tests, tests
    else:
        yield from (handbook_split(table, start) for start in HANDBOOK_STARTS)


def handbook_split(table: pd.DataFrame, start: str) -> tuple[pd.Series, pd.Series]:
    """Labels end on day 6, and days 14 to 20 test. Cards known to be defrauded are left out."""
    day = (pd.to_datetime(table["TX_DATETIME"]) - pd.Timestamp(start)).dt.days
    frauds = (table["target"] == "1") & (day >= 0)
    first_fraud = table["CUSTOMER_ID"].map(day[frauds].groupby(table["CUSTOMER_ID"]).min())
    return day.between(7 - TRAINING_DAYS, 6), day.between(14, 20) & ~(first_fraud <= day - 8)


def disguise(name: str, table: pd.DataFrame) -> pd.DataFrame:
    table, rng = table.copy(), np.random.default_rng(0)
    for column in IDS[name]:
        codes, ids = pd.factorize(table[column])
        table[column] = rng.permutation(np.asarray(ids))[codes]
    words = ["".join(rng.choice(list("bkvz"), 8)) + "o" * n for n in range(table.shape[1])]
    return table.rename(columns=dict(zip(table.columns.drop("target"), words, strict=False)))


def run(training: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    trained = train(read_table(io.BytesIO(training.to_csv(index=False).encode()), "target"))
    positive = trained.report.positive_class
    answers = trained.model.predict(suite.records(test))
    chances = [answer["probabilities"][positive] for answer in answers]
    reported = trained.report.metrics.per_class[positive]
    print(trained.report.validation.reason, flush=True)
    return {
        "reported_ap": reported.average_precision,
        "test_ap": average_precision_score(test["target"] == positive, chances),
        "reported_auc": reported.roc_auc,
        "test_auc": roc_auc_score(test["target"] == positive, chances),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(IDS))
    parser.add_argument("--disguised", action="store_true")
    arguments = parser.parse_args()
    results = {}
    for name in arguments.names:
        table = load(name)
        shown = disguise(name, table) if arguments.disguised else table
        runs = [run(shown[trains], shown[tests]) for trains, tests in splits(name, table)]
        results[name] = pd.DataFrame(runs).mean()
    print(pd.DataFrame(results).T.round(4).to_string())


if __name__ == "__main__":
    main()
