"""Searching and encoding."""

from typing import Any

from fastapi import Response

from hashkin.arrays import Floats
from hashkin.engine import checks, searching
from hashkin.engine.checks import Where
from hashkin.engine.searching import Answer, Query
from hashkin.errors import LimitExceededError
from hashkin.filters import parse_filter
from hashkin.index import Search
from hashkin.settings import Settings

from .. import replies, requests
from ..access import Scope
from ..parsing import check_count
from ..routing import InCollection, Routes, Served
from ..vectors import stacked

routes = Routes("search")


def query_of(
    options: requests.SearchOptions, subjects: Floats | list[str], where: Where, limits: Settings
) -> Query:
    if (wanted := len(subjects) * (options.offset + options.k)) > limits.max_batch_results:
        raise LimitExceededError(
            f"this asks for {wanted} results, counting the offset; "
            f"the limit is {limits.max_batch_results}"
        )
    search = Search(
        k=options.k,
        mode=options.mode,
        candidates=options.candidates,
        offset=options.offset,
        max_distance=options.max_distance,
        exhaustive=options.exhaustive,
        recall=options.recall,
    )
    filter_ = parse_filter(options.filter, limits)
    return Query(subjects, search, filter_, options.model, where, options.fit)


def single_reply(answer: Answer) -> Response:
    return replies.json_response(answer.reply(single=True))


@routes("POST /query", Scope.READ, replies.Results)
async def query(service: Served, options: InCollection, body: requests.QueryRequest) -> Response:
    """The items nearest to a vector, or to a stored item."""
    vector: Any = body.vector
    if vector is not None:
        checks.check_dimensions(len(vector), service.settings, "vector")
    subjects = [str(body.id)] if vector is None else vector[None]
    asked = query_of(body, subjects, "vector".format, service.settings)
    return single_reply(await service.batcher.answer(options.collection, asked))


@routes("POST /query/batch", Scope.READ, replies.BatchResults)
def query_batch(service: Served, options: InCollection, body: requests.BatchQueryRequest) -> object:
    """Several searches with the same options, from one model and one moment."""
    where = "vectors[{}]".format
    subjects: Floats | list[str] = [str(item_id) for item_id in body.ids or ()]
    check_count(body.ids or (), "ids", service.settings.max_batch_queries)
    if body.vectors is not None:
        subjects = stacked(service.engine, options.collection, body.vectors, where)
    asked = query_of(body, subjects, where, service.settings)
    return searching.search(service.engine, options.collection, asked).reply(single=False)


@routes("POST /encode", Scope.READ, replies.Codes)
def encode(service: Served, options: InCollection, body: requests.EncodeRequest) -> object:
    """The active model's codes, as hex in numpy.packbits order."""
    vectors = stacked(service.engine, options.collection, body.vectors, "vectors[{}]".format)
    codes, bits, version = searching.encode(service.engine, options.collection, vectors)
    return {"codes": [code.tobytes().hex() for code in codes], "bits": bits, "model": version}
