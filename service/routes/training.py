"""Training, jobs and models. The work itself happens in a trainer process."""

from collections.abc import Callable

from fastapi import APIRouter, Response

from hashkin import backend
from hashkin.api.envelopes import Jobs, Models
from hashkin.api.replies import Job
from hashkin.api.requests import ActivateRequest, JobId, JobRequest, RetrainRequest, Version

from ..dependencies import ADMIN, ADMIN_OF_ANY, InCollection, Json, ThisCall
from ..responses import small_response

router = APIRouter(prefix="/admin", tags=["training"])


def _accepted(engine: backend.Engine, submit: Callable[..., Job], *arguments: object) -> Response:
    job = submit(engine, *arguments)
    return small_response(job, 202, {"Location": f"/admin/jobs/{job.id}"})


@router.post("/retrain", dependencies=ADMIN, response_model=Job, status_code=202)
async def retrain(call: ThisCall, options: InCollection, body: Json[RetrainRequest]) -> Response:
    """Queue a training job. Queries go on with the active model until the new one is ready."""
    return await call.write(_accepted, backend.retrain, options.collection, body)


@router.get("/jobs", dependencies=ADMIN, response_model=Jobs)
async def list_jobs(call: ThisCall, options: InCollection) -> Response:
    """The collection's latest jobs, newest first."""
    return await call.read(backend.list_jobs, options.collection)


@router.get("/jobs/{id}", dependencies=ADMIN_OF_ANY, response_model=Job)
async def get_job(call: ThisCall, options: InCollection, id: JobId) -> Response:
    """A job of any collection that the key opens."""
    return await call.read(backend.get_job, JobRequest(id=id), call.collections)


@router.delete("/jobs/{id}", dependencies=ADMIN_OF_ANY, response_model=Job)
async def cancel_job(call: ThisCall, options: InCollection, id: JobId) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    return await call.write(backend.cancel_job, JobRequest(id=id), call.collections)


@router.get("/models", dependencies=ADMIN, response_model=Models)
async def list_models(call: ThisCall, options: InCollection) -> Response:
    """The stored models, newest first, each with its quality on held-out labels."""
    return await call.read(backend.list_models, options.collection)


@router.post("/models/{version}/activate", dependencies=ADMIN, response_model=Job, status_code=202)
async def activate_model(call: ThisCall, options: InCollection, version: Version) -> Response:
    """Queue a job that encodes what this model has not seen, and switches to it."""
    request = ActivateRequest(version=version)
    return await call.write(_accepted, backend.activate, options.collection, request)
