"""The index: packed codes, their scan, the four modes of search, and the files."""

from hashkin.index.calibration import calibrate
from hashkin.index.entries import Labels
from hashkin.index.folder import IndexFolder, Stamp
from hashkin.index.index import Index
from hashkin.index.partitions import partition
from hashkin.index.scope import Selection
from hashkin.index.terms import Changes, Hits, Search
from hashkin.index.vectors import Vectors
from hashkin.kernel import kernel_name

__all__ = [
    "Changes",
    "Hits",
    "Index",
    "IndexFolder",
    "Labels",
    "Search",
    "Selection",
    "Stamp",
    "Vectors",
    "calibrate",
    "kernel_name",
    "partition",
]
