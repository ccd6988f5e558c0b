"""A quick start for the processes that run until they are stopped."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """The garbage collector never looks at what is made here, so forks go on sharing it too."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
