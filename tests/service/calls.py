"""Tables and checks that the service's tests share."""

from rarecast.synthetic import as_csv
from tests.made_tables import blobs
from tests.servers import wait_until

ROWS = blobs(270, 30)
TABLE = as_csv(ROWS)
QUICK = {"parameters": {"estimator": "logistic"}}
# Runs for many minutes unless it is stopped.
ENDLESS = {"parameters": {"estimator": "forest", "n_estimators": 10_000}, "folds": 20}


def assert_problem(response, status, code=None, says=""):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert code in (None, problem["code"]), problem
    assert says in problem["detail"]


def quick_version(server, name, table=TABLE, **options):
    return server.train(table, name, "y", **QUICK | options)


def start_endless_job(server, name, table=TABLE, **form):
    job = server.submit(table, name=name, target="y", method="none", options=ENDLESS, **form).json()
    return wait_until_fitting(server, job["id"])


def wait_until_fitting(server, job_id):
    def fitting():
        job = server.get(f"/jobs/{job_id}")
        assert job["status"] in ("queued", "running"), job
        return job if job["stage"] == "fitting" else None

    return wait_until(fitting)


def ended(server, job):
    return server.get(f"/jobs/{job['id']}", wait=300)


def stored_files(server):
    return {path for kind in ("datasets", "models") for path in server.data_dir.glob(f"{kind}/*/*")}


def total(server, path):
    return int(server.http.get(path, params={"limit": 1}).headers["X-Total-Count"])
