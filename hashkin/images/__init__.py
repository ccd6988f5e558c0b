"""Photographs as items. Importing this loads neither Pillow nor torch."""

from hashkin.images.decoding import MAX_PIXELS, decode, is_image_name, thumbnail
from hashkin.images.embedding import (
    DEFAULT_MODEL,
    Embedded,
    Embedder,
    embed_images,
    load_embedder,
)
from hashkin.images.folders import embed_photos, scan_folder

__all__ = [
    "DEFAULT_MODEL",
    "MAX_PIXELS",
    "Embedded",
    "Embedder",
    "decode",
    "embed_images",
    "embed_photos",
    "is_image_name",
    "load_embedder",
    "scan_folder",
    "thumbnail",
]
