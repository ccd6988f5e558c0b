import asyncio
from contextlib import aclosing

from anyio import CapacityLimiter

from hashkin.engine import searching, writing
from hashkin.engine.searching import Query
from hashkin.errors import ConflictError, InvalidInputError
from hashkin.filters import parse_filter
from hashkin.index import Search
from hashkin.items import ItemBatch
from hashkin.service.batching import Batcher
from tests.samples import clusters, ids_of


def test_queries_that_arrive_together_get_their_own_fresh_answers(engine):
    vectors, _ = clusters(80)
    later = parse_filter({"$id": {"$gte": "5"}}, engine.settings)
    queries = [
        Query(vectors[row][None], Search(1 + row % 3), later if row % 2 else None)
        for row in range(80)
    ]
    faulty = [Query(vectors[:1, :3], Search()), Query(vectors[:1], Search(), model=7)]

    def together(asked):
        async def ask():
            batcher = Batcher(engine, CapacityLimiter(2))
            answers = (batcher.answer("default", query) for query in asked)
            async with aclosing(batcher):
                return await asyncio.gather(*answers, return_exceptions=True)

        return asyncio.run(ask())

    def ids(answers):
        return [ids_of(answer.results[0]) for answer in answers]

    for rows in (range(40), range(40, 60), range(60, 80)):
        writing.write_items(engine, "default", ItemBatch(list(map(str, rows)), vectors[rows]))
        behind, current = together(queries), together(queries)
        short, stale, *mixed = together(faulty + queries)
        assert (type(short), type(stale)) == (InvalidInputError, ConflictError)
        alone = [searching.search(engine, "default", query) for query in queries]
        assert ids(behind) == ids(current) == ids(mixed) == ids(alone)
        assert ids(behind)[rows[-2]][0] == str(rows[-2])
