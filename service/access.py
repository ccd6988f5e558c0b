"""Who may do what: keys where they are set, and otherwise only this machine's own programs."""

import hashlib
import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from hashkin.errors import AccessDeniedError
from hashkin.settings import Settings


class Scope(IntEnum):
    """Each includes those before it."""

    READ = 1
    WRITE = 2
    ADMIN = 3


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    def __init__(self, settings: Settings) -> None:
        keys = {
            Scope.READ: settings.read_key,
            Scope.WRITE: settings.write_key,
            Scope.ADMIN: settings.admin_key,
        }
        self._digests = {
            scope: _digest(key.get_secret_value().strip().encode())
            for scope, key in keys.items()
            if key is not None
        }
        listed = (host.strip() for host in settings.allowed_hosts.split(","))
        self._allowed_hosts = {_host_name(host) for host in listed if host}

    @property
    def has_keys(self) -> bool:
        return bool(self._digests)

    def check(self, headers: Headers, needed: Scope) -> None:
        if self._digests:
            self._check_key(headers, needed)
        else:
            self._check_site(headers)

    def _check_key(self, headers: Headers, needed: Scope) -> None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        key = token if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        if not key.strip():
            message = "this service needs a key, in Authorization: Bearer or X-API-Key"
            raise AccessDeniedError(message, code="unauthorized", status=401)
        # Digests have one length, and every one is compared, so timing tells nothing.
        given = _digest(key.strip().encode("latin-1"))
        granted = [scope for scope, own in self._digests.items() if hmac.compare_digest(own, given)]
        if not granted:
            raise AccessDeniedError("the key is wrong", code="unauthorized", status=401)
        if max(granted) < needed:
            raise AccessDeniedError(f"this needs the {needed.name.lower()} key")

    def _check_site(self, headers: Headers) -> None:
        """A page elsewhere can reach loopback through a browser, or by rebinding its own name."""
        host = headers.get("host", "")
        name = _host_name(host)
        if not (_is_loopback_name(name) or self._allowed_hosts & {name, "*"}):
            raise AccessDeniedError(
                f"the host {name!r:.80} is not allowed: set a key, or HASHKIN_ALLOWED_HOSTS",
                code="foreign_host",
            )
        origin = headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            message = "requests from another site's pages are refused"
            raise AccessDeniedError(message, code="foreign_origin")


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


_is_loopback_name = lru_cache(maxsize=64)(is_loopback)


@lru_cache(maxsize=64)
def _host_name(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
