"""Replies to JSON, and back."""

from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
import orjson

T = TypeVar("T")


def to_json(reply: object) -> bytes:
    return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def from_json(text: bytes, shape: type[T]) -> T:
    """Raises `msgspec.DecodeError` if the text has another shape."""
    reply: T = _decoder(shape).decode(text)  # type: ignore[arg-type]
    return reply


@cache
def _decoder(shape: type[Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=lambda _, numbers: np.array(numbers, np.float32))
