"""From an image file's bytes to upright RGB pixels, and from those to a thumbnail."""

from __future__ import annotations

import io
from os import PathLike
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from hashkin.arrays import Bytes
from hashkin.errors import InvalidInputError, LimitExceededError, import_extra
from hashkin.items import Picture

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 80_000_000
THUMBNAIL_SIDE = 256

# Only these decoders see users' bytes; Pillow would hand some other formats to Ghostscript.
_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "PPM": (".ppm", ".pgm"),
}
_SUFFIXES = frozenset(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
# More than image models look at, and little enough to hold a batch of.
_WORKING_SIDE = 1024


def is_image_name(path: str | PathLike[str]) -> bool:
    return PurePath(path).suffix.lower() in _SUFFIXES


def decode(data: bytes, max_pixels: int = MAX_PIXELS) -> Image:
    """The picture as a viewer shows it, on white, at most 1,024 pixels a side."""
    pillow = import_extra("PIL.Image", "images")
    too_large = LimitExceededError(f"the image is over the limit of {max_pixels:,} pixels")
    try:
        with pillow.open(io.BytesIO(data), formats=list(_FORMATS)) as image:
            if image.width * image.height > max_pixels:
                raise too_large
            return _shown(image)
    except LimitExceededError:
        raise
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        raise too_large from None
    except pillow.UnidentifiedImageError:
        message = f"not an image in any of the formats {', '.join(_FORMATS)}"
    except Exception as error:  # each decoder has its own way to fail
        message = f"the image is damaged ({error})"
    raise InvalidInputError(message, code="invalid_image")


def _shown(image: Image) -> Image:
    from PIL import ImageOps

    image.draft(None, (_WORKING_SIDE // 2, _WORKING_SIDE // 2))  # JPEG decodes smaller for less
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        image = _eight_bit(image)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    return _on_white(image) if image.mode == "RGBA" else image


def _eight_bit(image: Image) -> Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    from PIL.Image import fromarray

    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    values *= 255 / max(float(values.max()), 1 if image.mode == "F" else 2**16 - 1)
    return fromarray(values.round().clip(0, 255).astype(np.uint8))


def _on_white(image: Image) -> Image:
    from PIL.Image import new

    page = new("RGB", image.size, "white")
    page.paste(image, mask=image)
    return page


def thumbnail(image: Image | Bytes) -> Picture:
    """A small JPEG, with none of the original's EXIF data (such as where it was taken)."""
    pillow = import_extra("PIL.Image", "images")
    small = (pillow.fromarray(image) if isinstance(image, np.ndarray) else image).convert("RGB")
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    small.info.clear()
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=80)
    return Picture(encoded.getvalue(), "image/jpeg")
