"""A pytest plugin for the tests of the 0.1.0 client.

Their fixtures run a server, an engine and a trainer in their own process. Under the same module
names, these run today's `hashkin serve` and `hashkin worker` instead.
"""

import dataclasses
import os
import sqlite3
import sys
from contextlib import closing, contextmanager
from types import ModuleType, SimpleNamespace

import hashkin
from tests.released import processes
from tests.released.openapi import routes

REPLIES = {
    "Codes": "POST /encode > reply 200",
    "Collection": "GET /collections > reply 200 > collections > []",
    "Job": "GET /admin/jobs > reply 200 > jobs > []",
    "Model": "GET /admin/models > reply 200 > models > []",
    "Result": "POST /query > reply 200 > results > []",
    "Stats": "GET /stats > reply 200",
}
ADD_PICTURE = """
    INSERT INTO pictures (slot, fingerprint, media_type, thumbnail)
    SELECT slot, '', ?, ? FROM items JOIN collections ON collections.id = items.collection
    WHERE collections.name = ? AND items.id = ?
"""

servers = {}  # by data folder


@contextmanager
def serving(*arguments, **settings):
    with processes.serving(*arguments, **settings) as http:
        assert http.get("/openapi.json").json()["info"]["version"] == os.environ["SERVER_VERSION"]
        servers[settings["data"]] = http
        yield http


def serving_in_thread(settings):
    given = {
        name: value.get_secret_value() if hasattr(value, "get_secret_value") else value
        for name, value in settings.model_dump(exclude_unset=True).items()
    }
    return serving("--no-trainer", **given)


@contextmanager
def server_with_trainer(data):
    with serving(data=data) as http:
        yield SimpleNamespace(url=str(http.base_url))


@contextmanager
def engine(settings):
    yield SimpleNamespace(data=settings.data)


@contextmanager
def worker(engine):
    http = servers[engine.data]

    def is_busy():
        return any(
            job["state"] in ("queued", "running")
            for found in http.get("/collections").json()["collections"]
            for job in http.get("/admin/jobs", params={"collection": found["name"]}).json()["jobs"]
        )

    def run_next():
        had_work = is_busy()
        with processes.running("worker", data=engine.data) as process:
            processes.wait_for(process, lambda: not is_busy(), "the job has ended")
        return had_work

    yield SimpleNamespace(run_next=run_next)


def write_items(engine, name, batch):
    """No route takes a ready-made thumbnail, so that alone goes straight into the database."""
    with hashkin.Client(str(servers[engine.data].base_url), collection=name) as client:
        client.index(batch.ids, batch.vectors)
    with closing(sqlite3.connect(engine.data / "hashkin.db", timeout=60)) as database, database:
        for item_id, picture in zip(batch.ids, batch.pictures, strict=True):
            database.execute(ADD_PICTURE, (picture.media_type, picture.thumbnail, name, item_id))


class Replies:
    """Of each reply's fields, those that today's server sends. The client ignores later ones."""

    sent = None

    def __getattr__(self, name):
        if name not in REPLIES:
            raise AttributeError(name)
        if self.sent is None:
            with serving("--no-trainer", data="replies") as http:
                self.sent = dict(routes(http.get("/openapi.json").json()))
        known = [field.name for field in dataclasses.fields(getattr(hashkin, name))]
        return SimpleNamespace(
            model_fields=[field for field in known if f"{REPLIES[name]} > {field}" in self.sent]
        )


def provide(name, **contents):
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(contents)


provide("tests.servers", serving_in_thread=serving_in_thread, Server=server_with_trainer)
provide("hashkin.engine", writing=SimpleNamespace(write_items=write_items))
provide("hashkin.engine.core", Engine=engine)
provide("hashkin.service", replies=Replies())
provide("hashkin.trainer.worker", Worker=worker)
