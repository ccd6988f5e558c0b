"""Statistics, health and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from hashkin import backend
from hashkin.api.envelopes import Health
from hashkin.api.replies import Stats
from hashkin.errors import UnavailableError

from .. import metrics
from ..dependencies import READ, READ_OF_ALL, InCollection, NoOptions, ThisCall

router = APIRouter(tags=["operating"])


@router.get("/stats", dependencies=READ, response_model=Stats)
async def stats(call: ThisCall, options: InCollection) -> Response:
    """A collection's size and model, and advice on when to retrain."""
    return await call.read(backend.stats, options.collection)


@router.get("/healthz")
async def healthz(_: NoOptions) -> Health:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
def readyz(call: ThisCall, _: NoOptions) -> Health:
    """The database answers, and the indexes are loaded."""
    health = backend.check_database(call.service.engine)
    if not call.service.maintenance.ready.wait(timeout=0.25):
        raise UnavailableError("the indexes are still being loaded", code="not_ready")
    return health


@router.get("/metrics", dependencies=READ_OF_ALL, response_class=PlainTextResponse)
def prometheus_metrics(call: ThisCall, _: NoOptions) -> Response:
    """Prometheus text, summed over this server's workers."""
    call.service.reporter.update_budgets()
    text = backend.metrics(call.service.engine) + metrics.exposition()
    return Response(text, media_type=metrics.MEDIA_TYPE)
