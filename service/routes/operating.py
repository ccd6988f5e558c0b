"""Statistics, health and metrics."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from hashkin.engine import catalogue, status
from hashkin.errors import UnavailableError

from .. import metrics, replies
from ..access import Scope
from ..routing import InCollection, Routes, Served

routes = Routes("operating")


@routes("GET /stats", Scope.READ, replies.Stats)
def stats(service: Served, options: InCollection) -> object:
    """A collection's size and model, and advice on when to retrain."""
    return replies.Stats.model_validate(status.stats(service.engine, options.collection))


@routes("GET /healthz", Scope.OPEN, replies.Health)
async def healthz() -> object:
    """The process is alive."""
    return {"status": "ok"}


@routes("GET /readyz", Scope.OPEN, replies.Health)
def readyz(service: Served) -> object:
    """The database answers, and the indexes are loaded."""
    service.engine.find(status.DEFAULT_COLLECTION)
    if not service.maintenance.ready.wait(timeout=0.25):
        raise UnavailableError("the indexes are still being loaded", code="not_ready")
    return {"status": "ok"}


@routes("GET /metrics", Scope.READ, None, response_class=PlainTextResponse)
def prometheus_metrics(service: Served) -> Response:
    """Prometheus text, summed over this server's workers."""
    try:
        collections = catalogue.list_collections(service.engine)
    except UnavailableError:
        collections = None
    return Response(metrics.exposition(collections), media_type=metrics.MEDIA_TYPE)
