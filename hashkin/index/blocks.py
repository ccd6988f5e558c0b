"""Codes as the scan reads them: an array of (shelves, slices, blocks, bytes, items).

A block's row holds one byte of 64 codes. A scan leaves most blocks after their first bytes, so a
shelf keeps the same slice of all its blocks together, and the rest is never fetched.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hashkin.arrays import Bytes, Integers
from hashkin.index.bits import BLOCK

_SLICE_BYTES = 4
_SHELF_BLOCKS = 64
_SHELF_ITEMS = _SHELF_BLOCKS * BLOCK
_CACHE_LINE = 64


def shelves_for(count: int) -> int:
    return -(-count // _SHELF_ITEMS)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """On a cache line's boundary. Otherwise each of a block's rows would straddle two lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)


def to_blocks(codes: Bytes) -> Bytes:
    """Padded with zeros, to whole slices and whole shelves."""
    slices = -(-codes.shape[1] // _SLICE_BYTES)
    shape = shelves_for(len(codes)), slices, _SHELF_BLOCKS, _SLICE_BYTES, BLOCK
    blocks = aligned_zeros(shape, np.uint8)
    for first in range(0, len(codes), _SHELF_ITEMS):
        own = codes[first : first + _SHELF_ITEMS]
        put_codes(blocks, np.arange(first, first + len(own)), own)
    return blocks


def put_codes(blocks: Bytes, slots: Integers, codes: Bytes) -> None:
    padded = np.zeros((len(codes), blocks.shape[1] * _SLICE_BYTES), np.uint8)
    padded[:, : codes.shape[1]] = codes
    blocks[_places(slots)] = padded.reshape(len(codes), blocks.shape[1], _SLICE_BYTES)


def from_blocks(blocks: Bytes, slots: Integers, code_bytes: int) -> Bytes:
    padded = blocks[_places(slots)].reshape(len(slots), blocks.shape[1] * _SLICE_BYTES)
    return np.ascontiguousarray(padded[:, :code_bytes])


def _places(slots: Integers) -> tuple[Integers | slice, ...]:
    whole, block = slice(None), slots // BLOCK
    return block // _SHELF_BLOCKS, whole, block % _SHELF_BLOCKS, whole, slots % BLOCK
