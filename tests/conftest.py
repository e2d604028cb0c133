import os
import re
import shutil

import pytest

from tests.servers import Bucket, Postgres, postgres_folder

ALWAYS_ON_POSTGRESQL = ("main_job", "decision_log", "deletion", "migrations", "features_equal")

# A long file that starts last would leave the other process idle.
LONGEST_FIRST = (
    "walk_throughs",
    "lifecycle",
    "test_history",
    "every_method",
    "service/",
    "training",
)


@pytest.fixture(scope="session")
def postgres():
    if not postgres_folder():
        pytest.skip("PostgreSQL's server is not installed (Debian: apt-get install postgresql)")
    with Postgres() as server:
        yield server


@pytest.fixture
def bucket(tmp_path):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed (conda-forge: seaweedfs)")
    with Bucket(tmp_path / "s3") as server:
        yield server


def pytest_sessionfinish(session):
    """CI installs everything, so a skip there means that something went untested."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nCI allows no skipped test.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` runs a test on both databases only where their SQL differs most."""
    items.sort(key=lambda item: [part not in item.location[0] for part in LONGEST_FIRST])
    for item in items:
        both = re.search(r"[\[-]postgresql[]-]", item.name)
        if both and not any(part in item.nodeid for part in ALWAYS_ON_POSTGRESQL):
            item.add_marker(pytest.mark.slow)
