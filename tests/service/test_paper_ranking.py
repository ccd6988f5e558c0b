"""Mode `hash` through POST /query, beside Eqs. 16 to 19 of BDCHR written out in plain NumPy."""

import numpy as np

from tests.samples import clusters, items
from tests.servers import ok

COUNT, LABELLED, CLASSES = 3000, 100, 4


def bits_of(http, vectors):
    codes = ok(http.post("/encode", json={"vectors": vectors.tolist()}))["codes"]
    return np.unpackbits(np.array([list(bytes.fromhex(code)) for code in codes], np.uint8), axis=1)


def paper_ranking(query_bits, bits, categories, candidates):
    """The candidates' rows in their final order, and their weighted distances."""
    kinds = np.unique(categories)
    by_category = np.array([np.abs((2.0 * bits[categories == c] - 1).mean(axis=0)) for c in kinds])
    differs = bits != query_bits
    nearest = np.argsort(differs.sum(axis=1), kind="stable")[:candidates]
    voters = nearest[: max(50, len(bits) // (10 * len(kinds)))]
    weights = by_category[np.searchsorted(kinds, categories[voters])].mean(axis=0)
    distances = differs[nearest] @ weights
    order = np.lexsort((nearest, distances.round(9)))
    return nearest[order], distances[order]


def test_mode_hash_is_the_papers_ranking(http, run_job):
    vectors, categories = clusters(COUNT, spread=1.5)
    ok(http.post("/index", json={"items": items(COUNT, labelled=LABELLED, spread=1.5)}))
    assert run_job(method="bdchr", tables=5, bits=32)["activated"]
    # One percent of 100 labelled items is the nearest alone.
    apart = np.linalg.norm(vectors[:, None] - vectors[:LABELLED], axis=2)
    categories, bits = categories[apart.argmin(axis=1)], bits_of(http, vectors)
    queries, _ = clusters(12, seed=1, spread=1.5)

    reordered = 0
    for query, query_bits in zip(queries, bits_of(http, queries), strict=True):
        for k, candidates in [(10, None), (80, None), (40, 60), (400, 500)]:
            request = {"vector": query.tolist(), "mode": "hash", "k": k, "candidates": candidates}
            results = ok(http.post("/query", json=request))["results"]
            usual = max(ok(http.get("/stats"))["candidates"]["hash"], round(k / 0.8))
            rows, distances = paper_ranking(query_bits, bits, categories, candidates or usual)
            assert [result["id"] for result in results] == [f"i{row}" for row in rows[:k]]
            np.testing.assert_allclose([r["distance"] for r in results], distances[:k], atol=1e-4)
            reordered += np.any(np.diff((bits[rows[:k]] != query_bits).sum(axis=1)) < 0)
    assert reordered
