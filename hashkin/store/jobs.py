"""The queue of jobs, and the workers that hold them under a lease."""

import uuid
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, true, update

from hashkin.store.schema import jobs, workers
from hashkin.store.sql import Now, Statement

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

MOST_TAKEOVERS = 2
"""The job itself may be what kills its trainers, by using up their memory."""
QUEUED_AGAIN = {"state": "queued", "worker": None, "stage": None, "progress": 0}

_JOBS_KEPT = 100
_is_open = (jobs.c.state == "queued") | (jobs.c.state == "running")
_is_orphaned = (jobs.c.state == "running") & jobs.c.worker.not_in(select(workers.c.id))
_has_expired = workers.c.lease_ends <= Now()

OPEN = Statement(select(jobs.c.worker).where(_is_open))
"""The worker of each open job, which is null while it is queued."""
LEASES = Statement(
    select(workers.c.id, _has_expired).union_all(select(jobs.c.worker, true()).where(_is_orphaned))
)
"""Every worker that has a lease or a job, and whether its lease is over."""


@dataclass(frozen=True)
class Job:
    id: str
    collection: int
    request: dict[str, Any]
    """Either "recipe" and "activate", to train, or "version", to switch to a stored model."""
    state: State
    stage: str | None
    progress: float
    model: int | None
    activated: bool | None
    reason: str | None
    error: str | None
    worker: str | None
    created_at: float
    finished_at: float | None
    takeovers: int
    """How often it has been queued again because its worker died."""


def _job(row: Row[Any]) -> Job:
    return Job(**{**row._asdict(), "request": orjson.loads(row.request)})


def add(
    connection: Connection, collection_id: int, request: dict[str, Any], worker: str | None
) -> Job:
    """Queue a job, or start it at once for the given worker. The oldest ones are forgotten."""
    own = jobs.c.collection == collection_id
    newest = select(jobs.c.id).where(own).order_by(jobs.c.created_at.desc()).limit(_JOBS_KEPT - 1)
    connection.execute(delete(jobs).where(own, jobs.c.id.not_in(newest)))
    added = insert(jobs).values(
        id=uuid.uuid4().hex,
        collection=collection_id,
        request=orjson.dumps(request).decode(),
        state="queued" if worker is None else "running",
        progress=0,
        worker=worker,
        created_at=Now(),
    )
    return _job(connection.execute(added.returning(jobs)).one())


def _where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Job]:
    query = select(jobs).where(*conditions).order_by(jobs.c.created_at.desc())
    return [_job(row) for row in connection.execute(query)]


def find(connection: Connection, job_id: str) -> Job | None:
    return next(iter(_where(connection, jobs.c.id == job_id)), None)


def of_collection(connection: Connection, collection_id: int) -> list[Job]:
    return _where(connection, jobs.c.collection == collection_id)


def count_by_state(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(jobs.c.state, func.count()).group_by(jobs.c.state)).all())


def open_job(connection: Connection, collection_id: int) -> Job | None:
    return next(iter(_where(connection, jobs.c.collection == collection_id, _is_open)), None)


def claim(connection: Connection, worker: str) -> Job | None:
    """Start the oldest waiting job."""
    # An idle worker has a running job if the connection broke as its claim was committed.
    awaits = _is_open & ((jobs.c.state == "queued") | (jobs.c.worker == worker))
    oldest = select(jobs.c.id).where(awaits).order_by(jobs.c.created_at)
    job_id = connection.scalar(oldest.limit(1).with_for_update(skip_locked=True))
    started = update(jobs).where(jobs.c.id == job_id).values(state="running", worker=worker)
    row = connection.execute(started.returning(jobs)).first()
    return None if row is None else _job(row)


def amend(connection: Connection, job: Job, **fields: Any) -> bool:
    """Change a running job and lock its row. False if its worker no longer holds it."""
    held = (jobs.c.id == job.id) & (jobs.c.state == "running") & (jobs.c.worker == job.worker)
    changed = update(jobs).where(held).values({"worker": job.worker} | fields)
    return connection.execute(changed).rowcount > 0


def finish(connection: Connection, job: Job, state: State, **fields: Any) -> bool:
    return amend(connection, job, state=state, stage=None, finished_at=Now(), **fields)


def cancel(connection: Connection, job_id: str) -> None:
    chosen = update(jobs).where(jobs.c.id == job_id, _is_open)
    connection.execute(chosen.values(state="cancelled", stage=None, finished_at=Now()))


def recover_orphans(connection: Connection) -> None:
    """Forget the workers whose lease has run out, and queue their jobs again or fail them.

    A job that was handed to a worker which takes no others fails, as there may be no trainer.
    """
    gone = delete(workers).where(_has_expired).returning(workers.c.id, workers.c.takes_jobs)
    trainers = [worker for worker, takes_jobs in connection.execute(gone) if takes_jobs]
    may_retry = jobs.c.worker.in_(trainers) & (jobs.c.takeovers < MOST_TAKEOVERS)
    retried = update(jobs).where(_is_orphaned, may_retry)
    connection.execute(retried.values(takeovers=jobs.c.takeovers + 1, **QUEUED_AGAIN))
    for job in _where(connection, _is_orphaned):
        often = f", in all {job.takeovers + 1} attempts: is memory short?" if job.takeovers else "."
        error = f"the trainer stopped before the job ended{often} The active model is unchanged"
        finish(connection, job, "failed", error=error)


def renew_lease(connection: Connection, worker: str, takes_jobs: bool, seconds: float) -> None:
    lease = {"takes_jobs": takes_jobs, "lease_ends": Now() + seconds}
    upsert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert
    taken = upsert(workers).values(id=worker, **lease)
    connection.execute(taken.on_conflict_do_update(index_elements=["id"], set_=lease))


def end_lease(connection: Connection, worker: str) -> None:
    connection.execute(update(workers).where(workers.c.id == worker).values(lease_ends=0))


def count_trainers(connection: Connection) -> int:
    live = select(func.count()).where(workers.c.takes_jobs, ~_has_expired)
    return int(connection.execute(live).scalar_one())
