"""Checking a request's form, with one message for a fault whichever way the request came."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hashkin.errors import HashkinError, InvalidInputError

R = TypeVar("R", bound=BaseModel)

_MOST_FAULTS = 1_000  # pydantic lists all or none, and takes seconds over a million


def checked(kind: type[R], /, **fields: object) -> R:
    """A request made in this process."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise explain(error) from None


def explain(error: ValidationError, place: str = "") -> HashkinError:
    if (count := error.error_count()) > _MOST_FAULTS:
        return InvalidInputError(f"{place or 'the body'} has {count} unknown or faulty fields")
    return first_fault(error.errors(include_input=False, include_url=False), place)


def first_fault(faults: Sequence[Mapping[str, Any]], place: str = "") -> HashkinError:
    """Names the fault by its place. It never repeats the input."""
    if faults[0]["type"] == "json_invalid":
        message = f"{place or 'the body'} is not valid JSON: {faults[0]['ctx']['error']}"
        return InvalidInputError(message, code="invalid_json", status=400)
    places = [_place(place, fault) for fault in faults[:8]]
    # A union reports each of its forms. The one that got farthest is the one that was meant.
    where = max((other for other in places if other.startswith(f"{places[0]}[")), default=places[0])
    fault, subject = faults[places.index(where)], where or "the body"
    if isinstance(cause := fault.get("ctx", {}).get("error"), HashkinError):
        return type(cause)(subject + cause.message, code=cause.code)
    if fault["type"] == "extra_forbidden":
        return InvalidInputError(f"{subject} is unknown", code="unknown_field")
    if fault["type"] == "dict_type":  # pydantic words this one way for JSON, and another for Python
        return InvalidInputError(f"{subject} must be an object")
    if fault["type"] == "missing":
        return InvalidInputError(f"{subject} is missing")
    return InvalidInputError(f"{subject}: {fault['msg'][0].lower()}{fault['msg'][1:]}")


def _place(start: str, fault: Mapping[str, Any]) -> str:
    names_a_field = fault["type"] == "extra_forbidden"
    for part in fault["loc"]:
        if isinstance(part, int):
            start += f"[{part}]"
        elif names_a_field or not (part in ("str", "int") or "[" in part):  # a union's form
            start += f".{part:.80}"
    return start.removeprefix(".")
