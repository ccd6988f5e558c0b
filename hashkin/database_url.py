"""PostgreSQL URLs as providers hand them out, turned into libpq's parameters and a schema.

No message here quotes any part of a URL that could belong to its password.
"""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from hashkin.errors import InvalidInputError, import_extra

OWN_SCHEMA = "hashkin"

_HOST = r"(?:\[[^\]/@]+\]|[\w.%-]*)(?::\d+)?"
# Passwords are often pasted unescaped, so any is taken whose end is beyond doubt.
_URL = re.compile(
    rf"""postgres(?:ql)?(?:\+\w+)?://
    (?:(?P<user>[^:/]*)(?::(?P<password>[^@]*(?:@[^@/?]*)*))?@)??
    (?P<hosts>{_HOST}(?:,{_HOST})*)
    (?:/(?P<dbname>[^?@]*))?
    (?:\?(?P<query>(?:[\w.-]+=[^&]*+|&)*))?""",
    re.VERBOSE,
)
_HOST_AND_PORT = re.compile(r"\[(.+)\](?::(\d*))?|([^:]*):(\d*)")
_SEARCH_PATH = re.compile(r"(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)")
# They tune the pools of Prisma and node-postgres, or tell Supabase who made the URL.
_FOR_OTHER_CLIENTS = {
    *("connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"),
    *("max_connection_lifetime", "max_idle_connection_lifetime", "uselibpqcompat"),
    *("supa", "workaround", "pool_mode"),
}
_MOST_NAME_BYTES = 63


@dataclass(frozen=True)
class PostgresUrl:
    parameters: dict[str, str] = field(repr=False)
    schema: str | None
    search_path: str | None
    """Taken out of `options`, which a pooler either refuses or silently drops."""
    is_pooled: bool
    """Whether the URL says so. Most poolers are recognised without that."""
    former_address: str
    """The address up to release 0.2, which could not tell two schemas apart."""

    @property
    def address(self) -> str:
        """All that decides which tables it leads to. A role may have a search path of its own."""
        server = [self.parameters.get(name) for name in ("host", "hostaddr", "port", "dbname")]
        route = [self.parameters.get(name) for name in ("user", "service", "options")]
        return repr([*server, *route, self.schema or self.search_path])


def parse_postgres_url(text: str) -> PostgresUrl:
    parts = _URL.fullmatch(text.strip())
    if parts is None:
        raise _malformed()
    pairs = parse_qsl(parts["query"] or "")
    given = {name: unquote(parts[name]) for name in ("user", "password", "dbname") if parts[name]}
    given |= {name: value for name, value in pairs if name not in _FOR_OTHER_CLIENTS}
    hosts = ",".join(value for name, value in pairs if name == "host")
    given |= _hosts_and_ports(hosts or unquote(parts["hosts"]), given.get("port"))
    schema = given.pop("schema", given.pop("currentSchema", None))
    is_pooled = given.pop("pgbouncer", "") == "true"
    search_path = _take_search_path(given)
    if given.pop("ssl", "false") not in ("false", "0"):
        given.setdefault("sslmode", "require")
    if given.get("sslmode") == "no-verify":  # node-postgres's word for it
        given["sslmode"] = "require"
    if "," in given["host"]:
        given.setdefault("target_session_attrs", "read-write")  # a standby's answers are stale
    # The rest of a password with an unescaped ? or & in it looks like a parameter.
    _check(given, schema, may_quote=not re.search("@|password=", parts["query"] or ""))
    parameters = {name: value for name, value in given.items() if value}
    first = _hosts_and_ports(parts["hosts"], None)
    name = parts["dbname"] and unquote(parts["dbname"])
    former_address = f"{first['host'] or None}:{first['port'] or None}/{name}"
    return PostgresUrl(parameters, schema, search_path, is_pooled, former_address)


def choose_schema(path: list[str], deployed: set[str], may_have_own: bool) -> str:
    """The first on the search path, but our own in place of a `public` that has no tables of ours.

    A deployment further down the path may be this one or another, so that is never guessed.
    """
    if not path:
        raise InvalidInputError("the search path has no schema: add ?schema=NAME to the URL")
    allowed = {path[0], OWN_SCHEMA} if path[0] == "public" else {path[0]}
    visible = deployed & {*allowed, *path}
    if visible >= {"public", OWN_SCHEMA} or (visible and not visible & allowed):
        raise InvalidInputError(
            f"the search path starts at {path[0]!r}, and hashkin has tables in "
            f"{' and '.join(map(repr, sorted(visible)))}: choose with ?schema=NAME in the URL"
        )
    usual = OWN_SCHEMA if path[0] == "public" and may_have_own else path[0]
    return min(visible & allowed, default=usual)


def _hosts_and_ports(listed: str, port: str | None) -> dict[str, str]:
    hosts, ports = [], []
    for entry in listed.split(","):
        split = _HOST_AND_PORT.fullmatch(entry)
        hosts.append((split[1] or split[3]) if split else entry)
        ports.append((split[2] or split[4] or "") if split else "")
    return {"host": ",".join(hosts), "port": port or (",".join(ports) if any(ports) else "")}


def _take_search_path(given: dict[str, str]) -> str | None:
    paths = _SEARCH_PATH.findall(given.get("options", ""))
    given["options"] = _SEARCH_PATH.sub("", given.get("options", "")).strip()
    return re.sub(r"\\(.)", r"\1", paths[-1]) if paths else None


def _check(given: dict[str, str], schema: str | None, *, may_quote: bool) -> None:
    libpq = import_extra("psycopg", "postgres").pq
    known = {option.keyword.decode() for option in libpq.Conninfo.get_defaults()}
    if unknown := sorted(given.keys() - known):
        if not may_quote:
            raise _malformed()
        raise InvalidInputError(f"the database URL has the unknown parameter {unknown[0]!r}")
    if not re.fullmatch(r"-?\d+", given.get("connect_timeout", "0")):
        raise InvalidInputError("the database URL's connect_timeout must be whole seconds")
    if schema is not None and (len(schema.encode()) > _MOST_NAME_BYTES or not schema.isprintable()):
        raise InvalidInputError(f"a schema's name is up to {_MOST_NAME_BYTES} printable bytes")


def _malformed() -> InvalidInputError:
    return InvalidInputError(
        "the database URL must be postgresql://USER:PASSWORD@HOST/NAME with libpq's parameters, "
        "and special characters percent-encoded (%40 for @)"
    )
