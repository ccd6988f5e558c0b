"""What an index learns from a collection's vectors, without labels, and how that is stored."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hashkin.arrays import Floats, Integers
from hashkin.errors import DamagedFileError, NewerFormatError

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Calibration:
    """The settings that were measured to give each of some recalls of the ten nearest."""

    recalls: Floats
    """Ascending."""
    reaches: Floats
    margins: Floats
    candidates: int
    """How many of the best estimates hold the default recall, where a search takes a number."""

    def settings(self, recall: float) -> tuple[float, float]:
        """The reach and the margin. Both grow smoothly with the logarithm of the share missed."""
        asked, measured = -np.log1p(-recall), -np.log1p(-self.recalls)
        reach = np.exp(np.interp(asked, measured, np.log(self.reaches)))
        return float(reach), float(np.interp(asked, measured, self.margins))


@dataclass(frozen=True, eq=False)
class Baseline:
    """How the items lay when they were fitted."""

    usual_slope: float
    """Few had a steeper one. It grows with the distance from an item to its centre."""
    group_shares: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """A projection, and an inverted file (IVF) of partitions whose centres lie in groups.

    The matrices are 8-bit rows, as `rounding` describes them.
    """

    version: int
    """Counts the collection's fits, from 1."""
    items: int
    """How many the collection had."""
    mean: Floats
    axes: Floats
    """One row for each bit: the leading principal axes, randomly rotated."""
    groups: Floats
    centres: Floats
    spreads: Floats
    """For each partition, its items' mean squared distance from its centre."""
    group_starts: Integers
    """Each group's first partition, and then the number of partitions."""
    calibration: Calibration
    baseline: Baseline

    @property
    def bits(self) -> int:
        return len(self.axes)


def fit_to_arrays(fit: Fit) -> dict[str, NDArray[Any]]:
    """Under the names of the stored format."""
    calibration = fit.calibration
    return {
        "counts": np.array([fit.version, fit.items, calibration.candidates], "<i8"),
        "mean": fit.mean,
        "axes": fit.axes,
        "groups": fit.groups,
        "centres": fit.centres,
        "spreads": fit.spreads,
        "group_starts": fit.group_starts,
        "settings": np.stack([calibration.recalls, calibration.reaches, calibration.margins]),
        "usual_slope": np.array([fit.baseline.usual_slope], "<f4"),
        "group_shares": fit.baseline.group_shares,
    }


def fit_from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Fit:
    version, items, candidates = arrays["counts"].tolist()
    recalls, reaches, margins = arrays["settings"]
    calibration = Calibration(recalls, reaches, margins, candidates)
    baseline = Baseline(arrays["usual_slope"].item(), arrays["group_shares"])
    matrices = (
        arrays["mean"],
        arrays["axes"],
        arrays["groups"],
        arrays["centres"],
        arrays["spreads"],
    )
    return Fit(version, items, *matrices, arrays["group_starts"], calibration, baseline)


def dump_fit(fit: Fit) -> bytes:
    arrays: dict[str, Any] = {"format": np.array(FORMAT_VERSION), **fit_to_arrays(fit)}
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def load_fit(data: bytes) -> Fit:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            if arrays["format"] > FORMAT_VERSION:
                raise NewerFormatError(
                    f"the index's fit has format {arrays['format']}, and this hashkin reads up to "
                    f"{FORMAT_VERSION}: upgrade hashkin"
                )
            return fit_from_arrays(arrays)
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise DamagedFileError(f"the index's stored fit is damaged ({error})") from error
