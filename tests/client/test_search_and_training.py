import threading

import numpy as np
import pytest

import hashkin
from hashkin import Client
from hashkin.jobs.worker import Worker
from tests.client.kinds import over_http
from tests.samples import clusters

VECTORS, KINDS = clusters(200)
LABELS = np.where(np.arange(200) < 40, KINDS, -1)


@pytest.fixture
def filled(client):
    client.index(range(200), VECTORS, LABELS, [{"row": row} for row in range(200)])
    return client


@pytest.fixture
def work(service_engine, kind):
    """Runs the queued job. A local client runs its own."""

    def run():
        with Worker(service_engine) as worker:
            assert worker.run_next()

    return (lambda: None) if kind == "local" else run


def test_queries_agree_with_brute_force(filled):
    distances = np.linalg.norm(VECTORS - VECTORS[5], axis=1)
    nearest = [str(row) for row in distances.argsort()]
    found = filled.query(VECTORS[5], np.int64(4), mode="exact", filter=None)
    assert (found.ids, found.model) == (nearest[:4], None)
    assert found.distances == pytest.approx(np.sort(distances)[:4], abs=1e-3)
    assert filled.query(VECTORS[5:6], k=2, offset=2).ids == nearest[2:4]
    assert filled.query(id=5, k=3).ids == nearest[1:4]
    assert filled.query(id=0, filter={"row": {"$in": np.array([7])}}).ids == ["7"]
    assert filled.query_batch(ids=[5, 6]) == [filled.query(id=5), filled.query(id=6)]
    assert filled.query_batch(np.empty((0, 16))) == []


def test_batches_past_the_default_limits_are_split(client):
    client.index(range(3), VECTORS[:3])
    many = client.query_batch(VECTORS[np.arange(1_001) % 3], k=1)
    assert [own.ids for own in many] == [[str(row % 3)] for row in range(1_001)]
    assert len(client.query_batch(VECTORS[:21], k=5_000, offset=1)) == 21


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give one of"),
        ({"vector": VECTORS[0], "id": 1}, "give one of"),
        ({"vector": VECTORS[:2]}, "query_batch takes several"),
        ({"vector": "photo.jpg"}, "real numbers"),
        ({"vector": VECTORS[0, :15]}, "has 15 numbers; this collection has 16"),
        ({"id": 1, "fliter": {"row": 1}}, "fliter is unknown"),
        ({"id": 1, "k": 0}, "k: "),
    ],
)
def test_a_bad_query_says_why(filled, arguments, message):
    with pytest.raises(hashkin.InvalidInputError, match=message):
        filled.query(**arguments)


@over_http
def test_train_watch_and_roll_back(filled, work, url, name):
    reports, trainer = [], threading.Thread(target=work)

    def report(stage, done):
        if not reports:
            trainer.start()
        reports.append((stage, done))

    job = filled.retrain("itq", bits=12, params={"iterations": 5}, progress=report)
    trainer.join()
    assert (job.state, job.model, job.activated) == ("succeeded", 1, True)
    assert (reports[0], reports[-1]) == (("queued", 0), ("done", 1))
    assert job.finished_at >= job.created_at

    with Client(url, collection=name, batch_size=64) as client:
        encoded = client.encode(VECTORS)
    assert (encoded.codes.shape, encoded.bits, encoded.model) == ((200, 2), 12, 1)
    hamming = np.bitwise_count(encoded.codes ^ encoded.codes[0]).sum(axis=1)
    assert filled.query(VECTORS[0], 200, mode="hash").distances == sorted(hamming)

    second = filled.retrain("lsh", activate="always", wait=False)
    work()
    assert filled.wait(second.id).model == filled.stats().model == 2
    back = filled.activate(1, wait=False)
    work()
    assert filled.wait(back).activated
    assert [(m.method, m.active) for m in filled.models()] == [("lsh", False), ("itq", True)]
    assert [listed.id for listed in filled.jobs()] == [back.id, second.id, job.id]
    with pytest.raises(hashkin.ConflictError):
        filled.query(id=1, model=2)


@over_http
def test_waiting_can_give_up_and_notices_a_cancellation(filled):
    job = filled.retrain(wait=False)
    with pytest.raises(hashkin.UnavailableError, match="still queued"):
        filled.wait(job, timeout=0)
    assert filled.cancel(job).state == "cancelled"
    with pytest.raises(hashkin.TrainingError, match="was cancelled"):
        filled.wait(job)


def test_a_failed_job_raises_its_message(client, work):
    client.index(range(200), VECTORS)
    job = client.retrain("ksh", wait=False)
    work()
    with pytest.raises(hashkin.TrainingError, match="label") as raised:
        client.wait(job)
    assert raised.value.message == client.job(job).error


def test_suggestions_are_unlabelled(filled):
    assert [item.labels for item in filled.suggestions(5)] == [[]] * 5
