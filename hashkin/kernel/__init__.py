"""The C kernel, and the choice between its variants and NumPy."""

import logging
import os
from functools import cache

from hashkin.errors import InvalidInputError

try:
    import hashkin.kernel._native as native
except ImportError:
    native = None  # type: ignore[assignment]

__all__ = ["NUMPY", "kernel_name", "kernel_names", "native"]

NUMPY = "numpy"

logger = logging.getLogger(__name__)


@cache
def kernel_name() -> str:
    """The variant in use: the one that HASHKIN_KERNEL names, or else the fastest here."""
    names, forced = kernel_names(), os.environ.get("HASHKIN_KERNEL", "").strip().lower()
    if forced and forced not in names:
        raise InvalidInputError(
            f"HASHKIN_KERNEL is {forced!r}, but this machine can run only {', '.join(names)}"
        )
    if not forced and names == [NUMPY]:
        logger.warning(
            "the C kernel is missing, so searches run in NumPy and are far slower: "
            "install a C compiler, and then hashkin again"
        )
    return forced or names[0]


def kernel_names() -> list[str]:
    """The variants that this machine can run, the fastest first."""
    return [*(native.variants() if native else ()), NUMPY]
