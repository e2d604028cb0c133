import pytest

from rarecast import synthetic
from tests.servers import Server, wait_until
from tests.service.browser import opened


@pytest.fixture(scope="session")
def on_sqlite(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("sqlite")) as running:
        yield running


@pytest.fixture(scope="session")
def on_postgresql(tmp_path_factory, postgres):
    with Server(
        tmp_path_factory.mktemp("postgresql"), database_url=postgres.new_database()
    ) as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request):
    """One running service per database. Tests share it, so each uses model names of its own."""
    running = request.getfixturevalue(f"on_{request.param}")
    # A job that an earlier file left running would store its files in the middle of a test.
    wait_until(lambda: all(job["finished_at"] for job in running.get("/jobs")))
    return running


@pytest.fixture(scope="module")
def thyroid(server):
    """Version 1 of the model `thyroid`, which no test changes."""
    if server.http.get("/models/thyroid").status_code == 404:
        table = synthetic.as_csv(synthetic.thyroid(1500))
        server.train(table, "thyroid", "diagnosis", "smote", id_column="patient_id")
    return server.get("/models/thyroid/versions/1")


@pytest.fixture
def page(on_sqlite):
    with opened(on_sqlite) as browser_page:
        yield browser_page
