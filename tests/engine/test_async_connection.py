"""Queries awaited over a connection to PostgreSQL are fresh and whole, or declined."""

import asyncio
import random
import time

import numpy as np
import pytest
from sqlalchemy import func, select

from hashkin import backend
from hashkin.engine import importing, searching, writing
from hashkin.filters import parse_filter
from hashkin.index import Search
from hashkin.items import ItemEdit
from hashkin.store import postgresql
from hashkin.store.sql import Statement
from tests.engine.metering import metering
from tests.engine.support import NAME, QUERIES, answers, batch, shown, train, write
from tests.postgres import Postgres, why_missing
from tests.waiting import wait_until


class Asker:
    """A serving process's engine, connection and event loop."""

    def __init__(self, engine):
        self.engine, self.connection, self._loop = (
            engine,
            engine.database.async_connection(),
            asyncio.Runner(),
        )
        self.run = self._loop.run

    def __enter__(self):
        self.connect()
        return self

    def __exit__(self, *exception):
        self.run(self.connection.aclose())
        self._loop.close()

    def connect(self):
        async def until_free():
            async with asyncio.timeout(60):
                while not self.connection.is_free():
                    await asyncio.sleep(0.01)

        self.run(until_free())

    def ask(self, *queries):
        tried = searching.attempt(self.engine, NAME, queries)
        found = tried and tried.answers(self.run(tried.expected.fetch_over(self.connection)))
        return found and [shown(answer) for answer in found]


def query(vector=QUERIES[0], filter_=None):
    return searching.Query(np.array([vector], np.float32), Search(mode="similar", k=5), filter_)


def in_transaction(engine, *queries):
    return list(map(shown, searching.in_transaction(engine, NAME, queries)))


@pytest.fixture
def processes(postgres, open_engine, monkeypatch):
    # A busy machine must not pass for a frozen server.
    monkeypatch.setattr("hashkin.store.async_connection._PATIENCE_SECONDS", 60)
    url = postgres.new_database()
    writer, reader = open_engine("writer", database_url=url), open_engine(database_url=url)
    write(writer, 100)
    train(writer)
    answers(reader)
    with Asker(reader) as asker:
        yield writer, asker


def test_answers_equal_a_transactions_after_any_few_changes(processes):
    writer, asker = processes
    low = parse_filter({"row": {"$lt": 2}}, writer.settings)
    queries = [query(vector, own) for vector in QUERIES for own in (None, low)]
    in_transaction(asker.engine, *queries)
    chance = random.Random(0)

    def a_result():
        ((found, _),) = in_transaction(writer, chance.choice(queries))
        return chance.choice(found)["id"]

    changes = [
        lambda turn: write(writer, 3, prefix=f"new{turn}-", seed=turn),
        lambda turn: write(writer, 3, seed=turn),
        lambda turn: writing.delete_items(writer, NAME, [a_result()]),
        lambda turn: writing.edit_items(
            writer, NAME, [ItemEdit(a_result(), ["é"], {"row": turn % 4})]
        ),
    ]
    write(writer, 20, prefix="low")
    for turn in range(60):
        for change in chance.choices(changes, k=turn % 4):
            change(turn)
        expected = in_transaction(writer, *queries)
        assert asker.ask(*queries) == (None if turn % 4 or not turn else expected)
        in_transaction(asker.engine, *queries)
        assert asker.ask(*queries) == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda engine: write(engine, 33, prefix="new", seed=5),
        lambda engine: train(engine, seed=1),
        lambda engine: backend.delete_collection(engine, NAME),
        lambda engine: (backend.delete_collection(engine, NAME), write(engine, 100, seed=5)),
    ],
    ids=["many items", "a new model", "no collection", "a new collection of that name"],
)
def test_a_view_that_is_behind_is_declined(processes, change):
    writer, asker = processes
    assert asker.ask(query())
    change(writer)
    assert asker.ask(query()) is None


def test_a_query_may_find_nothing(processes):
    writer, asker = processes
    hopeless = query(filter_=parse_filter({"row": -1}, writer.settings))
    assert in_transaction(asker.engine, hopeless) == asker.ask(hopeless) == [([], 1)]


def test_a_second_statement_at_once_is_declined(processes):
    _, asker = processes
    expected = searching.attempt(asker.engine, NAME, [query()]).expected

    async def two():
        return await asyncio.gather(
            asker.connection.read_once(Statement(select(func.pg_sleep(0.2)))),
            expected.fetch_over(asker.connection),
        )

    first, second = asker.run(two())
    assert (len(first), second) == (1, None)
    assert asker.run(expected.fetch_over(asker.connection)).keys() == set(expected.keys)


def test_work_does_not_grow_with_the_collection(processes):
    writer, asker = processes
    flush = Statement(select(func.pg_stat_force_next_flush()))

    def pages_of_a_query(turn):
        write(writer, 3, prefix=f"new{turn}-", seed=turn)
        in_transaction(asker.engine, query())
        before = work_so_far()
        assert asker.ask(query())
        asker.run(asker.connection.read_once(flush))
        return work_so_far() - before

    with metering(writer) as work_so_far:
        in_transaction(writer, query())
        few = [pages_of_a_query(turn) for turn in range(15)][-1]
        importing.import_items(writer, NAME, [batch(15_000, prefix="many")])
        in_transaction(asker.engine, query())
        time.sleep(postgresql.PLAN_SECONDS)
        assert 0 < pages_of_a_query(15) <= 3 * few + 20


@pytest.mark.skipif(bool(why_missing()), reason=why_missing() or "")
def test_a_frozen_or_restarted_server_is_declined_and_then_reached_again(open_engine):
    with Postgres() as server:
        engine = open_engine(database_url=server.new_database())
        write(engine, 100)
        expected = in_transaction(engine, query())

        def answers_again():
            asker.connect()
            return asker.ask(query()) == expected

        with Asker(engine) as asker:
            with server.frozen():
                assert asker.ask(query()) is None
            wait_until(answers_again, "the connection answers")
            server.stop()
            assert asker.ask(query()) is None
            server.start()
            wait_until(answers_again, "the connection answers")
