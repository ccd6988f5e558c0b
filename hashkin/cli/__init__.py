"""The command line. Each command imports what it needs as it runs, so the rest start fast."""

import sys

import typer

from hashkin.cli import backups, demo, evaluate, exporting, importing, querying, serving, training
from hashkin.errors import HashkinError

app = typer.Typer(
    help="Image search that learns binary hash tables from a few labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(serving.serve)
app.command()(serving.worker)
app.command("import")(importing.import_)
app.command()(training.train)
app.command()(querying.query)
app.command()(querying.duplicates)
app.command()(evaluate.evaluate)
app.command()(exporting.export)
app.command()(backups.backup)
app.command()(backups.restore)


def main() -> None:
    try:
        app(prog_name="hashkin")
    except (HashkinError, OSError) as error:
        sys.exit(f"hashkin: {' '.join(str(error).splitlines())}")
