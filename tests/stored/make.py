"""Write a data folder with this version of rarecast, for later versions to open.

    python -m tests.stored.make tests/stored/format-N

Run it once when a format changes, and never for a folder that has been released.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from rarecast import synthetic
from tests.servers import Server

TRAINING = [
    row
    | {"seen": f"2026-03-{n % 28 + 1:02} {n % 24:02}:30"}
    | {"note": f"sent by doctor {n}, feels {'cold' if row['TSH'] and row['TSH'] > 4 else 'well'}"}
    for n, row in enumerate(synthetic.thyroid(300))
]
RECORDS = [
    *TRAINING[:8],
    TRAINING[8] | {"sex": "X", "TSH": None},
    TRAINING[9] | {"TSH": 60.0, "TT4": 50},
]
# Between them: every kind of scorer, of decision rule and of validation.
MODELS = {
    "forest": ("none", {"parameters": {"n_estimators": 10}, "goal": {"min_recall": 0.8}}),
    "dense": (
        "smote",
        {
            "parameters": {"estimator": "logistic"},
            "amount_column": "age",
            "goal": {"review_cost": 3},
        },
    ),
    "reweighted": ("class_weight", {"parameters": {"estimator": "knn"}}),
    "neighbours": ("ded_knn", {}),
    "cascade": ("ksid", {"subgroup_column": "sex", "bands": {"age": [50]}, "prevalence": 0.01}),
    "blend": ("easy_ensemble", {"parameters": {"n_estimators": 2, "rounds": 4}}),
    "auto": ("auto", {"validation": "stratified", "actions": {"refer": {"min_recall": 0.8}}}),
    "by_date": ("none", {"time_column": "seen", "time_gap": 3600, "folds": 3}),
    "by_number": ("c45", {"time_column": "age", "amount_column": "TT4", "ignore": ["TT4"]}),
    "overruled": ("c45_sampling", {}),
    "history": ("none", {"entity_columns": ["age"], "time_column": "seen", "time_gap": 3600}),
    "by_group": ("baboost", {"group_column": "age", "parameters": {"n_estimators": 5}}),
}


def fill(server):
    table = synthetic.as_csv(TRAINING)
    dataset = server.submit(
        table, "/datasets", target="diagnosis", options={"id_column": "patient_id", "folds": 2}
    ).json()
    for name, (method, options) in MODELS.items():
        server.submit(
            None, wait=300, dataset=dataset["id"], name=name, method=method, options=options
        )
    comparison = server.submit(
        None, "/compare", wait=300, dataset=dataset["id"], methods="c45"
    ).json()
    scores = {name: server.predict(name, RECORDS, explain=True)["predictions"] for name in MODELS}
    reports = {name: server.get(f"/models/{name}/versions/1") for name in MODELS}
    return {
        "records": RECORDS,
        "scores": scores,
        "reports": {n: {k: r[k] for k in ("rows", "metrics")} for n, r in reports.items()},
        "dataset": dataset["id"],
        "comparison": comparison["id"],
    }


def main(destination):
    with tempfile.TemporaryDirectory() as folder:
        with Server(folder) as server:
            expected = fill(server)
        with Server(folder, "api") as server:
            form = {
                "name": "queued",
                "method": "none",
                "options": {"parameters": {"estimator": "tree"}},
            }
            expected["queued"] = server.submit(None, dataset=expected["dataset"], **form).json()[
                "id"
            ]
        (server.data_dir / "rarecast.db.reserve").unlink(missing_ok=True)
        destination.mkdir()
        (destination / "expected.json").write_text(json.dumps(expected) + "\n")
        with tarfile.open(destination / "data.tar.xz", "w:xz") as archive:
            archive.add(server.data_dir, "data")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
