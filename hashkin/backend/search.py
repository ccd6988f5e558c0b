"""Searching and encoding."""

from typing import TypeVar

from orjson import Fragment

from hashkin.api import checks, requests
from hashkin.api.checks import Where
from hashkin.api.envelopes import Found, HexCodes, Row
from hashkin.arrays import Floats
from hashkin.backend.vectors import stacked
from hashkin.engine import searching
from hashkin.engine.core import Engine
from hashkin.engine.id_cache import Ids
from hashkin.engine.searching import Answer, Query
from hashkin.errors import InvalidInputError, LimitExceededError
from hashkin.filters import parse_filter
from hashkin.index import Hits, Search

T = TypeVar("T")


def query(engine: Engine, name: str, request: requests.QueryRequest) -> Found[Row]:
    return single_reply(searching.search(engine, name, single_query(engine, request)))


def query_batch(engine: Engine, name: str, request: requests.BatchQueryRequest) -> Found[list[Row]]:
    request.check_length(engine.settings)
    checks.check_count(ids := request.ids or [], "ids", engine.settings.max_batch_queries)
    subjects = ids if request.vectors is None else stacked(engine, name, request.vectors)
    answer = searching.search(engine, name, query_of(engine, request, subjects))
    return _found(answer, [_rows(answer, hits) for hits in answer.hits])


def nearest(engine: Engine, name: str, request: requests.NearestRequest) -> tuple[Ids, Floats]:
    """Ids and distances, each (n, k). Short rows end in "" and infinity."""
    request.check_length(engine.settings)
    asked = query_of(engine, request, stacked(engine, name, request.vectors))
    return searching.nearest(engine, name, asked)


def encode(engine: Engine, name: str, request: requests.EncodeRequest) -> HexCodes:
    request.check_length(engine.settings)
    vectors, collection = stacked(engine, name, request.vectors), engine.require(name)
    model = engine.active_model(collection)
    if model is None or collection.active_model is None:
        raise checks.no_codes()
    checks.check_against(vectors, collection, "vectors[{}]".format)
    codes = [code.tobytes().hex() for code in model.encode(vectors).codes]
    return {"codes": codes, "bits": model.bits, "model": collection.active_model}


def single_query(engine: Engine, request: requests.QueryRequest) -> Query:
    if request.vector is None:
        return query_of(engine, request, [str(request.id)])
    checks.check_dimensions(len(request.vector), engine.settings, "vector")
    return query_of(engine, request, request.vector[None], "vector".format)


def query_of(
    engine: Engine,
    options: requests.SearchOptions,
    subjects: Floats | list[str],
    where: Where = "vectors[{}]".format,
) -> Query:
    limit, mode = engine.settings.max_batch_results, options.mode
    if (wanted := len(subjects) * (options.offset + options.k)) > limit:
        raise LimitExceededError(
            f"this asks for {wanted} results, counting the offset; the limit is {limit}"
        )
    filter_ = parse_filter(options.filter, engine.settings)
    if options.max_distance is not None and mode not in ("similar", "exact"):
        raise InvalidInputError(
            "max_distance needs mode similar or exact: "
            f"the scale of mode {mode} changes with each model"
        )
    if options.recall is not None and options.candidates is not None:
        raise InvalidInputError("give recall or candidates, not both")
    if options.recall is not None and mode not in ("similar", "semantic"):
        raise InvalidInputError(f"recall needs mode similar or semantic, not {mode}")
    search = Search(
        k=options.k,
        mode=mode,
        candidates=options.candidates,
        offset=options.offset,
        max_distance=options.max_distance,
        exhaustive=options.exhaustive,
        recall=options.recall,
    )
    return Query(subjects, search, filter_, options.model, options.fit, where)


def single_reply(answer: Answer) -> Found[Row]:
    return _found(answer, _rows(answer, answer.hits[0]))


def _found(answer: Answer, results: list[T]) -> Found[T]:
    found: Found[T] = {"results": results, "model": answer.view.version}
    if answer.view.fit is not None:
        found["fit"] = answer.view.fit
    return found


def _rows(answer: Answer, hits: Hits) -> list[Row]:
    stored = map(answer.rows.__getitem__, hits.keys.tolist())
    predictions = answer.view.name_predictions(hits.predicted, hits.confidence)
    return [
        {
            "id": item_id,
            "distance": distance,
            "labels": Fragment(labels),
            "predicted_label": predicted,
            "confidence": confidence,
            "metadata": Fragment(metadata),
        }
        for (item_id, labels, metadata), distance, (predicted, confidence) in zip(
            stored, hits.distances.tolist(), predictions, strict=True
        )
    ]
