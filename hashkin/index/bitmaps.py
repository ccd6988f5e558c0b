"""Sets of ordinals, as bits."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Flags, Integers

WORD = 64

Bitmap: TypeAlias = NDArray[np.uint64]
"""A set of ordinals: ordinal n is bit n % 64 of word n // 64."""


def words_for(count: int) -> int:
    return -(-count // WORD)


def first_ordinals(count: int) -> Bitmap:
    bitmap = np.full(words_for(count), np.iinfo(np.uint64).max, np.uint64)
    bitmap[count // WORD :] = (1 << count % WORD) - 1
    return bitmap


def resized(bitmap: Bitmap, words: int) -> Bitmap:
    """A copy, cut or padded with empty words."""
    copy = np.zeros(words, np.uint64)
    copy[: len(bitmap)] = bitmap[:words]
    return copy


def add_ordinals(bitmap: Bitmap, ordinals: Integers) -> None:
    np.bitwise_or.at(bitmap, ordinals // WORD, _bit_of(ordinals))


def drop_ordinals(bitmap: Bitmap, ordinals: Integers) -> None:
    np.bitwise_and.at(bitmap, ordinals // WORD, ~_bit_of(ordinals))


def has_ordinals(bitmap: Bitmap, ordinals: Integers) -> Flags:
    present: Flags = bitmap[ordinals // WORD] & _bit_of(ordinals) != 0
    return present


def ordinals_in(bitmap: Bitmap) -> Integers:
    words = np.flatnonzero(bitmap)
    places = np.flatnonzero(np.unpackbits(bitmap[words].view(np.uint8), bitorder="little"))
    return words[places // WORD] * WORD + places % WORD


def _bit_of(ordinals: Integers) -> Bitmap:
    return np.uint64(1) << (ordinals % WORD).astype(np.uint64)
