"""An import is all or nothing, and others carry on while it runs."""

import pytest

from hashkin import backend
from hashkin.engine.importing import import_items
from hashkin.engine.maintenance import Maintenance
from hashkin.errors import ConflictError, NotFoundError
from tests.engine.support import NAME, answers, batch, contents, count_rows, train, write


def batches_around(action):
    yield batch(30, prefix="a", seed=1)
    action()
    yield batch(30, prefix="b", seed=2)


def assert_holds_only(engine, count):
    Maintenance(engine).tick()
    tables = "items", "vectors", "staged", "imports"
    assert [count_rows(engine, table) for table in tables] == [count, count, 0, 0]


@pytest.mark.parametrize("existing", [0, 50])
def test_an_interrupted_import_leaves_nothing(engine, existing):
    def interrupt():
        raise KeyboardInterrupt

    if existing:
        write(engine, existing)
    with pytest.raises(KeyboardInterrupt):
        import_items(engine, NAME, batches_around(interrupt))
    assert len(backend.list_collections(engine)["collections"]) == bool(existing)
    assert_holds_only(engine, existing)


def test_a_new_collection_is_unseen_and_untouched_until_it_is_whole(engine):
    def look(*_):
        Maintenance(engine).tick()
        with pytest.raises(NotFoundError):
            contents(engine)

    assert import_items(engine, NAME, batches_around(look), progress=look).added == 60
    assert len(contents(engine)) == 60


def test_writing_and_retraining_go_on_during_an_import(engine, open_engine):
    def carry_on():
        write(engine, 5, prefix="a", seed=3, labelled=5)
        train(engine, seed=1)
        Maintenance(engine).tick()
        assert len(contents(engine)) == 55

    write(engine, 50)
    train(engine)
    report = import_items(engine, NAME, batches_around(carry_on))
    assert (report.added, report.updated) == (55, 5)
    assert_holds_only(engine, 110)

    in_turn = open_engine("in turn")
    write(in_turn, 50)
    train(in_turn)
    write(in_turn, 5, prefix="a", seed=3, labelled=5)
    train(in_turn, seed=1)
    by_id = {item["id"]: item for item in contents(engine)}
    write(in_turn, 30, prefix="a", seed=1)
    write(in_turn, 30, prefix="b", seed=2)
    assert by_id == {item["id"]: item for item in contents(in_turn)}
    distances = [
        [[result["distance"] for result in results] for results, _ in answers(each)]
        for each in (engine, in_turn)
    ]
    assert distances[0] == distances[1]


def test_an_import_taken_for_dead_cannot_publish_a_part(engine):
    def stall():
        with engine.database.write() as connection:
            connection.exec_driver_sql("UPDATE imports SET lease_ends = 1")
        assert_holds_only(engine, 50)

    write(engine, 50)
    with pytest.raises(ConflictError, match="stalled"):
        import_items(engine, NAME, batches_around(stall))
    assert_holds_only(engine, 50)


def test_an_import_does_not_outlive_its_collection(engine):
    def replace():
        backend.delete_collection(engine, NAME)
        write(engine, 5)

    write(engine, 50)
    with pytest.raises(ConflictError, match="deleted meanwhile"):
        import_items(engine, NAME, batches_around(replace))
    assert_holds_only(engine, 5)


def test_a_collection_created_meanwhile_is_not_replaced(engine):
    with pytest.raises(ConflictError, match="created during the import"):
        import_items(engine, NAME, batches_around(lambda: write(engine, 5)))
    assert_holds_only(engine, 5)
