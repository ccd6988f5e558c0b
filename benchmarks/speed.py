"""Every table of docs/speed.md, one benchmark after another. Run nothing else meanwhile."""

import subprocess
import sys
from pathlib import Path

from benchmarks.prepared import parser_for


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("features", type=Path, help="an .npz of image features and their labels")
    parser.add_argument("--chroma", default="chroma", help="Chroma's program")
    options = parser.parse_args()
    cache, docs = ["--cache", options.cache], ["--update-docs"] * options.update_docs
    for name, *arguments in [
        ["scan", options.mnist, *cache],
        ["search", options.mnist, *cache],
        ["serving", options.features, "--chroma", options.chroma],
        ["large", options.mnist, options.features, *cache],
        ["training", options.mnist],
    ]:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments, *docs], check=True)


if __name__ == "__main__":
    main()
