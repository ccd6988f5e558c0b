"""What carries a client's requests. A blocking one never suspends, so it needs no event loop."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from hashkin.client.operations import Operation

if TYPE_CHECKING:
    from hashkin.transfer.target import Target

R = TypeVar("R")


class Run(Protocol):
    """Waits for a call, in code that blocks."""

    def __call__(self, call: Coroutine[Any, Any, R], /) -> R: ...


def complete(call: Coroutine[Any, Any, R]) -> R:
    """The result of a call over a blocking transport."""
    try:
        call.send(None)
    except StopIteration as end:
        result: R = end.value
        return result
    raise RuntimeError("a blocking transport suspended")


class Transport(ABC):
    is_blocking = True
    address: str

    @abstractmethod
    async def call(self, operation: Operation[R], collection: str, fields: dict[str, Any]) -> R:
        """The fields are plain JSON, but for float32 arrays and `files`."""

    @abstractmethod
    async def close(self) -> None: ...

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def run_blocking(self, work: Callable[[Run], R]) -> R:
        """For work such as reading files, which would hold up an event loop."""
        return work(complete)

    def target(self, collection: str) -> "Target | None":
        """A more direct way to import and export than through `call`, if there is one."""
        return None
