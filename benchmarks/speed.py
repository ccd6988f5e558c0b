"""Every table of docs/speed.md but the peers', one after another. Run nothing else meanwhile."""

import subprocess
import sys
from pathlib import Path

from benchmarks.neighbours.sets import parser_for, path_of


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("mnist", type=Path, help="an .npz with MNIST's `vectors` and `labels`")
    parser.add_argument("features", type=Path, help="an .npz of image features and their labels")
    parser.add_argument("--chroma", default="chroma", help="Chroma's program")
    options = parser.parse_args()
    cache, docs = ["--cache", options.cache], ["--update-docs"] * options.update_docs
    for name, *arguments in [
        ["recall", *cache],
        ["modes", *cache],
        ["in_process", *cache],
        ["serving", options.features, "--chroma", options.chroma],
        ["large", options.features, *cache],
        ["filtering", path_of(options.cache, "sift"), "--query", '{"recall": 0.975}'],
        ["training", options.mnist],
    ]:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments, *docs], check=True)


if __name__ == "__main__":
    main()
