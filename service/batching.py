"""Small queries that arrive together share one trip to the database. None waits for company."""

import asyncio
from collections.abc import Sequence

from anyio import CapacityLimiter, to_thread

from hashkin.engine import quick, searching
from hashkin.engine.core import Engine
from hashkin.engine.searching import Answer, Query

_LARGEST_GROUP = 32

_Waiting = tuple[Query, "asyncio.Future[Answer]"]


class Batcher:
    def __init__(self, engine: Engine, threads: CapacityLimiter) -> None:
        self._engine = engine
        self._threads = threads
        self._line = engine.database.line()
        self._waiting: dict[str, list[_Waiting]] = {}
        self._draining: dict[str, asyncio.Task[None]] = {}

    async def answer(self, name: str, query: Query) -> Answer:
        view = quick.current_view(self._engine, name)
        if view is None or not quick.is_quick(view, query):
            return await to_thread.run_sync(
                searching.search, self._engine, name, query, limiter=self._threads
            )
        loop = asyncio.get_running_loop()
        if name not in self._waiting:
            self._waiting[name] = []
            self._draining[name] = loop.create_task(self._drain(name))
        promised: asyncio.Future[Answer] = loop.create_future()
        self._waiting[name].append((query, promised))
        return await promised

    async def aclose(self) -> None:
        if self._line is not None:
            await self._line.aclose()

    async def _drain(self, name: str) -> None:
        waiting = self._waiting[name]
        try:
            while group := waiting[:_LARGEST_GROUP]:
                del waiting[:_LARGEST_GROUP]
                await self._settle(name, group)
                if waiting:
                    await asyncio.sleep(0)  # lets the answers go out
        finally:
            del self._waiting[name], self._draining[name]

    async def _settle(self, name: str, group: Sequence[_Waiting]) -> None:
        try:
            outcomes = await self._outcomes(name, [query for query, _ in group])
        except Exception as failure:
            outcomes = [failure] * len(group)
        for (_, promised), outcome in zip(group, outcomes, strict=True):
            if promised.cancelled():
                continue
            if isinstance(outcome, Exception):
                promised.set_exception(outcome)
            else:
                promised.set_result(outcome)

    async def _outcomes(self, name: str, queries: list[Query]) -> quick.Outcomes:
        asked, line = (self._engine, name, queries), self._line

        def if_current() -> list[Answer] | None:
            # Beside a writer, a search in the view at hand would mostly have to be repeated.
            return None if quick.is_busy(self._engine, name) else quick.answers_if_current(*asked)

        def in_thread() -> quick.Outcomes:
            return if_current() or quick.answers_now(*asked)

        # Handing over to a thread costs as much as a small search, and a local read never waits.
        if line is None:
            found = if_current() or quick.answers_if_near(*asked)
        elif line.is_free():
            found = await quick.answers_over(line, *asked)
        else:
            return await to_thread.run_sync(in_thread, limiter=self._threads)
        return found or await to_thread.run_sync(quick.answers_now, *asked, limiter=self._threads)
