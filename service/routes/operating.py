"""Statistics, health and metrics."""

from anyio import to_thread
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
async def readyz(call: ThisCall, _: NoOptions) -> Health:
    """The database answers, and the largest collections are loaded."""
    engine, ready = call.service.engine, call.service.maintenance.ready
    if ready.is_set() and engine.database.is_local:
        return backend.check_database(engine)  # this never waits, and a thread's turn may be slow
    health = await to_thread.run_sync(backend.check_database, engine)
    if not (ready.is_set() or await to_thread.run_sync(ready.wait, 0.25)):
        raise UnavailableError("the indexes are still being loaded", code="not_ready")
    return health


@router.get("/metrics", dependencies=READ_OF_ALL, response_class=PlainTextResponse)
def prometheus_metrics(call: ThisCall, _: NoOptions) -> Response:
    """Prometheus text, summed over this server's workers."""
    call.service.reporter.update_budgets()
    text = backend.metrics(call.service.engine) + metrics.exposition()
    return Response(text, media_type=metrics.MEDIA_TYPE)
