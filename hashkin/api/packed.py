"""Labels and metadata that wait as JSON. As objects they could take forty times the room."""

from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import orjson

T = TypeVar("T", covariant=True)


class Packed(Generic[T]):
    __slots__ = ("_json",)

    def __init__(self, value: T) -> None:
        self._json = orjson.dumps(value).decode()  # as bytes it would keep a kilobyte of slack

    def unpack(self) -> T:
        value: T = orjson.loads(self._json)
        return value


def unpacked(packed: Packed[T] | None) -> T | None:
    return None if packed is None else packed.unpack()


class Unpacking(Sequence[T | None]):
    """A column whose entries are unpacked one at a time, as they are read."""

    def __init__(self, entries: Sequence[Packed[T] | None]) -> None:
        self._entries = entries

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[T | None]:
        return map(unpacked, self._entries)

    def __getitem__(self, place: Any) -> Any:
        entries = self._entries[place]
        return Unpacking(entries) if isinstance(place, slice) else unpacked(entries)
