"""From a request's bytes to a checked model, in bounded memory and without stalling others."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from starlette.requests import Request

from hashkin.errors import HashkinError, InvalidInputError, LimitExceededError
from hashkin.settings import Settings

from .replies import HttpError
from .requests import Body

T = TypeVar("T")
B = TypeVar("B", bound=Body)

# Parsing holds the interpreter's lock and takes up to 200 bytes a value. So a larger body is cut
# into its items, which are parsed one by one, and no one piece may hold more values than this.
_WHOLE_BYTES = 256 << 10
_PIECE_VALUES = 1_000_000
_MOST_FAULTS = 1_000  # pydantic lists all or none, and takes seconds over a million

_Cut = list[msgspec.Raw] | dict[str, msgspec.Raw] | str | int | float | bool | None
_cut_fields = msgspec.json.Decoder(dict[str, _Cut]).decode


async def read_body(request: Request, limit: int) -> bytes:
    """Refuses a body past the limit without reading it whole."""
    too_large = int(request.headers.get("content-length", 0)) > limit
    parts, size = [], 0
    while not too_large:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HttpError(400, "incomplete_body", "the client left before the body's end")
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        too_large = size > limit
        if not too_large and not message.get("more_body"):
            return b"".join(parts)
    raise HttpError(413, "body_too_large", f"the body is larger than the limit of {limit} bytes")


def parse_body(model: type[B], body: bytes, limits: Settings) -> B:
    if len(body) > _WHOLE_BYTES:
        _check_values(body, limits.max_body_values, "the body")
        if (parsed := _parse_in_pieces(model, body, limits)) is not None:
            return parsed
    parsed = parse_piece(model.model_validate_json, body)
    if model.long_list is not None:
        name, setting = model.long_list
        check_count(getattr(parsed, name) or (), name, getattr(limits, setting))
    return parsed


def parse_piece(validate: Callable[[bytes], T], piece: bytes, place: str = "") -> T:
    if len(piece) > _PIECE_VALUES:
        _check_values(piece, _PIECE_VALUES, place or "the body, apart from its list of items,")
    try:
        return validate(piece)
    except ValidationError as error:
        raise explain(error, place) from None


def check_count(entries: Sequence[object], name: str, limit: int) -> None:
    if len(entries) > limit:
        raise LimitExceededError(f"{name} has {len(entries)} entries; the limit is {limit}")


def _check_values(text: bytes, limit: int, subject: str) -> None:
    # Counted a part at a time, which lets other threads run. Commas in strings count too.
    count, step = 0, 1 << 20
    for start in range(0, len(text) if len(text) > limit else 0, step):
        count += sum(text.count(mark, start, start + step) for mark in b",[{")
        if count > limit:
            message = f"{subject} holds more than the limit of {limit} values"
            raise HttpError(413, "body_too_large", message)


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


def explain(error: ValidationError, place: str = "", whole: str = "the body") -> HashkinError:
    """The first fault, by its place. It never repeats the input."""
    if (count := error.error_count()) > _MOST_FAULTS:
        return InvalidInputError(f"{place or whole} has {count} unknown or faulty fields")
    faults = error.errors(include_input=False, include_url=False)
    if faults[0]["type"] == "json_invalid":
        detail = faults[0].get("ctx", {}).get("error")
        return HttpError(400, "invalid_json", f"{place or whole} is not valid JSON: {detail}")
    places = [_place(place, fault) for fault in faults[:8]]
    # A union reports each of its forms. The one that got farthest is the one that was meant.
    where = max((other for other in places if other.startswith(f"{places[0]}[")), default=places[0])
    fault, subject = faults[places.index(where)], where or whole
    if isinstance(cause := fault.get("ctx", {}).get("error"), HashkinError):
        return type(cause)(subject + cause.message, code=cause.code)
    if fault["type"] == "extra_forbidden":
        return InvalidInputError(f"{subject} is unknown", code="unknown_field")
    if fault["type"] == "missing":
        return InvalidInputError(f"{subject} is missing")
    return InvalidInputError(f"{subject}: {fault['msg'][0].lower()}{fault['msg'][1:]}")


def _place(start: str, fault: ErrorDetails) -> str:
    names_a_field = fault["type"] == "extra_forbidden"
    for part in fault["loc"]:
        if isinstance(part, int):
            start += f"[{part}]"
        elif names_a_field or not (part in ("str", "int") or "[" in part):  # a union's form
            start += f".{part:.80}"
    return start.removeprefix(".")
