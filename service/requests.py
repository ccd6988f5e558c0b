"""What a request may hold. Unknown fields are refused, and nothing is converted silently."""

import struct
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import pybase64
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from hashkin.arrays import Floats, Metric, Mode
from hashkin.engine.checks import LEAST_RECALL, MOST_RECALL
from hashkin.errors import InvalidInputError
from hashkin.index.plan import MOST_CANDIDATES
from hashkin.items import checked_id, checked_labels, checked_metadata
from hashkin.recipes import SETTINGS

_LARGEST_INTEGER = 2**31 - 1


def _checked_by(check: Callable[[Any, str], Any]) -> AfterValidator:
    """The check's message lacks its subject, which the error handler puts in front."""
    return AfterValidator(lambda value: check(value, ""))


def _as_floats(vector: list[float] | str) -> Floats:
    try:
        if isinstance(vector, str):
            return np.frombuffer(pybase64.b64decode(vector, validate=True), "<f4")
        return np.frombuffer(struct.pack(f"<{len(vector)}f", *vector), "<f4")
    except OverflowError:
        raise InvalidInputError(" holds a number past float32", code="invalid_vector") from None
    except ValueError:
        message = " is a string, but not base64 of little-endian float32"
        raise InvalidInputError(message, code="invalid_vector") from None


Vector: TypeAlias = Annotated[
    Annotated[list[float], Field(fail_fast=True)] | str,
    Field(union_mode="left_to_right", description="Numbers, or base64 of little-endian float32."),
    AfterValidator(_as_floats),
]
Id: TypeAlias = Annotated[str | int, _checked_by(checked_id)]
Ids: TypeAlias = Annotated[list[Id], Field(fail_fast=True)]
Labels: TypeAlias = Annotated[
    str | int | Annotated[list[str | int], Field(fail_fast=True)], _checked_by(checked_labels)
]
Metadata: TypeAlias = Annotated[dict[str, Any], _checked_by(checked_metadata)]
Filter: TypeAlias = Annotated[
    dict[str, Any], Field(examples=[{"year": {"$gte": 2020}, "$label": "cat"}])
]
Version: TypeAlias = Annotated[int, Field(ge=1, le=_LARGEST_INTEGER)]
Recall: TypeAlias = Annotated[
    float,
    Field(ge=LEAST_RECALL, le=MOST_RECALL, description="The share of the true nearest to aim for."),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    long_list: ClassVar[tuple[str, str] | None] = None
    """The field that can run to megabytes, and the setting that limits its length."""

    def _require_one_of(self, first: str, second: str) -> Self:
        if (getattr(self, first) is None) == (getattr(self, second) is None):
            raise InvalidInputError(f" must have either {first} or {second}")
        return self


class Edit(Body):
    labels: Labels | None = None
    metadata: Metadata | None = None


class ItemEdit(Edit):
    id: Id


class ImageItem(Edit):
    id: Id | None = None


class Item(ItemEdit):
    vector: Vector


class IndexRequest(Body):
    long_list = "items", "max_write_items"

    items: Annotated[list[Item], Field(fail_fast=True)]
    metric: Metric | None = None


class UpdateRequest(Body):
    long_list = "items", "max_write_items"

    items: Annotated[list[ItemEdit], Field(fail_fast=True)]


class GetRequest(Body):
    long_list = "ids", "max_write_items"

    ids: Ids
    vector: bool = False


class DeleteRequest(Body):
    long_list = "ids", "max_write_items"

    ids: Ids | None = None
    filter: Filter | None = None

    @model_validator(mode="after")
    def _says_what_to_delete(self) -> Self:
        return self._require_one_of("ids", "filter")


class SearchOptions(Body):
    k: Annotated[int, Field(ge=1, le=10_000)] = 10
    mode: Mode = "semantic"
    filter: Filter | None = None
    candidates: Annotated[int, Field(ge=1, le=MOST_CANDIDATES)] | None = None
    offset: Annotated[int, Field(ge=0, le=_LARGEST_INTEGER)] = 0
    recall: Recall | None = None
    model: Version | None = None
    fit: Version | None = None
    max_distance: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    exhaustive: Annotated[bool, Field(description="Scan every partition.")] = False


class QueryRequest(SearchOptions):
    vector: Vector | None = None
    id: Id | None = None

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        return self._require_one_of("vector", "id")


class BatchQueryRequest(SearchOptions):
    long_list = "vectors", "max_batch_queries"

    vectors: Annotated[list[Vector], Field(min_length=1, fail_fast=True)] | None = None
    ids: Annotated[Ids, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _has_subjects(self) -> Self:
        return self._require_one_of("vectors", "ids")


class EncodeRequest(Body):
    long_list = "vectors", "max_write_items"

    vectors: Annotated[list[Vector], Field(min_length=1, fail_fast=True)]


class CollectionRequest(Body):
    metric: Metric | None = None
    dimensions: Annotated[int, Field(ge=1)] | None = None
    recall: Annotated[Recall | None, Field(description="Its queries' default; null for none.")] = (
        None
    )


class RetrainRequest(Body):
    method: Annotated[str, Field(examples=list(SETTINGS))] = "auto"
    tables: int | None = None
    bits: Annotated[int | None, Field(description="Per table.")] = None
    seed: int = 0
    params: dict[str, Any] = {}
    activate: Literal["if_better", "always", "never"] = "if_better"


class NoOptions(BaseModel):
    """A query string. Its values are text, so numbers are converted."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class InCollection(NoOptions):
    collection: Annotated[str, _checked_by(checked_id)] = "default"


class ItemOptions(InCollection):
    vector: bool = False


class SuggestionOptions(InCollection):
    limit: Annotated[int, Field(ge=1, le=1_000)] = 20


class ListOptions(InCollection):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100
    cursor: Annotated[str, Field(pattern=r"^[0-9]{0,15}$")] = ""
    filter: Annotated[str, Field(description="A filter, as JSON.")] = ""
