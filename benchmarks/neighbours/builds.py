"""Building an entrant and sweeping it, once for a peer and in every run for any other."""

import json
import re
import shutil
import sys
import time
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

from benchmarks.neighbours.entrant import Entrant, Peer
from benchmarks.neighbours.frontier import Point
from benchmarks.neighbours.sweep import sweep


@dataclass(eq=False)
class Build:
    name: str
    kind: str
    label: str
    seconds: float
    bytes_an_item: float
    points: list[Point]

    @classmethod
    def from_json(cls, fields: dict) -> "Build":
        return cls(**fields | {"points": [Point(**point) for point in fields["points"]]})


def folder_of(cache: Path, peer: Peer) -> Path:
    name = re.sub(r"[^\w.]+", "-", f"{peer.name} {version(peer.package)} {peer.label}").strip("-")
    return cache / "peers" / f"{peer.data.name}-{peer.data.fingerprint}" / name


def record_of(cache: Path, peer: Peer) -> Path:
    """Written last, so that an interrupted build is made again."""
    folder = folder_of(cache, peer)
    return folder.with_name(f"{folder.name}.json")


def cached_build(cache: Path, peer: Peer) -> Build:
    """Leaves `peer` itself unloaded."""
    folder, record = folder_of(cache, peer), record_of(cache, peer)
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build = fresh_build(replace(peer), folder)
        record.with_suffix(".part").write_text(json.dumps(asdict(build)))
        record.with_suffix(".part").replace(record)
    return Build.from_json(json.loads(record.read_text()))


def fresh_build(entrant: Entrant, folder: Path) -> Build:
    title = f"{entrant.data.name}: {entrant.name} ({entrant.label})"
    # A peer only computes, and its record must not keep what other programs took of the core.
    clock = time.process_time if isinstance(entrant, Peer) else time.perf_counter
    started = clock()
    earlier_seconds = entrant.build(folder) or 0
    built = clock()
    if isinstance(entrant, Peer):
        # Sweep what later runs will load.
        entrant.save(folder)
        entrant.load(folder)
    size = entrant.index_bytes(folder) / len(entrant.data.vectors)
    seconds, points = built - started + earlier_seconds, sweep(entrant)
    print(
        f"{title} built in {seconds:.0f} s, and swept in {clock() - built:.0f} s"
        f" to a recall of {max(point.recall for point in points):.3f}",
        file=sys.stderr,
    )
    return Build(entrant.name, entrant.kind, entrant.label, seconds, size, points)
