"""Which schema a deployment takes, among other programs' tables and other deployments."""

import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from hashkin.engine.maintenance import Maintenance
from hashkin.errors import InvalidInputError
from hashkin.store import collections
from tests.engine.support import NAME, answers, contents, files, write
from tests.postgres import run_sql

DEPLOYED = "SELECT schemaname FROM pg_tables WHERE tablename = 'hashkin_version' ORDER BY 1"


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.whole_database()


@pytest.fixture
def url(database):
    """For a role that, unlike the owner, has no schema's name."""
    for (name,) in run_sql(database, "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_|_s'"):
        run_sql(database, f'DROP SCHEMA "{name}" CASCADE')
    run_sql(database, "CREATE SCHEMA public")
    return as_new_role(database, "SUPERUSER")[1]


def as_new_role(url, options=""):
    role = f"r{uuid.uuid4().hex}"
    run_sql(url, f"CREATE ROLE {role} LOGIN {options}")
    return role, f"postgresql://{role}@{url.partition('@')[2]}"


def test_new_tables_keep_clear_of_another_programs(url, open_engine):
    run_sql(url, "CREATE TABLE jobs AS SELECT 'theirs' AS title")
    with pytest.raises(InvalidInputError, match=r'"jobs" already exists.*\?schema=NAME'):
        write(open_engine(database_url=f"{url}?schema=public"), 1)
    engines = [open_engine(str(number), database_url=url) for number in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, engines, [1, 2, 3]))
    assert len(contents(open_engine(database_url=url))) == 3
    assert run_sql(url, DEPLOYED) == [("hashkin",)]
    assert run_sql(url, "SELECT * FROM public.jobs") == [("theirs",)]


def test_an_earlier_releases_tables_and_index_folder_stay_in_use(postgres, url, open_engine):
    make_tables(url, "0002")
    engine = open_engine(database_url=url)
    write(engine, 20)
    expected, built = answers(engine), {path.stat().st_ino for path in files(engine)}
    assert run_sql(url, DEPLOYED) == [("public",)]
    digest = hashlib.sha256(url.partition("@")[2].encode()).hexdigest()
    engine.index_root.rename(engine.settings.data / f"indexes-{digest[:12]}")
    again = open_engine(database_url=url)
    assert {path.stat().st_ino for path in files(again)} == built != set()
    assert answers(again) == expected


def make_tables(url, revision):
    """Make the tables as releases up to 0.2 did: wherever the search path leads."""
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import NullPool, create_engine

    engine = create_engine(url.replace("postgresql", "postgresql+psycopg"), poolclass=NullPool)
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection, "version_table": "hashkin_version"})
        config.set_main_option("script_location", "hashkin.migrations:.")
        command.upgrade(config, revision)


def test_a_deployment_further_down_the_search_path_is_never_taken_over(url, open_engine):
    first = open_engine(database_url=f"{url}?schema=public")
    write(first, 5)
    run_sql(url, "CREATE SCHEMA second")
    on_path = f"{url}?options=-c%20search_path%3Dsecond,public"
    with pytest.raises(InvalidInputError, match=r"'second'.*'public'.*\?schema=NAME"):
        write(open_engine(database_url=on_path), 7, seed=1)
    write(open_engine(database_url=f"{url}?schema=second"), 7, seed=1)
    assert [len(contents(e)) for e in (first, open_engine(database_url=on_path))] == [5, 7]

    write(open_engine(database_url=f"{url}?schema=hashkin"), 1)
    with pytest.raises(InvalidInputError, match="'hashkin' and 'public'"):
        contents(open_engine(database_url=url))
    with pytest.raises(InvalidInputError, match="has no schema"):
        contents(open_engine(database_url=f"{url}?options=-csearch_path%3Dmistyped"))


def test_two_schemas_share_neither_index_files_nor_locks(url, open_engine):
    role, of_role = as_new_role(url)
    run_sql(url, f"CREATE SCHEMA AUTHORIZATION {role}")
    one, *others = (
        open_engine(database_url=own) for own in (url, f"{url}?schema=Odd%20%25s'name", of_role)
    )
    write(one, 10)
    answers(one)
    built = files(one)
    with one.database.write() as connection:
        collections.lock_name(connection, NAME)
        for other in others:
            write(other, 3)
            Maintenance(other).tick()
    assert files(one) == built != []
    assert [len(contents(engine)) for engine in (one, *others)] == [10, 3, 3]


def test_a_role_that_may_not_create_schemas(url, open_engine):
    role, limited = as_new_role(url)
    run_sql(url, f"GRANT USAGE ON SCHEMA public TO {role}")
    for refused in (limited, f"{limited}?schema=mine"):
        with pytest.raises(InvalidInputError, match=r"permission denied.*\?schema=NAME"):
            write(open_engine(database_url=refused), 1)
    run_sql(url, f"GRANT CREATE ON SCHEMA public TO {role}")
    write(open_engine(database_url=limited), 4)
    assert run_sql(url, DEPLOYED) == [("public",)]
    assert len(contents(open_engine(database_url=url))) == 4
