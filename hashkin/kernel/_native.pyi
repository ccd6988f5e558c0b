from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]  # contiguous
_Step: TypeAlias = tuple[int, _Array | None, _Array | None, _Array | None, float, int]

def variants() -> list[str]: ...
def network(
    dimensions: int,
    categories: int,
    hashes_probabilities: bool,
    features: tuple[_Step, ...],
    classifier: tuple[_Step, ...],
    projection: tuple[_Step, ...],
    /,
) -> tuple[object, int, int]: ...
def read(
    variant: str, network: object, vectors: _Array, projections: _Array, chances: _Array, /
) -> None: ...
def nearest_centres(
    variant: str, codes: _Array, code_bytes: int, blocks: _Array, count: int, nearest: _Array, /
) -> None: ...
def contents(
    dimensions: int,
    code_bytes: int,
    kept: int,
    cosine: bool,
    base: tuple[_Array, ...],
    tail: tuple[_Array, ...],
    starts: _Array,
    centres: _Array,
    model: tuple[object, ...] | None,
    /,
) -> object: ...
def search(
    variant: str,
    contents: object,
    scope: tuple[object, ...],
    plan: tuple[int, ...],
    queries: _Array,
    excluded: _Array | None,
    keys: _Array,
    distances: _Array,
    predicted: _Array,
    confidence: _Array,
    /,
) -> None: ...
