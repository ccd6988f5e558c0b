"""The Python client of the HTTP API."""

from hashkin.client.client import Client
from hashkin.client.replies import Codes, Collection, Item, Job, Model, Result, Results, Stats

__all__ = ["Client", "Codes", "Collection", "Item", "Job", "Model", "Result", "Results", "Stats"]
