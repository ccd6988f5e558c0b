"""`hashkin keys`."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from hashkin.cli.options import Data, Database, Json
from hashkin.cli.terminal import json_text, open_engine, print_table, report
from hashkin.errors import NotFoundError

app = Typer(help="Keys that open some collections and no others.", rich_markup_mode=None)


@app.command()
def create(
    collections: Annotated[list[str], Argument(help="The collections that it opens.")],
    scope: Annotated[Literal["read", "write", "admin"], Option(help="What it may do.")] = "read",
    name: Annotated[str | None, Option(help="What to list it as.")] = None,
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Make a key, and print it this once."""
    from hashkin import backend
    from hashkin.api.requests import KeyRequest
    from hashkin.api.validation import checked

    request = checked(KeyRequest, scope=scope, collections=collections, name=name)
    with open_engine(data, database) as engine:
        made = backend.create_key(engine, request)
    report(made, made.key, as_json)


@app.command("list")
def list_(as_json: Json = False, data: Data = None, database: Database = None) -> None:
    """List the keys, without their secrets."""
    from hashkin import backend

    with open_engine(data, database) as engine:
        listed = backend.list_keys(engine)
    if as_json:
        print(json_text(listed))
    else:
        rows = [(key.id, key.name, key.scope, ", ".join(key.collections)) for key in listed["keys"]]
        print_table(["id", "name", "scope", "collections"], rows)


@app.command()
def delete(
    key_id: Annotated[str, Argument(metavar="ID", help="As hashkin keys list shows it.")],
    as_json: Json = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Revoke a key."""
    from hashkin import backend
    from hashkin.api.requests import IdRequest
    from hashkin.api.validation import checked

    with open_engine(data, database) as engine:
        outcome = backend.delete_key(engine, checked(IdRequest, id=key_id))
    if not outcome["deleted"]:
        raise NotFoundError("there is no key with that id: see hashkin keys list")
    report(outcome, f"Revoked {key_id}.", as_json)
