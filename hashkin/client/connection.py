"""Requests to the service: sending, retrying, and turning refusals into exceptions."""

import random
from collections.abc import Mapping
from functools import cache
from itertools import count
from time import sleep
from typing import Any, TypeVar

import httpx
import msgspec
import numpy as np

from hashkin import errors
from hashkin.errors import HashkinError, InvalidInputError, UnavailableError

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 30

_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CUT_OFF = (httpx.NetworkError, httpx.RemoteProtocolError)
_NOT_CARRIED_OUT = {429, 503}
_PERHAPS_CARRIED_OUT = {502, 504}

_ERROR_OF_CODE = {kind.code: kind for kind in (errors.LimitExceededError, errors.TrainingError)}
_ERROR_OF_STATUS: dict[int, type[HashkinError]] = {
    **dict.fromkeys((400, 415, 422), InvalidInputError),
    **dict.fromkeys((401, 403), errors.AccessDeniedError),
    **dict.fromkeys(_NOT_CARRIED_OUT | _PERHAPS_CARRIED_OUT, UnavailableError),
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.LimitExceededError,
    507: errors.StorageFullError,
}


class Connection:
    def __init__(
        self,
        url: str,
        key: str | None,
        timeout: float | None,
        retries: int,
        transport: httpx.BaseTransport | None,
    ) -> None:
        key = (key or "").strip()
        if not key.isprintable():
            raise InvalidInputError("the key holds a control character")
        self._http = httpx.Client(
            base_url=_checked_url(url),
            headers={b"X-API-Key": key.encode()} if key else {},
            timeout=timeout,
            transport=transport,
        )
        self._retries = retries
        self.url = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        route: str,
        params: Mapping[str, str | int],
        body: Mapping[str, Any] | None = None,
        *,
        files: list[tuple[str, tuple[str, bytes]]] | None = None,
        repeatable: bool = True,
        retries: int | None = None,
    ) -> httpx.Response:
        """The successful reply to a route such as "POST /query". Fields that are None stay out.

        A request that is not `repeatable` is only sent again if it certainly had no effect.
        """
        method, path = route.split()
        content, headers = None, {}
        if body is not None:
            given = {name: value for name, value in body.items() if value is not None}
            content, headers = msgspec.json.encode(given), {"Content-Type": "application/json"}
        request = self._http.build_request(
            method, path, params=params, content=content, headers=headers, files=files
        )
        return self._persist(request, repeatable, self._retries if retries is None else retries)

    def _persist(self, request: httpx.Request, repeatable: bool, retries: int) -> httpx.Response:
        failures = _NOT_SENT + (_CUT_OFF if repeatable else ())
        statuses = _NOT_CARRIED_OUT | (_PERHAPS_CARRIED_OUT if repeatable else set())
        attempts = count()
        while True:
            attempt, asked = next(attempts), 0
            try:
                response = self._http.send(request)
            except httpx.RequestError as error:
                if attempt >= retries or not isinstance(error, failures):
                    raise self._unanswered(error) from error
            else:
                if response.is_success:
                    return response
                if attempt >= retries or response.status_code not in statuses:
                    raise _refusal(response)
                asked = _retry_after(response)
            backoff = _FIRST_PAUSE_SECONDS * 2 ** min(attempt, 10) * random.uniform(1, 1.5)
            sleep(min(max(asked, backoff), _LONGEST_PAUSE_SECONDS))

    def _unanswered(self, error: httpx.RequestError) -> UnavailableError:
        cause = str(error) or type(error).__name__
        if isinstance(error, _NOT_SENT):
            message = f"cannot reach {self.url} ({cause}): is `hashkin serve` running?"
            return UnavailableError(message, code="unreachable")
        message = f"no reply from {self.url} ({cause}): the request may have been carried out"
        return UnavailableError(message, code="no_reply")


def parse(response: httpx.Response, shape: type[T]) -> T:
    try:
        reply: T = _decoder(shape).decode(response.content)  # type: ignore[arg-type]
    except msgspec.DecodeError as error:
        message = f"the reply to {response.request.url.path} is not hashkin's: {error}"
        raise HashkinError(message, code="unexpected_reply") from error
    return reply


@cache
def _decoder(shape: type[T]) -> msgspec.json.Decoder[T]:
    return msgspec.json.Decoder(shape, dec_hook=lambda _, numbers: np.array(numbers, np.float32))


def _checked_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InvalidInputError(f"the service's URL is malformed: {error}") from error
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.query:
        raise InvalidInputError("the service's URL must look like http://127.0.0.1:8000")
    return parsed


def _retry_after(response: httpx.Response) -> int:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0


def _refusal(response: httpx.Response) -> HashkinError:
    status = response.status_code
    try:
        fault = msgspec.json.decode(response.content, type=dict[str, dict[str, str]])["error"]
        code, message = fault["code"], fault["message"]
    except (msgspec.DecodeError, KeyError):  # a proxy spoke, or another program
        code = "unexpected_reply"
        message = f"{response.request.url.path} answered {status} {response.reason_phrase}"
    kind = _ERROR_OF_CODE.get(code) or _ERROR_OF_STATUS.get(status, HashkinError)
    error = kind(message, code=code)
    error.status = status
    return error
