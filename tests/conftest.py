import os
import shutil

import pytest

from tests.servers import Bucket, Postgres, postgres_folder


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
