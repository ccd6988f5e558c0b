"""Short ways to drive an engine."""

import numpy as np
import orjson
from filelock import FileLock, Timeout

from hashkin.engine import queue, quick, reading, searching, writing
from hashkin.index import Search
from hashkin.items import ItemBatch
from hashkin.recipes import checked_recipe
from hashkin.trainer.worker import Worker
from tests.samples import clusters

NAME = "default"
LOCKS = ("lock", "fit.lock")
MODES = ("semantic", "hash", "similar", "exact")
QUERIES = clusters(4, seed=77)[0]


def batch(count, prefix="i", seed=0, labelled=0):
    vectors, kinds = clusters(count, seed=seed)
    return ItemBatch(
        ids=[f"{prefix}{row}" for row in range(count)],
        vectors=vectors,
        labels=[[f"class{kinds[row]}"] if row < labelled else None for row in range(count)],
        metadata=[{"row": row} for row in range(count)],
    )


def write(engine, count, name=NAME, **shape):
    writing.write_items(engine, name, batch(count, **shape))


def submit(engine, activate="always", name=NAME, method="lsh", **recipe):
    return queue.submit_training(engine, name, checked_recipe(method, **recipe), activate)


def run(engine, job, **worker_options):
    """Runs a queued job here, and returns it as it ended."""
    with Worker(engine, **worker_options) as worker:
        assert worker.run_next()
    return queue.get_job(engine, job.id)


def train(engine, **request):
    job = run(engine, submit(engine, **request))
    assert job.state == "succeeded", job
    return job.model


def activate(engine, version):
    job = run(engine, queue.submit_activation(engine, NAME, version))
    assert (job.state, job.activated) == ("succeeded", True), job


def plain(value):
    """As a client would receive it."""
    return orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def search(engine, vector, name=NAME, filter_=None, **options):
    """The results and the model, by the same paths as POST /query."""
    query = searching.Query(np.array([vector], np.float32), Search(**options), filter_)
    asked = engine, name, [query]
    (answer,) = quick.answers_if_current(*asked) or quick.answers_if_near(*asked) or [None]
    if not isinstance(answer, searching.Answer):
        answer = searching.search(engine, name, query)
    return plain(answer.results[0]), answer.model


def answers(engine, name=NAME):
    modes = MODES if engine.require(name).active_model else ["exact"]
    return [search(engine, vector, name, mode=mode, k=30) for vector in QUERIES for mode in modes]


def contents(engine, name=NAME):
    """Every item with its vector, in the order of arrival."""
    ids = [item["id"] for item in reading.list_items(engine, name, 100_000, -1, None)[0]]
    return plain(reading.get_items(engine, name, ids, with_vectors=True))


def count_rows(engine, table):
    with engine.database.read() as connection:
        return connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar_one()


def is_queued_to_write(engine):
    """Whether anyone is waiting for SQLite's write lock."""
    try:
        with FileLock(engine.settings.data / "hashkin.db.turn", timeout=0):
            return False
    except Timeout:
        return True


def files(engine, pattern="*"):
    return sorted(path for path in engine.index_root.glob(f"*/{pattern}") if path.name not in LOCKS)
