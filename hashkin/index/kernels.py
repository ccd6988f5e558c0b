"""The choice between the C kernel's variants and NumPy."""

from hashkin.index.scanner import Scanner, nearest_centres

__all__ = ["kernel_name", "make_scanner", "nearest_centres"]

make_scanner = Scanner


def kernel_name() -> str:
    return "numpy"
