"""Codes as the scan reads them: an array of (blocks, bytes, items).

A block's row holds one byte of 16 items' codes, so that one table look-up serves them all. A
record of signs ends with its offset and its slope as bfloat16, the leading halves of floats. A
block keeps those whole, in its last four rows.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hashkin.arrays import Bytes, Floats, Integers

BLOCK = 16
FACTOR_BYTES = 4
_SLICE = 4
_CACHE_LINE = 64


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def padded_bytes(bits: int) -> int:
    """The bytes of a code in a block."""
    return round_up(bits, 8 * _SLICE) // 8


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """On a cache line's boundary, so that no load straddles two lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)


def empty_blocks(count: int, code_bytes: int) -> Bytes:
    return aligned_zeros((-(-count // BLOCK), padded_bytes(8 * code_bytes), BLOCK), np.uint8)


def put_codes(blocks: Bytes, ordinals: Integers, codes: Bytes) -> None:
    blocks[ordinals // BLOCK, : codes.shape[1], ordinals % BLOCK] = codes


def codes_at(blocks: Bytes, ordinals: Integers, code_bytes: int) -> Bytes:
    return blocks[ordinals // BLOCK, :code_bytes, ordinals % BLOCK]


def put_records(blocks: Bytes, ordinals: Integers, records: Bytes) -> None:
    if blocks.shape[1]:
        put_codes(blocks, ordinals, records[:, :-FACTOR_BYTES])
        _factors_in(blocks)[ordinals // BLOCK, ordinals % BLOCK] = records[:, -FACTOR_BYTES:]


def records_at(blocks: Bytes, ordinals: Integers) -> Bytes:
    if not blocks.shape[1]:
        return np.zeros((len(ordinals), 0), np.uint8)
    signs = codes_at(blocks, ordinals, blocks.shape[1] - FACTOR_BYTES)
    return np.hstack([signs, _factors_in(blocks)[ordinals // BLOCK, ordinals % BLOCK]])


def factors_of(records: Bytes) -> Floats:
    """(items, 2): the offsets and the slopes."""
    halves = np.ascontiguousarray(records[:, -FACTOR_BYTES:]).view("<u2")
    return (halves.astype(np.uint32) << 16).view(np.float32)


def _factors_in(blocks: Bytes) -> Bytes:
    """A view of (blocks, items, bytes)."""
    return blocks.reshape(len(blocks), blocks.shape[1] // FACTOR_BYTES, BLOCK, FACTOR_BYTES)[:, -1]
