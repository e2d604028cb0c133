from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from rarecast.auth.keys import set_first_key
from rarecast.infra.db import Database
from rarecast.infra.errors import ServiceError
from rarecast.infra.migration import migrate_database
from rarecast.infra.settings import Settings
from rarecast.infra.tables import Base


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    url = (
        request.getfixturevalue("postgres").new_database()
        if request.param == "postgresql"
        else None
    )
    return Settings(data_dir=tmp_path, database_url=url, api_key=None)


def is_ours(name, kind, parents):
    # On SQLite, DBOS's tables stand beside ours.
    return kind != "table" or name in Base.metadata.tables


def test_migrations_run_side_by_side_and_make_the_declared_tables(settings):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: migrate_database(settings, set_first_key), range(3)))
    with Database(settings).begin() as session:
        context = MigrationContext.configure(session.connection(), opts={"include_name": is_ours})
        assert compare_metadata(context, Base.metadata) == []
        assert session.connection().exec_driver_sql("SELECT count(*) FROM api_keys").scalar() == 1


def test_a_database_from_a_newer_release_is_refused(settings):
    migrate_database(settings)
    with Database(settings).begin() as session:
        session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ServiceError, match="newer rarecast"):
        migrate_database(settings)
