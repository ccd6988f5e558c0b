"""Nearest-neighbour indexes on real vectors: queries a second against recall@10, on one core.

The sets and the peers' builds are made once, which takes over an hour, and kept in the cache.
"""

import argparse
import shutil
import sys
from pathlib import Path

from benchmarks.neighbours.builds import cached_build, record_of
from benchmarks.neighbours.entrant import Entrant, Peer
from benchmarks.neighbours.lineup import lineup
from benchmarks.neighbours.measure import measure
from benchmarks.neighbours.plot import draw
from benchmarks.neighbours.sets import NAMES, VectorSet, parser_for, path_of
from benchmarks.neighbours.sources import RECIPES, make_set
from benchmarks.neighbours.tables import TABLES, SetResult, load_results, save_results
from benchmarks.reporting import DOCS, publish
from benchmarks.timing import using_cores


def parse_options() -> argparse.Namespace:
    parser = parser_for(__doc__, "python -m benchmarks.neighbours")
    add = parser.add_argument
    add("--mnist", type=Path, help="an .npz of MNIST's `vectors` and `labels`")
    add("--words", type=Path, help="the file vocab/vectors of spaCy's en_core_web_lg")
    add("--photographs", type=Path, help="a folder of some thousands, in class folders")
    add("--sets", nargs="+", choices=NAMES, default=NAMES)
    add("--entrants", nargs="+", metavar="NAME", help="as the tables name them; by default all")
    add("--results", type=Path, help="the JSON file, with the plot beside it; by default cached")
    stages = parser.add_mutually_exclusive_group().add_argument
    stages("--build-only", action="store_true", help="fill the cache, and time nothing")
    stages("--no-build", action="store_true", help="leave out the peers' builds not yet cached")
    stages("--redraw", action="store_true", help="print and draw the saved results")
    options = parser.parse_args()
    options.results = options.results or options.cache / "neighbours.json"
    if options.redraw and not options.results.exists():
        parser.error(f"there are no results in {options.results}")
    return options


def make_sets(options: argparse.Namespace) -> None:
    missing = [name for name in options.sets if not path_of(options.cache, name).exists()]
    sources = {name: getattr(options, RECIPES[name][1]) for name in missing}
    for name, source in sources.items():
        if source is None or not source.exists():
            sys.exit(f"{name} is not in the cache: give its source with --{RECIPES[name][1]}")
    for name, source in sources.items():
        print(f"making {name}", file=sys.stderr)
        make_set(options.cache, name, source)


def chosen(options: argparse.Namespace, data: VectorSet) -> list[list[Entrant]]:
    waves = lineup(data)
    known = {entrant.name.lower() for wave in waves for entrant in wave}
    wanted = {name.lower() for name in options.entrants or known}
    if unknown := wanted - known:
        sys.exit(f"no entrant is named {min(unknown)!r}; there are {', '.join(sorted(known))}")

    def is_wanted(entrant: Entrant) -> bool:
        unbuilt = isinstance(entrant, Peer) and not record_of(options.cache, entrant).exists()
        return entrant.name.lower() in wanted and not (unbuilt and options.no_build)

    return [list(filter(is_wanted, wave)) for wave in waves]


def build_peers(options: argparse.Namespace) -> None:
    """Wave by wave over all the sets, so that an interrupted run leaves the most useful builds."""
    lineups = [chosen(options, VectorSet.load(options.cache, name)) for name in options.sets]
    for waves in zip(*lineups, strict=True):
        for wave in waves:
            for entrant in wave:
                if isinstance(entrant, Peer):
                    cached_build(options.cache, entrant)


def measure_set(options: argparse.Namespace, name: str) -> SetResult:
    data = VectorSet.load(options.cache, name)
    entrants = [entrant for wave in chosen(options, data) for entrant in wave]
    print(f"measuring {name}", file=sys.stderr)
    return SetResult(name, *data.vectors.shape, measure(options.cache, entrants))


def main() -> None:
    options = parse_options()
    if not options.redraw:
        make_sets(options)
        with using_cores(1):
            build_peers(options)
            if options.build_only:
                return
            save_results(options.results, [measure_set(options, name) for name in options.sets])
    results = load_results(options.results)
    for name, rows in TABLES.items():
        publish(options, name, rows(results))
    draw(results, picture := options.results.with_suffix(".png"))
    print(f"drew {picture}", file=sys.stderr)
    if options.update_docs:
        shutil.copy(picture, DOCS / "images" / "neighbours.png")


if __name__ == "__main__":
    main()
