"""Reading items from the files that users have, and writing them out again."""

from hashkin.files.formats import read_items
from hashkin.files.options import ReadOptions
from hashkin.files.source import Source

__all__ = ["ReadOptions", "Source", "read_items"]
