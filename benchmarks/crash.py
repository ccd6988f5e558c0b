"""Kills a two-worker server at random moments while clients write, delete and retrain.

    python -m benchmarks.crash [--kills 200] [--seed 0] [--database URL]

After each restart, every client's items must be as its last acknowledged request left them, or as
the one request that was under way would have. Needs the `test` extra, and an empty database.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from tests.servers import Server, connect, ended, ok, retrain
from tests.waiting import wait_until

_WRITERS = 3
_IDS_EACH = 150
_DIMENSIONS = 16


def item(item_id: str, version: int) -> dict:
    """All of an item follows from its version, so a mixture of two requests shows."""
    rng = np.random.default_rng([version, *item_id.encode()])
    vector = rng.integers(-99, 99, _DIMENSIONS) / 8 + 10 * (version % 3)
    return {
        "id": item_id,
        "vector": vector.tolist(),
        "labels": [f"class{version % 3}"],
        "metadata": {"version": version},
    }


class Writer:
    """One client, with ids of its own and a dictionary of what it has been promised."""

    def __init__(self, name: str, seed: int) -> None:
        self.ids = [f"{name}-{number}" for number in range(_IDS_EACH)]
        self.acknowledged: dict[str, int] = {}
        self.attempted: dict[str, int] = {}
        self.requests = 0
        self._random = random.Random(f"{name} {seed}")

    def step(self, http: httpx.Client) -> None:
        ids = self._random.sample(self.ids, self._random.randint(2, 40))
        if self.acknowledged and self._random.random() < 0.25:
            self.attempted = {id_: v for id_, v in self.acknowledged.items() if id_ not in ids}
            deleted = ok(http.post("/delete", json={"ids": ids}))["deleted"]
            assert deleted == len(self.acknowledged) - len(self.attempted)
        else:
            version = self._random.getrandbits(40)
            self.attempted = self.acknowledged | dict.fromkeys(ids, version)
            ok(http.post("/index", json={"items": [item(id_, version) for id_ in ids]}))
        self.acknowledged = self.attempted
        self.requests += 1

    def check(self, http: httpx.Client) -> bool:
        """Returns whether a request that got no reply has taken effect."""
        found = ok(http.post("/get", json={"ids": self.ids, "vector": True}))["items"]
        versions = {entry["id"]: entry["metadata"]["version"] for entry in found}
        assert versions in (self.acknowledged, self.attempted), "a write is lost or half applied"
        for entry in found:
            expected = item(entry["id"], versions[entry["id"]])
            assert {name: entry[name] for name in expected} == expected
        took_effect = versions != self.acknowledged
        self.acknowledged = self.attempted = versions
        return took_effect


class Retrainer:
    """Trains and rolls back without pause. No job may fail, except by being killed."""

    def __init__(self, seed: int) -> None:
        self.switches = 0
        self.job_seen_running = threading.Event()
        self._random = random.Random(seed)

    def step(self, http: httpx.Client) -> None:
        jobs = ok(http.get("/admin/jobs"))["jobs"]
        job = jobs[0] if jobs and jobs[0]["state"] in ("queued", "running") else self._ask(http)
        wait_until(lambda: ok(http.get(f"/admin/jobs/{job['id']}"))["state"] != "queued", "it runs")
        self.job_seen_running.set()
        job = ended(http, job)
        assert job["state"] == "succeeded" or "the trainer stopped" in job["error"], job
        self.switches += job["state"] == "succeeded"

    def _ask(self, http: httpx.Client) -> dict:
        if self._random.random() < 0.3:
            version = self._random.choice(ok(http.get("/admin/models"))["models"])["version"]
            return ok(http.post(f"/admin/models/{version}/activate"))
        request = {"method": "lsh", "seed": self._random.getrandbits(30), "activate": "always"}
        return ok(http.post("/admin/retrain", json=request))


def check_search(http: httpx.Client, versions: dict[str, int]) -> None:
    """Searches see exactly these items, and each has the active model's code of its vector."""
    for mode in ("exact", "hash"):
        query = {"vector": [1] * _DIMENSIONS, "k": 10_000, "mode": mode}
        answer = ok(http.post("/query", json=query))
        assert sorted(result["id"] for result in answer["results"]) == sorted(versions)
    vectors = [item(result["id"], versions[result["id"]])["vector"] for result in answer["results"]]
    encoded = ok(http.post("/encode", json={"vectors": [query["vector"], *vectors]}))
    if encoded["model"] == answer["model"]:  # else a job left in the queue has just switched
        own, *codes = (int(code, 16) for code in encoded["codes"])
        distances = [result["distance"] for result in answer["results"]]
        assert distances == [(own ^ code).bit_count() for code in codes]


def _until_killed(client: Writer | Retrainer, url: str, killed: threading.Event) -> None:
    with connect(url) as http:
        try:
            while not killed.is_set():
                client.step(http)
        except httpx.TransportError:
            if not killed.is_set():
                raise


def _kill_under_load(
    server: Server, writers: list[Writer], retrainer: Retrainer, chance: random.Random
) -> None:
    killed = threading.Event()
    retrainer.job_seen_running.clear()
    with ThreadPoolExecutor(len(writers) + 1) as pool:
        try:
            clients = [pool.submit(_until_killed, retrainer, server.url, killed)]
            if chance.random() < 0.7:  # the trainer is the last to start
                wait_until(lambda: retrainer.job_seen_running.is_set() or clients[0].done(), "jobs")
            clients += [pool.submit(_until_killed, one, server.url, killed) for one in writers]
            time.sleep(chance.uniform(0.05, 1.5))
        finally:
            killed.set()
            server.kill()
    for client in clients:
        client.result()


def run(folder: Path, kills: int, seed: int, database_url: str | None = None) -> Counter:
    """Raises AssertionError at the first broken promise. Returns what the run covered."""
    chance, tally = random.Random(seed), Counter()
    writers = [Writer(f"w{number}", seed) for number in range(_WRITERS)]
    retrainer = Retrainer(seed)
    settings = {"compact_after": 40, "history_seconds": 5, "log_level": "warning"}
    with Server(folder / "data", "--workers", 2, database_url=database_url, **settings) as server:
        for writer in writers:
            writer.step(server.http)
        retrain(server.http, method="lsh")
        while tally["kills"] < kills:
            _kill_under_load(server, writers, retrainer, chance)
            tally["kills"] += 1
            if tally["kills"] < kills and chance.random() < 0.1:
                _kill_while_starting(server, chance)
                tally.update(["kills", "kills while starting"])
            server.start()
            tally["unanswered requests"] += sum(w.attempted != w.acknowledged for w in writers)
            tally["of them applied whole"] += sum(w.check(server.http) for w in writers)
            check_search(server.http, {i: v for w in writers for i, v in w.acknowledged.items()})
            print(f"{tally['kills']} kills", flush=True)
        _check_retraining(server.http)
    tally["acknowledged requests"] = sum(writer.requests for writer in writers)
    tally["switches of model"] = retrainer.switches
    errors = [line for line in server.log.read_text().splitlines() if "traceback" in line.lower()]
    assert not errors, errors[0]
    return tally


def _kill_while_starting(server: Server, chance: random.Random) -> None:
    server.start(wait=False)
    wait_until(lambda: len(server.family()) > 1, "it starts its processes")
    time.sleep(chance.uniform(0, 0.5))
    server.kill()


def _check_retraining(http: httpx.Client) -> None:
    """No dead job is left blocking the collection."""
    ended(http, ok(http.get("/admin/jobs"))["jobs"][0])
    retrain(http, method="lsh")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database", help="a PostgreSQL URL; SQLite by default")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hashkin-crash-") as folder:
        tally = run(Path(folder), options.kills, options.seed, options.database)
    for name, count in tally.items():
        print(f"{name}: {count}")


if __name__ == "__main__":
    main()
