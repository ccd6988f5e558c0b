"""The optimistic path answers freshly or declines, and never waits. The other always answers."""

import threading

import numpy as np
import pytest

from hashkin import backend
from hashkin.engine import loaded_index, searching, writing
from hashkin.engine.changes import changes_since
from hashkin.index import Search
from hashkin.items import ItemEdit
from tests.engine.support import NAME, QUERIES, answers, batch, set_recall, shown, train, write


@pytest.fixture
def processes(open_engine, database_url):
    writer, reader = (open_engine(database_url=database_url) for _ in range(2))
    write(writer, 100)
    train(writer)
    answers(reader)
    return writer, reader


def query(vector):
    return searching.Query(np.array([vector], np.float32), Search(mode="similar", k=1))


def optimistic(engine, vector=QUERIES[0]):
    tried = searching.attempt(engine, NAME, [query(vector)])
    found = tried and tried.answers(tried.expected.fetch(engine.database))
    return found and shown(found[0])


def transactional(engine, vector=QUERIES[0]):
    return shown(searching.in_transaction(engine, NAME, [query(vector)])[0])


def test_a_transaction_catches_up_for_the_queries_after_it(processes):
    writer, reader = processes
    new = batch(3, prefix="new", seed=5)
    writing.write_items(writer, NAME, new)
    assert optimistic(reader, new.vectors[1]) is None
    found = transactional(reader, new.vectors[1])
    assert found[0][0]["id"] == "new1"
    assert optimistic(reader, new.vectors[1]) == found


@pytest.mark.parametrize(
    "change",
    [
        lambda engine: writing.delete_items(engine, NAME, ["i1"]),
        lambda engine: writing.edit_items(engine, NAME, [ItemEdit("i1", ["a"])]),
        lambda engine: set_recall(engine, NAME, 0.9),
        lambda engine: train(engine, seed=1),
        lambda engine: (backend.delete_collection(engine, NAME), write(engine, 100, seed=5)),
    ],
    ids=["a deletion", "an edit", "a recall", "a new model", "a new collection of that name"],
)
def test_any_change_is_noticed(processes, change):
    writer, reader = processes
    assert optimistic(reader)
    change(writer)
    assert optimistic(reader) is None
    assert transactional(reader) == transactional(writer)


def test_another_threads_catching_up_is_not_waited_for(processes, monkeypatch):
    writer, reader = processes
    write(writer, 3, prefix="new", seed=5)
    reading, may_go_on = threading.Event(), threading.Event()
    other = threading.Thread(target=transactional, args=[reader])

    def slow_changes(*arguments):
        reading.set()
        may_go_on.wait(60)
        return changes_since(*arguments)

    monkeypatch.setattr(loaded_index, "changes_since", slow_changes)
    other.start()
    try:
        assert reading.wait(60)
        assert optimistic(reader) is None
    finally:
        may_go_on.set()
        other.join()
    assert optimistic(reader) is not None
