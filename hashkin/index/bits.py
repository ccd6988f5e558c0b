"""Sets of slots, as bits."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Flags, Integers

BLOCK = 64
"""Items that the scan measures at once."""

Bitmap: TypeAlias = NDArray[np.uint64]
"""A set of slots, one word a block: slot s is bit s % 64 of word s // 64."""


def blocks_for(count: int) -> int:
    return -(-count // BLOCK)


def first_slots(count: int) -> Bitmap:
    bitmap = np.full(blocks_for(count), np.iinfo(np.uint64).max, np.uint64)
    bitmap[count // BLOCK :] = (1 << count % BLOCK) - 1
    return bitmap


def resized(bitmap: Bitmap, words: int) -> Bitmap:
    """A copy, cut or padded with empty words."""
    copy = np.zeros(words, np.uint64)
    copy[: len(bitmap)] = bitmap[:words]
    return copy


def add_slots(bitmap: Bitmap, slots: Integers) -> None:
    np.bitwise_or.at(bitmap, slots // BLOCK, _bit_of(slots))


def drop_slots(bitmap: Bitmap, slots: Integers) -> None:
    np.bitwise_and.at(bitmap, slots // BLOCK, ~_bit_of(slots))


def has_slots(bitmap: Bitmap, slots: Integers) -> Flags:
    present: Flags = bitmap[slots // BLOCK] & _bit_of(slots) != 0
    return present


def slots_in(bitmap: Bitmap) -> Integers:
    words = np.flatnonzero(bitmap)
    places = np.flatnonzero(np.unpackbits(bitmap[words].view(np.uint8), bitorder="little"))
    return words[places // BLOCK] * BLOCK + places % BLOCK


def count_before(bitmap: Bitmap, slots: Integers) -> Integers:
    """How many members lie before each of these slots, which may be one past the end."""
    padded = resized(bitmap, len(bitmap) + 1)
    through = np.cumsum(np.bitwise_count(padded), dtype=np.int64)
    onwards = padded[slots // BLOCK] >> (slots % BLOCK).astype(np.uint64)
    counts: Integers = through[slots // BLOCK] - np.bitwise_count(onwards)
    return counts


def _bit_of(slots: Integers) -> Bitmap:
    return np.uint64(1) << (slots % BLOCK).astype(np.uint64)
