"""Fills a small file system under a stopped service. Runs in a mount namespace of its own."""

import errno
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hashkin.engine import writing
from hashkin.engine.core import Engine
from hashkin.errors import StorageFullError
from hashkin.items import ItemBatch
from hashkin.reserve import RESERVE_BYTES
from hashkin.settings import Settings
from tests.cli.running import Commands
from tests.engine.support import answers, write
from tests.samples import clusters, items
from tests.servers import Server, ok, refused
from tests.waiting import wait_until

MEGABYTES = 64


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 16))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    assert shutil.disk_usage(disk).free == 0


def write_wide(engine, turn):
    ids = [f"{turn}-{row}" for row in range(500)]
    writing.write_items(engine, "large", ItemBatch(ids, clusters(500, dimensions=768)[0]))


def main(folder):
    disk, data = folder / "disk", folder / "disk/data"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={MEGABYTES}m", "none", disk], check=True)

    def write_until_refused(engine):
        for turn in range(MEGABYTES):
            write_wide(engine, turn)

    with Engine(Settings(data=data)) as engine:
        write(engine, 50)
        answers(engine)
        with pytest.raises(StorageFullError):
            write_until_refused(engine)
        stored = engine.require("large").item_count
    assert (data / "hashkin.db").stat().st_size > 2 * RESERVE_BYTES

    fill(disk)
    Commands(data).text("backup", folder / "saved")
    Commands(folder / "restored").text("restore", folder / "saved")
    assert Commands(folder / "restored").collection("large").item_count == stored

    fill(disk)
    server, more = Server(data), {"items": items(3000, prefix="more")}
    server.log = folder / "log"
    with server:
        http = server.http
        assert len(ok(http.post("/query", json={"id": "i0", "k": 100}))["results"]) == 49
        ok(http.post("/query?collection=large", json={"id": "0-0"}))
        assert refused(http.post("/index", json=more), 507)["code"] == "storage_full"
        fill(disk)
        assert ok(http.post("/delete", json={"ids": ["i1"]})) == {"deleted": 1}
        assert ok(http.delete("/collections/large")) == {"deleted": 1}
        wait_until(lambda: shutil.disk_usage(disk).free > 2 * RESERVE_BYTES, "there is room", 60)
        ok(http.post("/index", json=more))
        assert ok(http.get("/stats"))["items"] == 3049
    assert (data / "hashkin.db.reserve").stat().st_size == RESERVE_BYTES


if __name__ == "__main__":
    main(Path(sys.argv[1]))
