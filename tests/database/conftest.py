import os
import uuid

import pytest


@pytest.fixture(scope="session")
def postgres_url():
    """A server on which tests may create databases. .ci/run starts one."""
    if not (url := os.environ.get("NCGT_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server: set NCGT_TEST_POSTGRES to its URL")
    return url


@pytest.fixture
def postgres(postgres_url):
    """An empty database of this test's own: its URL, and an engine that can write to it."""
    import sqlalchemy as sa

    def engine_of(url, **options):
        url = url.set(drivername="postgresql+psycopg")
        return sa.create_engine(url, poolclass=sa.NullPool, **options)

    server, name = sa.make_url(postgres_url), f"test_{uuid.uuid4().hex}"
    with engine_of(server, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        url = server.set(database=name)
        yield url.render_as_string(hide_password=False), engine_of(url)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
