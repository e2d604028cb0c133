"""Accuracy with history, over HTTP: a day at a time, with outcomes posted.

    python -m benchmarks.history_accuracy [--method auto] [--at-once] [NAME ...]

A day's outcomes are posted once the whole day is as old as the label delay, as a bank's nightly
file would be. With --at-once they are posted as soon as the day has been scored.
"""

import argparse
import tempfile

import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import events
from tests.servers import Server

DAY = 86_400
OPTIONS = {
    "handbook": {
        "entity_columns": ["CUSTOMER_ID", "TERMINAL_ID"],
        "time_column": "TX_DATETIME",
        "time_gap": 7 * DAY,
        "id_column": "TRANSACTION_ID",
    },
    "no_shows": {
        "entity_columns": ["PatientId"],
        "time_column": "AppointmentDay",
        "time_gap": DAY,
        "id_column": "AppointmentID",
    },
    "sepsis": {"entity_columns": ["patient_id"], "time_column": "ICULOS"},
}
CSV = {"Content-Type": "text/csv"}


def periods(name, table):
    """Yield which rows train, which are sent, which make the test period, and which count."""
    for trains, counts in events.splits(name, table):
        if name != "handbook":
            yield trains, counts, counts, counts
            continue
        day = table["TX_DATETIME"].str[:10]
        last, tested = day[trains].max(), day[counts]
        sent = (day > last) & (day <= tested.max())
        yield day <= last, sent, sent & (day >= tested.min()), counts


def stream(server, model, rows, options, positive, at_once):
    """Score a day, or an hour of the stays, at a time. Return each row's probability."""
    times = rows[options["time_column"]]
    days = (
        times
        if times.dtype.kind in "if"
        else (pd.to_datetime(times.str[:10]) - pd.Timestamp(0)).dt.days
    )
    delay, chances, unposted = options.get("time_gap", 0) // DAY, [], {}
    # Times of day make a label a week old only as the eighth day begins.
    lag = 0 if at_once else delay + (delay > 0 and times.nunique() > days.nunique())
    for day, some in rows.groupby(days):
        for old in [old for old in unposted if old <= day - lag]:
            outcomes = unposted.pop(old)[[options["id_column"], "target"]].to_csv(index=False)
            path = f"/models/{model}/outcomes"
            server.http.post(path, content=outcomes, headers=CSV).raise_for_status()
        body = some.drop(columns="target").to_csv(index=False)
        answer = server.http.post(f"/predict?model={model}", content=body, headers=CSV)
        found = answer.raise_for_status().json()["predictions"]
        chances.append(pd.Series([p["probabilities"][positive] for p in found], some.index))
        if delay:
            unposted[day] = some
    return pd.concat(chances).reindex(rows.index)


def run(server, model, name, table, period, arguments):
    trains, sent, tested, counts = period
    content, options = table[trains].to_csv(index=False).encode(), OPTIONS[name]
    version = server.train(content, model, "target", arguments.method, **options)
    positive = version["positive_class"]
    chances = stream(server, model, table[sent], options, positive, arguments.at_once)
    found, reported = {}, version["metrics"]["per_class"][positive]
    for field, measure in (
        ("average_precision", average_precision_score),
        ("roc_auc", roc_auc_score),
    ):
        found[field, "report"] = reported[field]
        for title, rows in (("all test rows", table[tested]), ("protocol", table[counts])):
            found[field, title] = measure(rows["target"] == positive, chances[rows.index])
    print(model, {key: round(value, 4) for key, value in found.items()}, flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(OPTIONS))
    parser.add_argument("--method", default="auto")
    parser.add_argument("--at-once", action="store_true")
    arguments, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        for name in arguments.names:
            table = events.load(name)
            runs = [
                run(server, f"{name}-{number}", name, table, period, arguments)
                for number, period in enumerate(periods(name, table))
            ]
            results[name] = pd.DataFrame(runs).mean()
    print(pd.DataFrame(results).round(4).to_string())


if __name__ == "__main__":
    main()
