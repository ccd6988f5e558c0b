"""Two layouts of bits: codes in blocks for the scan, and sets of slots."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hashkin.arrays import Bytes, Flags, Integers

BLOCK = 64
"""Items a block. A block holds byte 0 of each of its codes, then byte 1, and so on."""

_CACHE_LINE = 64

Bitmap: TypeAlias = NDArray[np.uint64]
"""A set of slots, one word a block: slot s is bit s % 64 of word s // 64."""


def blocks_for(count: int) -> int:
    return -(-count // BLOCK)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """On a cache line's boundary. Otherwise each of a block's rows would straddle two lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)


def to_blocks(codes: Bytes) -> Bytes:
    """(n, bytes) codes as (blocks, bytes, 64), padded with zeros."""
    whole, rest = divmod(len(codes), BLOCK)
    width = codes.shape[1]
    blocks = aligned_zeros((blocks_for(len(codes)), width, BLOCK), np.uint8)
    blocks[:whole] = codes[: whole * BLOCK].reshape(whole, BLOCK, width).transpose(0, 2, 1)
    blocks[whole:, :, :rest] = codes[whole * BLOCK :].T
    return blocks


def from_blocks(blocks: Bytes, slots: Integers) -> Bytes:
    return blocks[slots // BLOCK, :, slots % BLOCK]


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
