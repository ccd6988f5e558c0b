"""The URLs that providers hand out work, and the others get one line without the password."""

import random
from urllib.parse import quote

import pytest

import hashkin
from hashkin.database_url import parse_postgres_url
from hashkin.errors import InvalidInputError
from tests.cli.running import Commands
from tests.engine.support import contents, write
from tests.waiting import free_port

pytest.importorskip("psycopg", reason="needs the postgres extra")

USUAL = {"user": "u", "password": "p", "host": "h", "dbname": "d"}


@pytest.mark.parametrize(
    ("url", "differences"),
    [
        ("postgres://u:p@h/d", {}),
        ("postgresql+psycopg://u:p@h/d\n", {}),
        ("postgres://u:p@h/d?schema=s&connection_limit=1&pool_timeout=0&pgbouncer=true", {}),
        (
            "postgres://u.ref:p@h:6543/d?sslmode=require&supa=base-pooler.x",
            {"user": "u.ref", "port": "6543", "sslmode": "require"},
        ),
        (
            "postgres://u:p@h/d?channel_binding=require&options=endpoint%3De%20-csearch_path%3Ds",
            {"channel_binding": "require", "options": "endpoint=e"},
        ),
        ("postgres://u:p@h/d?ssl=true", {"sslmode": "require"}),
        ("postgres://u:p@h/d?ssl=true&sslmode=verify-full", {"sslmode": "verify-full"}),
        ("postgres://u@server:p@h/d", {"user": "u@server"}),
        ("postgres://h:1/d?user=u@server&password=p", {"user": "u@server", "port": "1"}),
        ("postgres://u:p@[::1]:5/d", {"host": "::1", "port": "5"}),
        ("postgres://u:p@/d?host=/cloudsql/a:b:c", {"host": "/cloudsql/a:b:c"}),
        ("postgres://u:p@%2Frun%2Fpg/d", {"host": "/run/pg"}),
        *(
            (url, {"host": "a,b", "port": "1,2", "target_session_attrs": "read-write"})
            for url in ("postgres://u:p@a:1,b:2/d", "postgres://u:p@/d?host=a:1&host=b:2")
        ),
        *(
            (f"postgres://u:{password}@h/d", {"password": password})
            for password in ("a@b", "a/b", "a?b#c", "a:b[c]", "100%", "12/ab", "a+b &")
        ),
    ],
)
def test_what_libpq_is_given(url, differences):
    assert parse_postgres_url(url).parameters == USUAL | differences


def test_a_password_is_read_whole_or_refused_unquoted():
    chance, refused = random.Random(0), 0
    for _ in range(2000):
        password = "".join(chance.choices(["secret", *"@/?#:&=,[] "], k=6))
        escaped = parse_postgres_url(f"postgres://u:{quote(password, safe='')}@h/d")
        assert escaped.parameters == USUAL | {"password": password}
        try:
            assert parse_postgres_url(f"postgres://u:{password}@h/d") == escaped
        except InvalidInputError as error:
            refused += 1
            assert "secret" not in str(error)  # noqa: PT017
    assert 0 < refused < 400


def test_the_first_host_that_takes_writes_is_used(postgres, open_engine):
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{postgres.port}"
    extras = "schema=of_two_hosts&pgbouncer=true&connection_limit=1&sslmode=prefer"
    engine = open_engine(database_url=f"postgres://hashkin:a@b@{hosts}/postgres?{extras}")
    write(engine, 3)
    assert len(contents(engine)) == 3


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("/postgres?sslaccept=strict", "unknown parameter 'sslaccept'"),
        ("/postgres?password=a&secret=b", "percent-encoded"),
        ("x/postgres", "percent-encoded"),
        ("/postgres?connect_timeout=soon", "whole seconds"),
        ("/postgres?sslmode=sometimes", "invalid sslmode"),
        ("/postgres?sslmode=require", "does not support SSL"),
        (f"/postgres?schema={'s' * 64}", "63"),
        ("/missing", "does not exist"),
    ],
)
def test_a_url_that_cannot_work_gets_one_line(postgres, tmp_path, ending, said):
    url = f"postgresql://hashkin:secret@127.0.0.1:{postgres.port}{ending}"
    line = Commands(tmp_path, url).refusal("vacuum")
    assert said in line
    assert "secret" not in line


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_of_another_encoding(postgres, tmp_path, encoding):
    url = postgres.whole_database(f"TEMPLATE template0 ENCODING {encoding} LOCALE_PROVIDER libc")
    with hashkin.open(tmp_path, database=url) as client:
        client.index(["é"], [[1, 0]], labels=["ü"])
        if encoding == "LATIN1":
            with pytest.raises(InvalidInputError, match="encoding is UTF8"):
                client.index(["猫"], [[0, 1]])
        else:
            client.index(["猫"], [[0, 1]])
        found = [result.id for result in client.query([1, 0])]
    assert found == (["é"] if encoding == "LATIN1" else ["é", "猫"])
