"""Tables for the terminal and the docs, and measurements that outlast an interrupted run."""

import argparse
import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parents[1] / "docs"


def markdown(rows: Iterable[Sequence[str]]) -> str:
    """The first row holds the headings. A table without figures comes out empty."""
    headings, *body = rows
    if len(headings) < 2 or not body:
        return ""
    lines = [f"| {' | '.join(row)} |" for row in (headings, *body)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def add_docs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--update-docs", action="store_true", help="rewrite the tables and plots")


def publish(
    options: argparse.Namespace, name: str, rows: Iterable[Sequence[str]], page: str = "speed.md"
) -> None:
    """Print a table, and put it in the docs if the options say so."""
    print(text := markdown(rows), end="\n\n", flush=True)
    if options.update_docs:
        replace_tables(page, {name: text})


def replace_tables(page: str, texts: dict[str, str]) -> None:
    """In a page of the docs, each table stands between <!-- its name --> and <!-- end -->."""
    content = (DOCS / page).read_text(encoding="utf-8")
    for name, text in texts.items():
        if text:
            content = re.sub(f"(?s)(<!-- {name} -->).*?(<!-- end -->)", rf"\1\n{text}\n\2", content)
    (DOCS / page).write_text(content, encoding="utf-8")


def remembered(folder: Path, conditions: object, measure: Callable[[], Any]) -> Any:
    """What `measure` returned under these conditions, kept in the folder as JSON."""
    path = folder / f"{hashlib.sha256(repr(conditions).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        print(f"measuring {conditions}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(measure()))
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())
