"""Asking for training or a change of model, and following the job."""

import dataclasses
from typing import Any, Literal, TypeAlias

from hashkin.engine import leases
from hashkin.engine.core import Engine
from hashkin.errors import ConflictError, NotFoundError
from hashkin.recipes import Recipe
from hashkin.store import collections, jobs, models
from hashkin.store.jobs import Job

Activation: TypeAlias = Literal["if_better", "always", "never"]


def submit_training(
    engine: Engine, name: str, recipe: Recipe, activate: Activation, worker: str | None = None
) -> Job:
    """Queue the job for any worker, or hand it straight to the given one."""
    request = {"recipe": dataclasses.asdict(recipe), "activate": activate}
    return _submit(engine, name, request, worker)


def submit_activation(engine: Engine, name: str, version: int) -> Job:
    return _submit(engine, name, {"version": version}, None)


def _submit(engine: Engine, name: str, request: dict[str, Any], worker: str | None) -> Job:
    leases.fail_orphaned_jobs(engine)
    with engine.database.write() as connection:
        collection = collections.require(connection, name, lock=True)
        if "version" in request:
            if request["version"] not in models.descriptions(connection, collection.id):
                raise models.missing(request["version"])
        elif collection.item_count == 0:
            message = f"the collection {name!r} is empty: add items before training"
            raise ConflictError(message, code="empty_collection")
        if other := jobs.open_job(connection, collection.id):
            message = f"job {other.id} is {other.state}: wait for it, or cancel it"
            raise ConflictError(message, code="job_in_progress")
        return jobs.add(connection, collection.id, request, worker)


def get_job(engine: Engine, job_id: str) -> Job:
    with engine.database.read() as connection:
        job = jobs.find(connection, job_id)
    if job is None:
        raise NotFoundError(f"there is no job {job_id!r}", code="job_not_found")
    return job


def cancel_job(engine: Engine, job_id: str) -> Job:
    """A job that has ended stays as it is."""
    with engine.database.write() as connection:
        jobs.cancel(connection, job_id)
    return get_job(engine, job_id)
