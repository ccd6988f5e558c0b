import asyncio
from contextlib import aclosing

from anyio import CapacityLimiter

from hashkin import backend
from hashkin.api.requests import QueryRequest
from hashkin.engine import writing
from hashkin.errors import ConflictError, InvalidInputError
from hashkin.items import ItemBatch
from tests.samples import clusters, ids_of


def test_queries_that_arrive_together_get_their_own_fresh_answers(engine):
    vectors, _ = clusters(80)
    later = {"$id": {"$gte": "5"}}
    queries = [
        QueryRequest(vector=vectors[row], k=1 + row % 3, filter=later if row % 2 else None)
        for row in range(80)
    ]
    faulty = [QueryRequest(vector=vectors[0, :3]), QueryRequest(vector=vectors[0], model=7)]

    def together(asked):
        async def ask():
            batcher = backend.Batcher(engine, CapacityLimiter(2))

            async def answer(query):
                found = await batcher.query_if_small("default", query)
                return found or backend.query(engine, "default", query)

            answers = map(answer, asked)
            async with aclosing(batcher):
                return await asyncio.gather(*answers, return_exceptions=True)

        return asyncio.run(ask())

    def ids(answers):
        return [ids_of(answer["results"]) for answer in answers]

    for rows in (range(40), range(40, 60), range(60, 80)):
        writing.write_items(engine, "default", ItemBatch(list(map(str, rows)), vectors[rows]))
        behind, current = together(queries), together(queries)
        short, stale, *mixed = together(faulty + queries)
        assert (type(short), type(stale)) == (InvalidInputError, ConflictError)
        alone = [backend.query(engine, "default", query) for query in queries]
        assert ids(behind) == ids(current) == ids(mixed) == ids(alone)
        assert ids(behind)[rows[-2]][0] == str(rows[-2])
