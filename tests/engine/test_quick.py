"""The paths that run on the event loop answer freshly, or decline: they never wait."""

import threading

import numpy as np
import pytest

from hashkin.engine import catalogue, loaded_index, quick, searching, writing
from hashkin.engine.changes import changes_since
from hashkin.index import Search
from tests.engine.support import NAME, QUERIES, answers, batch, plain, train, write


@pytest.fixture
def processes(open_engine):
    writer, reader = open_engine(), open_engine()
    write(writer, 100)
    train(writer)
    answers(reader)
    return writer, reader


def nearest(path, engine, vector=QUERIES[0]):
    query = searching.Query(np.array([vector], np.float32), Search(mode="similar", k=1), None)
    found = path(engine, NAME, [query])
    return found and plain(found[0].results[0])[0]["id"]


def test_a_few_changes_are_caught_up_with_at_once(processes):
    writer, reader = processes
    new = batch(3, prefix="new", seed=5)
    writing.write_items(writer, NAME, new)
    assert nearest(quick.answers_if_current, reader, new.vectors[1]) is None
    assert nearest(quick.answers_if_near, reader, new.vectors[1]) == "new1"
    assert nearest(quick.answers_if_current, reader, new.vectors[1]) == "new1"

    writing.delete_items(writer, NAME, ["new1"])
    assert nearest(quick.answers_if_near, reader, new.vectors[1]) not in (None, "new1")


@pytest.mark.parametrize(
    "change",
    [
        lambda engine: write(engine, 200, prefix="new", seed=5),
        lambda engine: train(engine, seed=1),
        lambda engine: (catalogue.delete_collection(engine, NAME), write(engine, 100, seed=5)),
    ],
    ids=["many items", "a new model", "a new collection of that name"],
)
def test_long_work_is_left_to_a_thread(processes, change):
    writer, reader = processes
    change(writer)
    assert nearest(quick.answers_if_near, reader) is None
    assert nearest(quick.answers_now, reader) == nearest(quick.answers_now, writer)


def test_another_threads_catching_up_is_not_waited_for(processes, monkeypatch):
    writer, reader = processes
    write(writer, 3, prefix="new", seed=5)
    reading, may_go_on = threading.Event(), threading.Event()
    other = threading.Thread(target=nearest, args=(quick.answers_now, reader))

    def slow_changes(*arguments):
        reading.set()
        may_go_on.wait(60)
        return changes_since(*arguments)

    monkeypatch.setattr(loaded_index, "changes_since", slow_changes)
    other.start()
    try:
        assert reading.wait(60)
        assert nearest(quick.answers_if_near, reader) is None
    finally:
        may_go_on.set()
        other.join()
    assert nearest(quick.answers_if_near, reader) is not None
