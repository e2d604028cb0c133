"""A model with its decision log on, and payments for it to score."""

from rarecast import synthetic
from rarecast.synthetic import as_csv

QUICK = {"parameters": {"n_estimators": 20}, "folds": 2, "id_column": "payment_id"}
CSV = {"Content-Type": "text/csv"}


def payments(rows, seed=1, prefix="N"):
    made = synthetic.fraud(rows, seed)
    return [row | {"payment_id": f"{prefix}{n}"} for n, row in enumerate(made)]


def logged_model(server, name, rows=None, **options):
    server.train(as_csv(rows or payments(2500, 0, "T")), name, "outcome", **QUICK | options)
    configure(server, name, log=True)
    return name


def configure(server, name, **settings):
    return server.http.patch(f"/models/{name}", json=settings).raise_for_status().json()


def tell(server, name, rows):
    body = [{"id": row["payment_id"], "label": row["outcome"]} for row in rows]
    return server.http.post(f"/models/{name}/outcomes", json=body).raise_for_status().json()
