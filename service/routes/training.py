"""Training, jobs and models. The work itself happens in a trainer process."""

from typing import Annotated

from fastapi import Response
from pydantic import Field

from hashkin.engine import queue, status
from hashkin.recipes import checked_recipe
from hashkin.store.jobs import Job

from .. import replies, requests
from ..access import Scope
from ..routing import InCollection, Routes, Served

routes = Routes("training")

JobId = Annotated[str, Field(max_length=64)]


def _shown(job: Job) -> replies.Job:
    return replies.Job.model_validate(job, from_attributes=True)


def _accepted(job: Job) -> Response:
    location = {"Location": f"/admin/jobs/{job.id}"}
    return replies.json_response(_shown(job).model_dump(mode="json"), 202, location)


@routes("POST /admin/retrain", Scope.ADMIN, replies.Job, status_code=202)
def retrain(
    service: Served, options: InCollection, body: requests.RetrainRequest | None = None
) -> Response:
    """Queue a training job. Queries go on with the active model until the new one is ready."""
    body = body or requests.RetrainRequest()
    recipe = checked_recipe(body.method, body.tables, body.bits, body.seed, body.params)
    job = queue.submit_training(service.engine, options.collection, recipe, body.activate)
    return _accepted(job)


@routes("GET /admin/jobs", Scope.ADMIN, replies.Jobs)
def list_jobs(service: Served, options: InCollection) -> object:
    """The collection's latest jobs, newest first."""
    found = status.list_jobs(service.engine, options.collection)
    return replies.Jobs(jobs=list(map(_shown, found)))


@routes("GET /admin/jobs/{id}", Scope.ADMIN, replies.Job)
def get_job(service: Served, options: InCollection, id: JobId) -> object:
    """A job of any collection."""
    return _shown(queue.get_job(service.engine, id))


@routes("DELETE /admin/jobs/{id}", Scope.ADMIN, replies.Job)
def cancel_job(service: Served, options: InCollection, id: JobId) -> object:
    """Cancel a job. One that has ended stays as it is."""
    return _shown(queue.cancel_job(service.engine, id))


@routes("GET /admin/models", Scope.ADMIN, replies.Models)
def list_models(service: Served, options: InCollection) -> object:
    """The stored models, newest first, each with its quality on held-out labels."""
    found = status.list_models(service.engine, options.collection)
    return replies.Models.model_validate({"models": found})


@routes("POST /admin/models/{version}/activate", Scope.ADMIN, replies.Job, status_code=202)
def activate_model(service: Served, options: InCollection, version: requests.Version) -> Response:
    """Queue a job that encodes what this model has not seen, and switches to it."""
    return _accepted(queue.submit_activation(service.engine, options.collection, version))
