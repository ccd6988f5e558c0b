"""Image search that learns binary hash tables from a few labels.

The names below are the package's whole public interface.
"""

from typing import TYPE_CHECKING

from hashkin.errors import (
    AccessDeniedError,
    ConflictError,
    HashkinError,
    InvalidInputError,
    LimitExceededError,
    NotFoundError,
    StorageFullError,
    TrainingError,
    UnavailableError,
)

__all__ = [
    "AccessDeniedError",
    "Client",
    "Codes",
    "Collection",
    "ConflictError",
    "HashkinError",
    "InvalidInputError",
    "Item",
    "Job",
    "LimitExceededError",
    "Model",
    "NotFoundError",
    "Result",
    "Results",
    "Stats",
    "StorageFullError",
    "TrainingError",
    "UnavailableError",
]

if TYPE_CHECKING:
    from hashkin.client import Client, Codes, Collection, Item, Job, Model, Result, Results, Stats
else:
    # Loaded on first use, so that the server and the command line start without httpx.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'hashkin' has no attribute {name!r}")
        import hashkin.client

        return getattr(hashkin.client, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
