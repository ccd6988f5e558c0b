"""Real photographs to test with, and what the tests that embed them need."""

import io
from functools import cache
from importlib.util import find_spec

import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

needs_model = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("transformers")),
    reason="embedding needs the 'images' extra",
)


@cache
def photographs():
    """A temple and a flower."""
    return [Image.fromarray(pixels).reduce(2) for pixels in load_sample_images().images]


def encoded(image, kind="JPEG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def fill(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root
