"""A model as bytes: an .npz of its arrays, with a JSON manifest of how they fit together."""

import dataclasses
import io
import json
import zipfile
from typing import Any, get_args

import numpy as np

from hashkin.errors import DamagedFileError, NewerFormatError
from hashkin.model.familiarity import Familiarity
from hashkin.model.fitted import Model, Partitions, Table
from hashkin.model.ranking import Ranking
from hashkin.model.steps import Step

FORMAT_VERSION = 1

# The names of these classes and of their fields are part of the stored format.
_PARTS = {
    part.__name__: part
    for part in (Familiarity, Model, Partitions, Ranking, Table, *get_args(Step))
}


def dump_model(model: Model) -> bytes:
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"format": FORMAT_VERSION, "model": _describe(model, arrays)})
    buffer = io.BytesIO()
    np.savez(buffer, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def load_model(data: bytes) -> Model:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["format"] > FORMAT_VERSION:
                raise NewerFormatError(
                    f"the model has format {manifest['format']}, and this hashkin reads up to "
                    f"{FORMAT_VERSION}: upgrade hashkin"
                )
            model: Model = _assemble(manifest["model"], arrays)
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise DamagedFileError(f"the stored model is damaged ({error}): retrain") from error
    return model


def _describe(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        fields = {name: _describe(getattr(value, name), arrays) for name in names}
        return {"part": type(value).__name__, "fields": fields}
    if isinstance(value, tuple):
        return [_describe(element, arrays) for element in value]
    return {"value": value.item() if isinstance(value, np.generic) else value}


def _assemble(description: Any, arrays: Any) -> Any:
    if isinstance(description, list):
        return tuple(_assemble(element, arrays) for element in description)
    if "array" in description:
        return arrays[description["array"]]
    if "part" in description:
        fields = {name: _assemble(field, arrays) for name, field in description["fields"].items()}
        return _PARTS[description["part"]](**fields)
    return description["value"]
