"""Vectors from images, by a Hugging Face model. torch loads only when one is first asked for."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hashkin.arrays import Floats
from hashkin.errors import InvalidInputError, import_extra
from hashkin.images.decoding import MAX_PIXELS, decode, thumbnail
from hashkin.items import Picture

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_MODEL = "facebook/dinov2-small"

_IMAGES_AT_ONCE = 16
# Processors scale the short side up, so a one-pixel strip would become gigabytes.
_MAX_ASPECT = 8
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Embedded:
    vector: Floats
    picture: Picture


class Embedder:
    """One model, on a GPU if torch finds one. No code or pickle from the model's files is run."""

    def __init__(self, name: str) -> None:
        self._torch = import_extra("torch", "images")
        import_extra("PIL", "images")
        self.name = name
        self.device = self._torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self._processor, model, missing = _pretrained(name, self._torch.float32)
        # A classifier's checkpoint often lacks the pooler, which would then be random each time.
        self._pooled = not any("pooler" in key for key in missing)
        if untrained := sorted(key for key in missing if "pooler" not in key):
            raise InvalidInputError(f"the image model {name!r} has no weights for {untrained[0]}")
        self._model = model.to(self.device).eval()

    def embed(self, images: Sequence[Image]) -> Floats:
        """One row for each RGB image."""
        pixels = [
            self._processor(images=_not_too_long(image), return_tensors="pt") for image in images
        ]
        # Some processors keep each image's own proportions, and those cannot be stacked.
        if len({inputs["pixel_values"].shape for inputs in pixels}) > 1:
            return np.concatenate([self._forward([inputs]) for inputs in pixels])
        return self._forward(pixels)

    def _forward(self, pixels: list[Any]) -> Floats:
        inputs = {
            name: self._torch.cat([one[name] for one in pixels]).to(self.device)
            for name in pixels[0]
        }
        # Models of images and text together, such as CLIP, have a method for images alone.
        run = getattr(self._model, "get_image_features", self._model)
        try:
            with self._torch.inference_mode():
                features = self._features(run(**inputs))
        except (AttributeError, TypeError, ValueError) as error:
            raise InvalidInputError(
                f"the model {self.name!r} gives no vector for an image alone: {_line(error)}"
            ) from error
        return np.asarray(features.flatten(1).cpu(), np.float32)

    def _features(self, output: Any) -> Any:
        if not self._pooled:
            return output.last_hidden_state[:, 0]
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        states = output.last_hidden_state
        return states.mean(dim=1 if states.ndim == 3 else (2, 3))


def load_embedder(name: str = DEFAULT_MODEL) -> Embedder:
    """The model with this name on the Hugging Face Hub, or in this folder, loaded once."""
    with _LOADING:
        return _cached_embedder(name)


_cached_embedder = lru_cache(maxsize=4)(Embedder)


def lasting_name(model: str) -> str:
    """The name under which a collection remembers a model: a folder's must work from anywhere."""
    return str(Path(model).resolve()) if Path(model).is_dir() else model


def embed_images(
    images: Sequence[bytes], model: str = DEFAULT_MODEL, max_pixels: int = MAX_PIXELS
) -> list[Embedded | InvalidInputError]:
    """Each image file's vector and thumbnail or, in its place, the reason that it has none."""
    results: list[Embedded | InvalidInputError] = []
    for start in range(0, len(images), _IMAGES_AT_ONCE):
        decoded = [_decoded(data, max_pixels) for data in images[start : start + _IMAGES_AT_ONCE]]
        usable = [image for image in decoded if not isinstance(image, InvalidInputError)]
        vectors = iter(load_embedder(model).embed(usable) if usable else ())
        results += [
            image
            if isinstance(image, InvalidInputError)
            else Embedded(next(vectors), thumbnail(image))
            for image in decoded
        ]
    return results


def _decoded(data: bytes, max_pixels: int) -> Image | InvalidInputError:
    try:
        return decode(data, max_pixels)
    except InvalidInputError as error:
        return error


def _not_too_long(image: Image) -> Image:
    longest = _MAX_ASPECT * min(image.size)
    return image.resize((min(image.width, longest), min(image.height, longest)))


def _pretrained(name: str, dtype: Any) -> tuple[Any, Any, list[str]]:
    if name.startswith(("/", ".")) and not Path(name).is_dir():
        raise InvalidInputError(f"cannot load the image model {name!r}: there is no such folder")
    transformers = import_extra("transformers", "images")
    try:
        # A copy that is here goes first: newer weights would not match the stored vectors.
        options = {"trust_remote_code": False, "local_files_only": _is_downloaded(name)}
        with _quiet(transformers.logging):
            # Pillow's resizing, so that vectors do not depend on whether torchvision is there.
            processor = transformers.AutoImageProcessor.from_pretrained(
                name, backend="pil", **options
            )
            model, report = transformers.AutoModel.from_pretrained(
                name, dtype=dtype, use_safetensors=True, output_loading_info=True, **options
            )
    except Exception as error:  # from the hub's client, safetensors or the model's own class
        raise InvalidInputError(f"cannot load the image model {name!r}: {_line(error)}") from error
    return processor, model, list(report["missing_keys"])


def _is_downloaded(name: str) -> bool:
    cached = import_extra("huggingface_hub", "images").try_to_load_from_cache
    return Path(name).is_dir() or isinstance(cached(name, "model.safetensors"), str)


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Loading prints a table of unused classifier weights, and bars that would garble ours."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
