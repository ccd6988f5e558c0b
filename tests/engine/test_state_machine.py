"""Random operations through two engines, against a dictionary and brute force.

To run it long: STATE_MACHINE_EXAMPLES=500 STATE_MACHINE_SEED=1 pytest THIS_FILE
"""

import os
import shutil
import tempfile
from pathlib import Path

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hashkin import backend
from hashkin.engine import importing, writing
from hashkin.engine.core import Engine
from hashkin.engine.maintenance import Maintenance
from hashkin.errors import NotFoundError
from hashkin.filters import parse_filter
from hashkin.items import ItemBatch, ItemEdit
from hashkin.settings import Settings
from hashkin.trainer.pipeline import encode_locally
from tests.engine import support
from tests.engine.support import MODES, NAME

EXAMPLES = int(os.environ.get("STATE_MACHINE_EXAMPLES", 12))
SEED = int(os.environ.get("STATE_MACHINE_SEED", 0))

FILTERS = [
    (None, lambda id_, item: True),
    ({"$label": "a"}, lambda id_, item: "a" in item["labels"]),
    ({"$label": {"$exists": False}}, lambda id_, item: not item["labels"]),
    ({"n": {"$gte": 2}}, lambda id_, item: item["metadata"].get("n", 0) >= 2),
    ({"n": {"$ne": 1}}, lambda id_, item: item["metadata"].get("n") != 1),
    (
        {"$or": [{"$id": {"$lt": "2"}}, {"m": 0}]},
        lambda id_, item: id_ < "2" or item["metadata"].get("m") == 0,
    ),
]

sides = st.integers(0, 1)
ids = st.integers(0, 39).map(str)
# Small whole numbers: distances are exact, and ties are common.
vectors = st.lists(st.integers(-3, 3), min_size=4, max_size=4)
labels = st.none() | st.lists(st.sampled_from("abc"), max_size=2, unique=True)
metadata = st.none() | st.dictionaries(st.sampled_from("nm"), st.integers(0, 3))
writes = st.dictionaries(ids, st.tuples(vectors, labels, metadata), min_size=1, max_size=12)
removals = st.lists(ids, min_size=1, max_size=8, unique=True)


class Store(RuleBasedStateMachine):
    """With SQLite the engines share a folder, as workers do. With PostgreSQL each has its own."""

    def __init__(self, database_url):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="hashkin-machine-"))
        self.database_url = database_url
        self.engines = []
        self.items = {}
        self.model = None

    @initialize(compact_after=st.sampled_from([2, 10, 1000]), forgets=st.booleans(), first=writes)
    def start(self, compact_after, forgets, first):
        for side in range(2):
            settings = Settings(
                data=self.folder / str(side if self.database_url else 0),
                database_url=self.database_url,
                compact_after=compact_after,
                history_seconds=1e-9 if forgets else 3600,
                models_kept=3,
            )
            self.engines.append(Engine(settings))
        self.recreate(0, first)

    def teardown(self):
        for engine in self.engines:
            engine.close()
        shutil.rmtree(self.folder)

    def _expect(self, written):
        for id_, (vector, labels, metadata) in written.items():
            item = self.items.setdefault(id_, {"labels": [], "metadata": {}})
            given = {"vector": vector, "labels": labels, "metadata": metadata}
            item |= {name: value for name, value in given.items() if value is not None}

    @rule(side=sides, written=writes)
    def write(self, side, written):
        writing.write_items(self.engines[side], NAME, as_batch(written.items()))
        self._expect(written)

    @rule(side=sides, written=writes, prune=st.sampled_from([False, False, True]))
    def import_(self, side, written, prune):
        entries = list(written.items())
        batches = [as_batch(entries[start : start + 5]) for start in range(0, len(entries), 5)]
        report = importing.import_items(self.engines[side], NAME, batches, prune=prune)
        gone = set(self.items) - set(written) if prune else set()
        assert (report.added, report.deleted) == (len(set(written) - set(self.items)), len(gone))
        self.items = {id_: item for id_, item in self.items.items() if id_ not in gone}
        self._expect(written)

    @rule(side=sides, doomed=removals)
    def delete(self, side, doomed):
        existed = [self.items.pop(id_) for id_ in doomed if id_ in self.items]
        assert writing.delete_items(self.engines[side], NAME, doomed) == len(existed)

    @rule(side=sides, chosen=st.sampled_from(FILTERS[1:]))
    def delete_matching(self, side, chosen):
        engine, (source, passes) = self.engines[side], chosen
        doomed = [id_ for id_, item in self.items.items() if passes(id_, item)]
        filter_ = parse_filter(source, engine.settings)
        assert writing.delete_matching(engine, NAME, filter_) == len(doomed)
        self.items = {id_: item for id_, item in self.items.items() if id_ not in doomed}

    @precondition(lambda self: self.items)
    @rule(side=sides, place=st.integers(0, 99), new=labels, merged=metadata, fails=st.booleans())
    def label(self, side, place, new, merged, fails):
        id_ = list(self.items)[place % len(self.items)]
        edits = [ItemEdit(id_, new, merged)]
        if fails:
            with pytest.raises(NotFoundError):
                writing.edit_items(self.engines[side], NAME, [*edits, ItemEdit("unknown")])
            return
        writing.edit_items(self.engines[side], NAME, edits)
        item = self.items[id_]
        self._expect({id_: (None, new, item["metadata"] | (merged or {}))})

    @precondition(lambda self: len(self.items) >= 2)
    @rule(
        side=sides,
        seed=st.integers(0, 9),
        shelve=st.sampled_from([False, False, True]),
        meanwhile=st.none() | st.tuples(writes, removals),
    )
    def retrain(self, side, seed, shelve, meanwhile):
        engine, pending = self.engines[side], [meanwhile] if meanwhile else []

        def encode(*arguments):
            for written, doomed in pending:
                self.write(1 - side, written)
                self.delete(1 - side, doomed)
                self.compact(1 - side)
            return encode_locally(*arguments)

        job = support.submit(engine, "never" if shelve else "always", seed=seed, bits=16)
        job = support.run(engine, job, encode=encode)
        assert job.state == "succeeded", job.error
        self.model = self.model if shelve else job.model

    @precondition(lambda self: self.model)
    @rule(side=sides, place=st.integers(0, 2))
    def roll_back(self, side, place):
        kept = backend.list_models(self.engines[side], NAME)["models"]
        self.model = kept[place % len(kept)].version
        support.activate(self.engines[side], self.model)

    @rule(side=sides)
    def compact(self, side):
        Maintenance(self.engines[side]).tick()

    @rule(side=sides, loses_files=st.booleans())
    def restart(self, side, loses_files):
        old = self.engines[side]
        old.close()
        if loses_files:
            shutil.rmtree(old.index_root, ignore_errors=True)
        self.engines[side] = Engine(old.settings)

    @precondition(lambda self: len(self.items) < 3)
    @rule(side=sides, first=writes)
    def recreate(self, side, first):
        backend.delete_collection(self.engines[side], NAME)
        self.items, self.model = {}, None
        self.write(side, first)

    @rule(vector=vectors, k=st.integers(1, 50), chosen=st.sampled_from(FILTERS))
    def both_answer(self, vector, k, chosen):
        first, second = (self._checked(engine, vector, k, *chosen) for engine in self.engines)
        assert first == second
        self._check_contents(self.engines[1])

    @invariant()
    def first_engine_agrees(self):
        """The second is left alone, so that it falls behind."""
        self._check_contents(self.engines[0])
        self._checked(self.engines[0], [1, 0, -1, 2], 50, *FILTERS[3])

    def _check_contents(self, engine):
        fields = "id", "vector", "labels", "metadata"
        found = [{name: item[name] for name in fields} for item in support.contents(engine)]
        assert found == [{"id": id_} | item for id_, item in self.items.items()]
        labelled = sum(bool(item["labels"]) for item in self.items.values())
        assert engine.require(NAME).labelled_count == labelled

    def _checked(self, engine, vector, k, source, passes):
        passing = {id_: item for id_, item in self.items.items() if passes(id_, item)}
        filter_, answers = parse_filter(source, engine.settings), {}
        for mode in MODES if self.model else ["exact"]:
            results, model = support.search(engine, vector, filter_=filter_, k=k, mode=mode)
            answers[mode] = {result["id"]: result["distance"] for result in results}
            assert model == self.model
            assert len(results) == len(answers[mode]) == min(k, len(passing))
            assert set(answers[mode]) <= set(passing)
        rows = np.array([vector, *(item["vector"] for item in passing.values())], np.float32)
        assert_nearest(answers["exact"], passing, np.linalg.norm(rows[1:] - rows[0], axis=1))
        if self.model:
            bits = np.unpackbits(
                engine.active_model(engine.require(NAME)).encode(rows).codes, axis=1
            )
            assert_nearest(answers["hash"], passing, (bits[1:] != bits[0]).sum(axis=1))
        return answers


def as_batch(entries):
    names, fields = zip(*entries, strict=True)
    rows, own_labels, own_metadata = zip(*fields, strict=True)
    return ItemBatch(names, np.array(rows, np.float32), own_labels, own_metadata)


def assert_nearest(answer, candidates, distances):
    """By distance, then by the order of arrival."""
    order = np.argsort(distances, kind="stable")[: len(answer)]
    assert list(answer) == [list(candidates)[position] for position in order]
    assert list(answer.values()) == pytest.approx(distances[order].tolist(), abs=1e-5)


def test_the_store_agrees_with_a_dictionary_and_brute_force(database_url, caplog):
    settings = hypothesis.settings(
        max_examples=EXAMPLES,
        stateful_step_count=40,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(SEED)(lambda: Store(database_url)), settings=settings)
    # Rebuilding and maintenance's patience would hide a fault from the checks above.
    assert [record.getMessage() for record in caplog.records] == []
