"""From an image file's bytes to upright RGB pixels, and from those to a thumbnail."""

from __future__ import annotations

import io
import math
import threading
from contextlib import nullcontext
from os import PathLike
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from hashkin.arrays import Bytes, Floats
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
_STRIP_PIXELS = 2**20
# Decoding takes up to 16 bytes a pixel, so concurrent uploads past this size take turns.
_HUGE_PIXELS = 16_000_000
_ONE_HUGE_IMAGE = threading.Lock()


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
    from PIL import ExifTags, ImageOps

    image.draft(None, (_WORKING_SIDE // 2, _WORKING_SIDE // 2))  # JPEG decodes smaller for less
    with _ONE_HUGE_IMAGE if image.width * image.height > _HUGE_PIXELS else nullcontext():
        image.load()
        small, turn = _reduced(image), image.getexif().get(ExifTags.Base.Orientation, 1)
        image.close()
    small.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    small.getexif()[ExifTags.Base.Orientation] = turn
    ImageOps.exif_transpose(small, in_place=True)
    return small


def _reduced(image: Image) -> Image:
    """Smaller and in RGB. Converting it whole would take several copies of a huge picture."""
    from PIL.Image import new

    factor = max(1, max(image.size) // (2 * _WORKING_SIDE))
    rows = factor * max(1, _STRIP_PIXELS // (factor * image.width))
    boxes = [
        (0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows)
    ]
    white = None
    if image.mode[0] in "IF":
        brightest = max(float(_tones(image.crop(box)).max()) for box in boxes)
        white = max(brightest, 1 if image.mode == "F" else 2**16 - 1)
    small = new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for box in boxes:
        small.paste(_rgb(image.crop(box), white).reduce(factor), (0, box[1] // factor))
    return small


def _tones(image: Image) -> Floats:
    return np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)


def _rgb(image: Image, white: float | None) -> Image:
    """`white` is the brightest tone of a deep greyscale picture, which Pillow would clip at 255."""
    from PIL.Image import fromarray, new

    if white is not None:
        image = fromarray((_tones(image) * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    page, image = new("RGB", image.size, "white"), image.convert("RGBA")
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
