"""Replies to JSON, and back."""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
import orjson

T = TypeVar("T")

_PIECE_BYTES = 1 << 20
_ENTRIES_AT_ONCE = 32


def to_json(reply: object) -> bytes:
    return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def json_pieces(reply: object) -> Iterator[bytes]:
    """The same JSON, a megabyte or so at a time. A small reply is one piece."""
    held = bytearray()
    for token in _tokens(reply):
        held += token
        if len(held) > _PIECE_BYTES:
            yield bytes(held)
            held.clear()
    yield bytes(held)


def _tokens(value: object, is_envelope: bool = True) -> Iterator[bytes]:
    """Only the envelope and its lists are taken apart, since nothing within those is large."""
    if isinstance(value, dict) and is_envelope and value:
        for place, (name, own) in enumerate(value.items()):
            yield (b"," if place else b"{") + to_json(name) + b":"
            yield from _tokens(own, is_envelope=False)
        yield b"}"
    elif isinstance(value, list) and value and isinstance(value[0], list):
        for place, own in enumerate(value):
            yield b"," if place else b"["
            yield from _tokens(own, is_envelope=False)
        yield b"]"
    elif isinstance(value, list) and len(value) > _ENTRIES_AT_ONCE:
        for start in range(0, len(value), _ENTRIES_AT_ONCE):
            yield (b"," if start else b"[") + to_json(value[start : start + _ENTRIES_AT_ONCE])[1:-1]
        yield b"]"
    else:
        yield to_json(value)


def from_json(text: bytes, shape: type[T]) -> T:
    """Raises `msgspec.DecodeError` if the text has another shape."""
    reply: T = _decoder(shape).decode(text)  # type: ignore[arg-type]
    return reply


@cache
def _decoder(shape: type[Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=lambda _, numbers: np.array(numbers, np.float32))
