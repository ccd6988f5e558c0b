"""Short ways to drive an engine."""

import json
import os
from contextlib import contextmanager

import numpy as np
import orjson
from filelock import FileLock, Timeout

from hashkin import backend
from hashkin.api import requests
from hashkin.backend.search import single_reply
from hashkin.engine import searching, writing
from hashkin.index import Search
from hashkin.items import ItemBatch
from hashkin.jobs.worker import Worker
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
    request = requests.RetrainRequest(method=method, activate=activate, **recipe)
    return backend.retrain(engine, name, request)


def run(engine, job, **worker_options):
    """Runs a queued job here, and returns it as it ended."""
    with Worker(engine, **worker_options) as worker:
        assert worker.run_next()
    return job_now(engine, job)


def job_now(engine, job):
    return backend.get_job(engine, requests.JobRequest(id=job.id))


def train(engine, **request):
    job = run(engine, submit(engine, **request))
    assert job.state == "succeeded", job
    return job.model


def activate(engine, version):
    job = run(engine, backend.activate(engine, NAME, requests.ActivateRequest(version=version)))
    assert (job.state, job.activated) == ("succeeded", True), job


def plain(value):
    """As a client would receive it."""
    return orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def search(engine, vector, name=NAME, filter_=None, **options):
    """The results and the model, by the same paths as POST /query."""
    query = searching.Query(np.array([vector], np.float32), Search(**options), filter_)
    return shown(searching.search(engine, name, query))


def shown(answer):
    reply = plain(single_reply(answer))
    return reply["results"], reply["model"]


def listed(engine, name=NAME, source=None, **page):
    request = requests.ListRequest(filter=json.dumps(source or {}), **{"limit": 10_000} | page)
    return plain(backend.list_items(engine, name, request)["items"])


def picture(engine, name, item_id):
    return backend.thumbnail(engine, name, requests.IdRequest(id=item_id))


def set_recall(engine, name, recall):
    backend.put_collection(engine, name, requests.CollectionRequest(recall=recall))


def answers(engine, name=NAME):
    modes = MODES if engine.require(name).active_model else ["exact"]
    return [search(engine, vector, name, mode=mode, k=30) for vector in QUERIES for mode in modes]


def contents(engine, name=NAME):
    """Every item with its vector, in the order of arrival."""
    found, cursor = [], ""
    while cursor is not None:
        request = requests.ListRequest(limit=10_000, cursor=cursor, vector=True)
        page = plain(backend.list_items(engine, name, request))
        found, cursor = found + page["items"], page["next_cursor"]
    return found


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


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@contextmanager
def unnoticed(path):
    """What is done to the file leaves its time as it was, as when a disk decays."""
    before = path.stat()
    yield
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def files(engine, pattern="*"):
    return sorted(path for path in engine.index_root.glob(f"*/{pattern}") if path.name not in LOCKS)
