"""Reading items from the files that users have, and writing them out again."""

from hashkin.files.formats import read_items
from hashkin.files.frames import read_table
from hashkin.files.label_sheets import read_labels
from hashkin.files.options import ReadOptions
from hashkin.files.source import Source
from hashkin.files.writers import write_items

__all__ = ["ReadOptions", "Source", "read_items", "read_labels", "read_table", "write_items"]
