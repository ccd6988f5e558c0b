import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from hashkin.errors import InvalidInputError
from hashkin.images import Embedder, embed_images, load_embedder
from tests.images.pictures import encoded, needs_model, photographs, save_tiny_model


def test_importing_loads_no_heavy_library():
    heavy = "{'torch', 'PIL', 'transformers', 'pyarrow', 'h5py'}"
    code = f"import sys, hashkin.images, hashkin.files; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@needs_model
def test_the_default_model_finds_a_crop_of_the_same_photograph():
    temple, flower = photographs()
    images = [temple, flower, flower.crop((40, 10, 280, 200)), Image.new("RGB", (20_000, 1))]
    results = pickle.loads(pickle.dumps(embed_images([b"broken", *map(encoded, images)])))
    assert results[0].code == "invalid_image"
    vectors = np.stack([result.vector for result in results[1:]])
    assert vectors.shape == (4, 384)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert vectors[1] @ vectors[2] > 0.8
    assert vectors[1] @ vectors[0] < 0.3
    assert load_embedder() is load_embedder()


@needs_model
@pytest.mark.parametrize("family", ["vit", "resnet", "clip"])
def test_a_local_model_gives_the_same_vectors_each_time_it_is_loaded(tmp_path, family):
    save_tiny_model(family, tmp_path)
    first, again = (Embedder(str(tmp_path)).embed(photographs()) for _ in range(2))
    assert first.shape == (2, 8)
    assert not np.array_equal(*first)
    assert np.array_equal(first, again)


@needs_model
def test_pickled_weights_and_a_models_own_code_are_refused(tmp_path):
    import torch

    torch.save(save_tiny_model("resnet", tmp_path).state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InvalidInputError, match="safetensors"):
        Embedder(str(tmp_path))
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(own))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(InvalidInputError, match="custom code"):
        Embedder(str(tmp_path))
    assert not (tmp_path / "ran").exists()
