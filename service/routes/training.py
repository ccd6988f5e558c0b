"""Training, jobs and models. The work itself happens in a trainer process."""

from collections.abc import Callable

from fastapi import APIRouter, Response

from hashkin import backend
from hashkin.api.envelopes import Jobs, Models
from hashkin.api.replies import Job
from hashkin.api.requests import ActivateRequest, JobId, JobRequest, RetrainRequest, Version

from ..context import Served
from ..dependencies import ADMIN, InCollection, Json
from ..responses import response_of

router = APIRouter(prefix="/admin", tags=["training"], dependencies=ADMIN)


def _accepted(engine: backend.Engine, submit: Callable[..., Job], *arguments: object) -> Response:
    job = submit(engine, *arguments)
    return response_of(job, 202, {"Location": f"/admin/jobs/{job.id}"})


@router.post("/retrain", response_model=Job, status_code=202)
async def retrain(service: Served, options: InCollection, body: Json[RetrainRequest]) -> Response:
    """Queue a training job. Queries go on with the active model until the new one is ready."""
    return await service.write(_accepted, backend.retrain, options.collection, body)


@router.get("/jobs", response_model=Jobs)
async def list_jobs(service: Served, options: InCollection) -> Response:
    """The collection's latest jobs, newest first."""
    return await service.read(backend.list_jobs, options.collection)


@router.get("/jobs/{id}", response_model=Job)
async def get_job(service: Served, options: InCollection, id: JobId) -> Response:
    """A job of any collection."""
    return await service.read(backend.get_job, JobRequest(id=id))


@router.delete("/jobs/{id}", response_model=Job)
async def cancel_job(service: Served, options: InCollection, id: JobId) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    return await service.write(backend.cancel_job, JobRequest(id=id))


@router.get("/models", response_model=Models)
async def list_models(service: Served, options: InCollection) -> Response:
    """The stored models, newest first, each with its quality on held-out labels."""
    return await service.read(backend.list_models, options.collection)


@router.post("/models/{version}/activate", response_model=Job, status_code=202)
async def activate_model(service: Served, options: InCollection, version: Version) -> Response:
    """Queue a job that encodes what this model has not seen, and switches to it."""
    request = ActivateRequest(version=version)
    return await service.write(_accepted, backend.activate, options.collection, request)
