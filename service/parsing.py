"""From a request's bytes to a checked model, in bounded memory and without stalling others."""

import asyncio
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from anyio import to_thread
from pydantic import TypeAdapter, ValidationError

from hashkin.api.checks import check_count
from hashkin.api.requests import Body
from hashkin.api.validation import explain
from hashkin.errors import InvalidInputError, LimitExceededError, UnavailableError
from hashkin.settings import Settings

from .context import Call

T = TypeVar("T")
B = TypeVar("B", bound=Body)

# Parsing holds the interpreter's lock and takes up to 200 bytes a value. So a larger body is cut
# into its items, which are parsed one by one, and no one piece may hold more values than this.
_WHOLE_BYTES = 256 << 10
_PIECE_VALUES = 1_000_000
_INLINE_BYTES = 64 << 10
# At its peak a request holds its body, the parsed items, their matrix and the rows to store.
_MEMORY_A_BYTE = 5
_UNCOUNTED_BYTES = 32 << 10
_SLOWEST_BYTES_A_SECOND = 50_000

_Cut = list[msgspec.Raw] | dict[str, msgspec.Raw] | str | int | float | bool | None
_cut_fields = msgspec.json.Decoder(dict[str, _Cut]).decode


async def read_json(call: Call, kind: type[B]) -> B:
    body, service = await read_body(call), call.service
    if body:
        # A form on another site cannot send this type without the browser asking first.
        check_media_type(call, "application/json")
    body = body.removeprefix(b"\xef\xbb\xbf")
    is_absent = not body or (kind.is_optional and body.strip() == b"null")
    asked = kind, b"{}" if is_absent else body, service.settings
    if len(body) <= _INLINE_BYTES:
        return _parse_body(*asked)
    return await to_thread.run_sync(_parse_body, *asked, limiter=service.parsers)


def check_media_type(call: Call, expected: str) -> None:
    if call.headers.get("content-type", "").partition(";")[0].strip().lower() != expected:
        message = f"send Content-Type: {expected}"
        raise InvalidInputError(message, code="wrong_content_type", status=415)


def incomplete(message: str) -> InvalidInputError:
    return InvalidInputError(message, code="incomplete_body", status=400)


def _too_large(message: str) -> LimitExceededError:
    return LimitExceededError(message, code="body_too_large", status=413)


async def read_body(call: Call) -> bytes:
    """Refuses a body past the limit without reading it whole, and one that stalls or trickles."""
    limits = call.service.settings
    declared = int(call.headers.get("content-length", 0))
    parts: list[bytes] = []
    size, held, started, has_more = 0, 0, 0.0, True
    while (expected := max(declared, size)) <= limits.max_body_bytes:
        if expected > held + _UNCOUNTED_BYTES:
            await call.ticket.hold(_MEMORY_A_BYTE * (expected - held))
            held = expected
        if not has_more:
            return b"".join(parts)
        started = started or time.monotonic()
        ahead = size / _SLOWEST_BYTES_A_SECOND - (time.monotonic() - started)
        try:
            async with asyncio.timeout(limits.body_seconds + min(ahead, 0)):
                message = await call.request.receive()
        except TimeoutError:
            fault = f"the body stalled for {limits.body_seconds:g} s, or came too slowly"
            raise UnavailableError(fault, code="body_timeout", status=408) from None
        if message["type"] == "http.disconnect":
            raise incomplete("the client left before the body's end")
        parts.append(message.get("body", b""))
        size, has_more = size + len(parts[-1]), message.get("more_body", False)
    raise _too_large(f"the body is larger than the limit of {limits.max_body_bytes} bytes")


def _parse_body(model: type[B], body: bytes, limits: Settings) -> B:
    if len(body) > _WHOLE_BYTES:
        _check_values(body, limits.max_body_values, "the body")
        if (parsed := _parse_in_pieces(model, body, limits)) is not None:
            return parsed
    return parse_piece(model.model_validate_json, body)


def parse_piece(validate: Callable[[bytes], T], piece: bytes, place: str = "") -> T:
    if len(piece) > _PIECE_VALUES:
        _check_values(piece, _PIECE_VALUES, place or "the body, apart from its list of items,")
    try:
        return validate(piece)
    except ValidationError as error:
        raise explain(error, place) from None


def _check_values(text: bytes, limit: int, subject: str) -> None:
    # Counted a part at a time, which lets other threads run. Commas in strings count too.
    count, step = 0, 1 << 20
    for start in range(0, len(text) if len(text) > limit else 0, step):
        count += sum(text.count(mark, start, start + step) for mark in b",[{")
        if count > limit:
            raise _too_large(f"{subject} holds more than the limit of {limit} values")


def _parse_in_pieces(model: type[B], body: bytes, limits: Settings) -> B | None:
    """None if there is no list to cut at, or the JSON is faulty: parsing it whole says where."""
    if model.long_list is None:
        return None
    name, setting = model.long_list
    try:
        fields = _cut_fields(body)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None
    if not isinstance(pieces := fields.get(name), list):
        return None
    check_count(pieces, name, getattr(limits, setting))
    validate = _element_adapter(model, name).validate_json
    elements = [
        parse_piece(validate, bytes(piece), f"{name}[{i}]") for i, piece in enumerate(pieces)
    ]
    parsed = parse_piece(
        model.model_validate_json, msgspec.json.encode(fields | {name: pieces[:1]})
    )
    setattr(parsed, name, elements)
    return parsed


@cache
def _element_adapter(model: type[Body], name: str) -> TypeAdapter[Any]:
    annotation = model.model_fields[name].annotation
    while get_origin(annotation) is not list:
        annotation = get_args(annotation)[0]
    element = get_args(annotation)[0]
    is_model = isinstance(element, type) and issubclass(element, Body)
    return TypeAdapter(element, config=None if is_model else {"strict": True})
