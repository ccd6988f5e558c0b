"""What one serving process holds, and how a route calls the backend with it."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request, Response

from hashkin import backend
from hashkin.settings import Settings

from .access import Access
from .responses import response_of


class Lane:
    """Threads for one kind of work, so that it cannot hold up the other kinds."""

    def __init__(self, engine: backend.Engine, threads: int) -> None:
        self.threads = CapacityLimiter(threads)
        self._engine = engine

    async def __call__(self, function: Callable[..., object], *arguments: Any) -> Response:
        """Call a function of the backend, and write its reply."""
        return await to_thread.run_sync(
            lambda: response_of(function(self._engine, *arguments)), limiter=self.threads
        )


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = backend.Engine(settings)
        self.maintenance = backend.Maintenance(self.engine)
        self.access = Access(settings)
        self.read = Lane(self.engine, 8)
        self.write = Lane(self.engine, 4)
        self.embed = Lane(self.engine, 2)
        self.parsers = CapacityLimiter(1)
        self.batcher = backend.Batcher(self.engine, self.read.threads)


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served: TypeAlias = Annotated[Service, Depends(_service_of)]
