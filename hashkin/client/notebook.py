"""What a Jupyter notebook shows: a progress bar, and results as a table."""

import base64
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from hashkin.api.replies import Result
from hashkin.progress import Progress, silent

_ROWS_SHOWN = 100
_LONGEST_CELL = 200
_REDRAW_SECONDS = 0.1


@contextmanager
def progress_or_bar(progress: Progress | None) -> Iterator[Progress]:
    """The caller's own, or else a bar if this is a notebook. The bar goes when the work ends."""
    ipython = sys.modules.get("IPython")
    if progress is not None or ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        yield silent if progress is None else progress
        return
    handle: Any = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)
    drawn = "", 0.0

    def draw(stage: str, done: float) -> None:
        nonlocal drawn
        if stage != drawn[0] or time.monotonic() - drawn[1] > _REDRAW_SECONDS:
            text = f"{done:.0%} {stage}"
            bar = f'<progress value="{done:.3f}"></progress> {escape(text)}'
            handle.update({"text/html": bar, "text/plain": text}, raw=True)
            drawn = stage, time.monotonic()

    try:
        yield draw
    finally:
        handle.update({"text/plain": ""}, raw=True)


def table(results: Sequence[Result], thumbnail: Callable[[str], bytes | None] | None) -> str:
    """HTML. A column that no result fills is left out."""
    shown = results[:_ROWS_SHOWN]
    columns = {
        "": [_picture(thumbnail(own.id)) if thumbnail else "" for own in shown],
        "id": [_text(own.id) for own in shown],
        "distance": [f"{own.distance:.4g}" for own in shown],
        "labels": [_text(", ".join(own.labels)) for own in shown],
        "predicted label": [_text(own.predicted_label or "") for own in shown],
        "confidence": ["" if own.confidence is None else f"{own.confidence:.2f}" for own in shown],
        "metadata": [_text(_fields(own.metadata)) for own in shown],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    head = "".join(f"<th>{name}</th>" for name in columns)
    body = "".join(
        f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>"
        for row in zip(*columns.values(), strict=True)
    )
    more = len(results) - len(shown)
    note = f"<p>and {more:,} more</p>" if more else "" if shown else "<p>No results</p>"
    # The classes keep MathJax from reading "$5 or $6" as a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"
    )


def _fields(metadata: dict[str, Any]) -> str:
    return json.dumps(metadata, ensure_ascii=False)[1:-1]


def _text(text: str) -> str:
    return escape(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…")


def _picture(contents: bytes | None) -> str:
    if contents is None:
        return ""
    kind = "png" if contents.startswith(b"\x89PNG") else "jpeg"
    source = f"data:image/{kind};base64,{base64.b64encode(contents).decode()}"
    return f'<img src="{source}" alt="" style="max-width: 96px; max-height: 96px">'
