"""`hashkin check`."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from hashkin.cli.options import Data, Database, Json
from hashkin.cli.terminal import open_engine, progress_bar, report

if TYPE_CHECKING:
    from hashkin.backend.checking import CheckReport


def check(
    repair: Annotated[bool, Option("--repair", help="Mend what can be derived again.")] = False,
    collection: Annotated[
        str | None,
        Option("--collection", metavar="NAME", help="The collection.", show_default="every one"),
    ] = None,
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Compare the items with their counts, terms, codes and index files. A fault left exits 1."""
    from hashkin import backend

    with open_engine(data, database) as engine, progress_bar() as progress:
        found = backend.check(engine, collection, repair=repair, progress=progress)
    report(found, _text(found, repair), as_json)
    if not found.sound:
        raise Exit(1)


def _text(found: "CheckReport", repair: bool) -> str:
    lines = [
        f"{fault.collection}: {fault.problem}{' (repaired)' if fault.repaired else ''}"
        for fault in found.faults
    ]
    left = [fault for fault in found.faults if not fault.repaired]
    lines.append(f"Checked {len(found.collections)} collection(s): {len(left)} fault(s) remain.")
    if not repair and any(fault.repairable for fault in left):
        lines.append("Run hashkin check --repair.")
    return "\n".join(lines)
