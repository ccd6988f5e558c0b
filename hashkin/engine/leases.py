"""Keeping a lease in the database through work of any length."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress


@contextmanager
def renewing(
    transaction: Callable[[], AbstractContextManager[object]], lease_seconds: float
) -> Iterator[None]:
    """Inside the block, a thread keeps running the transaction that renews the lease."""
    ended = threading.Event()

    def keep() -> None:
        while not ended.wait(lease_seconds / 4):
            # The holder learns of a lost lease from its own next transaction.
            with suppress(Exception), transaction():
                pass

    thread = threading.Thread(target=keep, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
