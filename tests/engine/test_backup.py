import dataclasses

import pytest

from hashkin import backend
from hashkin.engine import cleanup, writing
from hashkin.engine.importing import import_items
from hashkin.engine.maintenance import Maintenance
from hashkin.errors import ConflictError, DamagedFileError, InvalidInputError, NotFoundError
from hashkin.items import Picture
from hashkin.store.backup import back_up, restore
from tests.engine import support
from tests.engine.support import (
    NAME,
    activate,
    answers,
    batch,
    contents,
    count_rows,
    train,
    write,
)

PICTURE = Picture(b"\x00\xff picture", "image/webp")


def fill(engine):
    write(engine, 120, labelled=40)
    train(engine)
    train(engine, seed=1)
    writing.delete_items(engine, NAME, ["i7"])
    pictured = dataclasses.replace(batch(2), pictures=[PICTURE, None])
    writing.write_items(engine, "photos", pictured, metric="cosine")


def everything(engine):
    names = [collection.name for collection in backend.list_collections(engine)["collections"]]
    described = {
        n: (contents(engine, n), answers(engine, n), backend.stats(engine, n)) for n in names
    }
    return (
        described,
        backend.list_models(engine, NAME)["models"],
        support.picture(engine, "photos", "i0"),
    )


@pytest.fixture
def saved(open_engine, tmp_path):
    source = open_engine("source")
    fill(source)
    back_up(source.database, tmp_path / "saved")
    return tmp_path / "saved"


@pytest.mark.parametrize("into", ["sqlite", "postgresql"])
def test_a_backup_moves_everything_between_databases(engine, open_engine, request, tmp_path, into):
    fill(engine)
    back_up(engine.database, tmp_path / "saved")
    url = request.getfixturevalue("postgres").new_database() if into == "postgresql" else None
    target = open_engine("target", database_url=url)
    restore(target.database, tmp_path / "saved", tmp_path)
    assert everything(target) == everything(engine)
    for each in (engine, target):
        write(each, 10, prefix="late")
        import_items(each, "third", [batch(5)])
        activate(each, 1)
    assert everything(target) == everything(engine)


def test_a_backup_is_one_moment_and_holds_no_writer_up(engine, open_engine, tmp_path):
    fill(engine)
    seen = []

    def write_meanwhile(stage, done):
        if done:  # the snapshot begins with the first table
            seen.append(stage)
            write(engine, 130, seed=len(seen))

    before = everything(engine)
    back_up(engine.database, tmp_path / "saved", write_meanwhile)
    target = open_engine("target")
    restore(target.database, tmp_path / "saved", tmp_path)
    assert len(seen) > 5
    assert everything(target) == before


def test_a_backup_leaves_out_an_import_under_way(engine, open_engine, tmp_path):
    def batches():
        yield batch(30)
        back_up(engine.database, tmp_path / "saved")

    write(engine, 5)
    import_items(engine, "new", batches())
    target = open_engine("target")
    restore(target.database, tmp_path / "saved", tmp_path)
    Maintenance(target).tick()
    assert [count_rows(target, table) for table in ("collections", "vectors")] == [1, 5]


def test_restore_refuses_a_target_with_data(engine, saved, tmp_path):
    write(engine, 5, "mine")
    before = contents(engine, "mine")
    with pytest.raises(ConflictError, match="'mine'"):
        restore(engine.database, saved, tmp_path)
    assert contents(engine, "mine") == before


def test_a_backup_overwrites_nothing(open_engine, saved):
    before, database = saved.read_bytes(), open_engine("source").database
    with pytest.raises(ConflictError, match="exists"):
        back_up(database, saved)
    with pytest.raises(InvalidInputError, match="no folder"):
        back_up(database, saved.with_name("typo") / "saved")
    assert saved.read_bytes() == before


def test_a_damaged_backup_is_refused(open_engine, saved, tmp_path):
    whole, target = saved.read_bytes(), open_engine()
    flipped = bytearray(whole)
    flipped[whole.index(batch(120).vectors[60].tobytes())] ^= 1  # no structure of SQLite's
    for damaged in (b"", b"id,label\n", whole[: len(whole) // 2], whole[:-1], flipped):
        saved.write_bytes(damaged)
        with pytest.raises(DamagedFileError, match="not a hashkin backup"):
            restore(target.database, saved, tmp_path)
        assert saved.read_bytes() == damaged
    assert backend.list_collections(target)["collections"] == []
    assert list(tmp_path.glob(".hashkin-draft-*")) == []


def test_clearing_a_deleted_collection_spares_one_restored_in_its_place(
    engine, open_engine, saved, tmp_path, monkeypatch
):
    write(engine, 50)
    deleted = engine.require(NAME)
    backend.delete_collection(engine, NAME)
    in_steps = cleanup._in_steps

    def restore_first(*arguments):
        restore(engine.database, saved, tmp_path)
        in_steps(*arguments)

    monkeypatch.setattr(cleanup, "_in_steps", restore_first)
    with pytest.raises(NotFoundError):
        cleanup.clear_leftovers(engine, deleted.id)
    assert engine.require(NAME).id == deleted.id
    assert everything(engine) == everything(open_engine("source"))
