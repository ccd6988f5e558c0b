import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from hashkin.errors import InvalidInputError, LimitExceededError
from hashkin.images import decode, thumbnail
from tests.images.pictures import encoded, photographs


def difference(data, expected):
    return np.abs(np.asarray(decode(data), float) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("RGB", "WEBP"),
        ("RGB", "BMP"),
        ("RGBA", "PNG"),
        ("L", "JPEG"),
        ("LA", "PNG"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("P", "GIF"),
        ("1", "PNG"),
    ],
)
def test_every_kind_of_colour_becomes_rgb(mode, kind):
    image = photographs()[1].convert(mode)
    assert difference(encoded(image, kind), image) < 4


@pytest.mark.parametrize(("scale", "dtype", "kind"), [(257, "u2", "PNG"), (1 / 255, "f4", "TIFF")])
def test_deep_greyscale_keeps_its_tones(scale, dtype, kind):
    grey = photographs()[1].convert("L")
    deep = Image.fromarray((np.asarray(grey, float) * scale).astype(dtype))
    assert difference(encoded(deep, kind), grey) == 0


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
def test_a_large_picture_is_shrunk_without_seams(mode):
    grey = photographs()[1].convert("L").resize((4101, 601))
    deep = Image.fromarray(np.asarray(grey, "u2") * 257)
    data = encoded(deep if mode == "I;16" else grey.convert(mode), "TIFF")
    error = np.asarray(decode(data).convert("L"), float) - np.asarray(grey.resize((1024, 150)))
    assert np.abs(error).mean(axis=1).max() < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_exif_rotation_is_applied(kind):
    upright, exif = photographs()[1], Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert difference(encoded(upright.rotate(90, expand=True), kind, exif=exif), upright) < 4


def test_transparency_is_shown_on_white():
    assert decode(encoded(Image.new("RGBA", (2, 2)), "PNG")).getpixel((0, 0)) == (255, 255, 255)
    palette = encoded(Image.new("P", (2, 2)), "PNG", transparency=0)
    assert decode(palette).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("side", [9_000, 10_000, 100_000])
def test_the_pixel_limit_is_checked_from_the_header(side):
    small = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(LimitExceededError, match="80,000,000 pixels"):
        decode(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


def test_broken_and_foreign_files_are_refused():
    photo = photographs()[0]
    with pytest.raises(InvalidInputError, match="damaged"):
        decode(encoded(photo)[:3000])
    for data in b"", b"<svg/>", encoded(photo, "EPS"):
        with pytest.raises(InvalidInputError, match="not an image"):
            decode(data)


def test_a_thumbnail_is_small_and_tells_nothing_of_the_camera():
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "private"
    picture = thumbnail(decode(encoded(photographs()[0], exif=exif, comment="private")))
    assert Image.open(io.BytesIO(picture.thumbnail)).size == (256, 171)
    assert b"private" not in picture.thumbnail
