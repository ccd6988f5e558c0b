"""hashkin and Chroma as servers on loopback, behind the same few verbs."""

import base64
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson

from tests.servers import Server, connect, environment, ok
from tests.waiting import free_port, wait_until


def as_json(body: object) -> bytes:
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def post(http: httpx.Client, path: str, body: bytes) -> Any:
    return ok(http.post(path, content=body, headers={"Content-Type": "application/json"}))


def metadata_of(row: int) -> dict[str, Any]:
    return {"source": f"photos/{row:07}.jpg", "percentile": row % 100}


def _as_text(vector: np.ndarray) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


class Hashkin:
    def __init__(self, http: httpx.Client, name: str = "default", metric: str | None = None):
        self.http, self.name, self._metric = http, name, metric
        self.write_path, self.query_path = f"/index?collection={name}", f"/query?collection={name}"

    def write_body(self, rows: Sequence[int], vectors: np.ndarray, as_text: bool) -> bytes:
        items = [
            {"id": row, "vector": _as_text(own) if as_text else own, "metadata": metadata_of(row)}
            for row, own in zip(rows, vectors, strict=True)
        ]
        return as_json({"items": items, "metric": self._metric})

    @staticmethod
    def query_body(vector: np.ndarray, **options: object) -> bytes:
        return as_json({"vector": vector, "k": 10} | options)

    def rows_found(self, body: bytes) -> list[int]:
        return [int(result["id"]) for result in post(self.http, self.query_path, body)["results"]]


class Chroma:
    _COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"

    def __init__(self, http: httpx.Client, name: str, metric: str, ef_search: int = 100):
        settings = {"hnsw": {"space": metric, "ef_search": ef_search}}
        made = ok(http.post(self._COLLECTIONS, json={"name": name, "configuration": settings}))
        self.http, own = http, f"{self._COLLECTIONS}/{made['id']}"
        self.write_path, self.query_path = f"{own}/add", f"{own}/query"

    @staticmethod
    def write_body(rows: Sequence[int], vectors: np.ndarray, as_text: bool) -> bytes:
        embeddings = list(map(_as_text, vectors)) if as_text else vectors
        ids, metadatas = list(map(str, rows)), list(map(metadata_of, rows))
        return as_json({"ids": ids, "embeddings": embeddings, "metadatas": metadatas})

    @staticmethod
    def query_body(vector: np.ndarray) -> bytes:
        wanted = ["metadatas", "distances"]
        return as_json({"query_embeddings": [vector], "n_results": 10, "include": wanted})

    def rows_found(self, body: bytes) -> list[int]:
        return list(map(int, post(self.http, self.query_path, body)["ids"][0]))


def hashkin_server(data: Path, **settings: object) -> Server:
    """One worker a core, since Chroma's threads use every core."""
    return Server(data, "--workers", os.cpu_count(), **settings)


@contextmanager
def other_server(command: str, probe: str, data: Path) -> Iterator[httpx.Client]:
    """The command may name {port} and {data}. It is ready once the path `probe` answers."""
    port = free_port()
    words = [word.format(port=port, data=data) for word in shlex.split(command)]

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return http.get(probe).is_success
        return False

    with (
        data.with_name(f"{port}.log").open("w") as log,
        subprocess.Popen(
            words, env=environment(data=data), stdout=log, stderr=log, start_new_session=True
        ) as process,
        connect(f"http://127.0.0.1:{port}") as http,
    ):
        try:
            wait_until(answers, f"{words[0]} answers")
            yield http
        finally:
            os.killpg(process.pid, signal.SIGKILL)
