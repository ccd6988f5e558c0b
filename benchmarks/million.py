"""A million realistic vectors: MNIST under 15 shifts, on its first 384 principal axes.

    python -m benchmarks.million mnist.npz million.npz [--items 1035000]

The input holds `vectors` (70,000 x 784) and `labels`. The output is ready for `hashkin import`,
with 1,000 items labelled and -1 for the others. Beside it, million-queries.npz holds the `vectors`
and `labels` of 1,000 images that were held out before shifting, and every item's `item_labels`.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage

from hashkin.arrays import Floats, Integers

SIDE, AXES = 28, 384
QUERIES = LABELLED = 1000
SHIFTS = list(product((0, -1, 1), (0, -1, 1, -2, 2)))
TEN_ANGLES = range(-15, 15, 3)
MILLION = 1_035_000
_IMAGES_A_SHIFT = 2000


class Digits:
    """MNIST, shuffled and split. Items come in rounds: every image under one shift, and so on."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as arrays:
            order = np.random.default_rng(0).permutation(len(arrays["labels"]))
            images = arrays["vectors"][order] / np.float32(255)
            labels = arrays["labels"][order].astype(np.int64)
        self._images, self._labels = images[QUERIES:], labels[QUERIES:]
        self._held_out, self.query_labels = images[:QUERIES], labels[:QUERIES]
        sample = np.vstack([self._images[:_IMAGES_A_SHIFT] @ _moving(0, shift) for shift in SHIFTS])
        self._axes = np.linalg.eigh(np.cov(sample.T))[1][:, : -AXES - 1 : -1].astype(np.float32)
        self._centre = sample.mean(axis=0) @ self._axes

    def queries(self) -> Floats:
        return self._held_out @ self._axes - self._centre

    def rounds(self, angles: Sequence[float] = (0,)) -> Iterator[Floats]:
        for angle, shift in product(angles, SHIFTS):
            yield self._images @ (_moving(angle, shift) @ self._axes) - self._centre

    def items(self, count: int = MILLION) -> Floats:
        vectors, rounds = np.empty((count, AXES), np.float32), self.rounds()
        for start in range(0, count, len(self._images)):
            vectors[start : start + len(self._images)] = next(rounds)[: count - start]
        return vectors

    def true_labels(self, count: int = MILLION) -> Integers:
        return np.resize(self._labels, count)

    def given_labels(self, count: int = MILLION) -> Integers:
        labels = np.full(count, -1)
        chosen = np.random.default_rng(1).choice(count, LABELLED, replace=False)
        labels[chosen] = self.true_labels(count)[chosen]
        return labels


def _moving(angle: float, shift: tuple[int, int]) -> Floats:
    """The matrix that turns and shifts flattened images: row i is where pixel i goes."""
    pixels = np.eye(SIDE * SIDE, dtype=np.float32).reshape(-1, SIDE, SIDE)
    turned = ndimage.rotate(pixels, angle, axes=(1, 2), reshape=False, order=1)
    return ndimage.shift(turned, (0, *shift), order=0).reshape(len(pixels), -1)


def write(mnist: Path, output: Path, count: int = MILLION) -> Path:
    """Write the items and their queries, and return the path of the latter."""
    digits, beside = Digits(mnist), output.with_name(f"{output.stem}-queries.npz")
    np.savez(output, vectors=digits.items(count), labels=digits.given_labels(count))
    truth = digits.true_labels(count)
    np.savez(beside, vectors=digits.queries(), labels=digits.query_labels, item_labels=truth)
    return beside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("mnist", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--items", type=int, default=MILLION)
    options = parser.parse_args()
    if not LABELLED <= options.items <= MILLION:
        parser.error(f"--items must be from {LABELLED} to {MILLION}")
    print(f"wrote {options.output} and {write(options.mnist, options.output, options.items)}")


if __name__ == "__main__":
    main()
