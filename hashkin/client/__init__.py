"""The Python clients: of a server, blocking or awaited, and of a data folder."""

from hashkin.api.replies import (
    Codes,
    Collection,
    Item,
    Job,
    Key,
    LoadReport,
    Model,
    NewKey,
    Result,
    Stats,
)
from hashkin.client.async_client import AsyncClient
from hashkin.client.client import Client, open
from hashkin.client.results import Results

__all__ = [
    "AsyncClient",
    "Client",
    "Codes",
    "Collection",
    "Item",
    "Job",
    "Key",
    "LoadReport",
    "Model",
    "NewKey",
    "Result",
    "Results",
    "Stats",
    "open",
]
