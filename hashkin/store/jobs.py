"""The queue of jobs, and the workers that hold them under a lease."""

import uuid
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from hashkin.store.schema import jobs, workers
from hashkin.store.sql import Now

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_JOBS_KEPT = 100
_is_open = jobs.c.state.in_(["queued", "running"])
_live_workers = select(workers.c.id).where(workers.c.lease_ends > Now())
_is_orphaned = (jobs.c.state == "running") & jobs.c.worker.not_in(_live_workers)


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


def _awaits(worker: str) -> ColumnElement[bool]:
    # An idle worker has a running job if the connection broke as its claim was committed.
    return (jobs.c.state == "queued") | ((jobs.c.state == "running") & (jobs.c.worker == worker))


def any_waiting(connection: Connection, worker: str) -> bool:
    return bool(_where(connection, _awaits(worker)))


def claim(connection: Connection, worker: str) -> Job | None:
    """Start the oldest waiting job."""
    oldest = select(jobs.c.id).where(_awaits(worker)).order_by(jobs.c.created_at)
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


def any_orphaned(connection: Connection) -> bool:
    return bool(_where(connection, _is_orphaned))


def fail_orphans(connection: Connection) -> None:
    """Fail the jobs of workers whose lease has run out, and forget those workers."""
    error = "the trainer stopped before the job ended; the active model is unchanged"
    failed = {"state": "failed", "stage": None, "error": error, "finished_at": Now()}
    connection.execute(delete(workers).where(workers.c.lease_ends <= Now()))
    connection.execute(update(jobs).where(_is_orphaned).values(failed))


def renew_lease(connection: Connection, worker: str, takes_jobs: bool, seconds: float) -> None:
    lease = {"takes_jobs": takes_jobs, "lease_ends": Now() + seconds}
    upsert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert
    taken = upsert(workers).values(id=worker, **lease)
    connection.execute(taken.on_conflict_do_update(index_elements=["id"], set_=lease))


def end_lease(connection: Connection, worker: str) -> None:
    connection.execute(delete(workers).where(workers.c.id == worker))


def count_trainers(connection: Connection) -> int:
    live = _live_workers.where(workers.c.takes_jobs).with_only_columns(func.count())
    return int(connection.execute(live).scalar_one())


def leaseholders(connection: Connection) -> list[str]:
    """Whether or not their leases have run out."""
    return list(connection.scalars(select(workers.c.id)))
