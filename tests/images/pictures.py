"""Real photographs to test with, and what the tests that embed them need."""

import io
import json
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


def save_tiny_model(family, folder):
    import transformers as hub

    layers = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    layers["num_attention_heads"] = 2
    if family == "vit":
        model = hub.ViTForImageClassification(hub.ViTConfig(**layers))
    elif family == "resnet":
        model = hub.ResNetModel(hub.ResNetConfig(hidden_sizes=[8], depths=[1]))
    else:
        config = hub.CLIPConfig(text_config=layers, vision_config=layers, projection_dim=8)
        model = hub.CLIPModel(config)
    model.save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor"}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model
