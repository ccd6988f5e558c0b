"""The three clients behind one blocking interface."""

import asyncio
from contextlib import contextmanager

import pytest

import hashkin

KINDS = ["local", "http", "async"]

over_http = pytest.mark.parametrize("kind", ["http", "async"], indirect=True)
on_sqlite = pytest.mark.parametrize("service_settings", ["sqlite"], indirect=True)


class Awaited:
    """An AsyncClient whose every call is awaited on a real event loop."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        method = getattr(self._client, name)

        async def collect(values):
            return [value async for value in values]

        def call(*arguments, **options):
            result = method(*arguments, **options)
            if name != "collection":
                result = self._runner.run(collect(result) if name == "items" else result)
            is_client = isinstance(result, hashkin.AsyncClient)
            return Awaited(result, self._runner) if is_client else result

        return call


@contextmanager
def connected(kind, url, settings=None, **options):
    if kind == "local":
        database = settings.database_url and settings.database_url.get_secret_value()
        with hashkin.open(settings.data, database=database, **options) as client:
            yield client
    elif kind == "http":
        with hashkin.Client(url, **options) as client:
            yield client
    else:
        with asyncio.Runner() as runner:
            client = Awaited(hashkin.AsyncClient(url, **options), runner)
            try:
                yield client
            finally:
                client.close()
