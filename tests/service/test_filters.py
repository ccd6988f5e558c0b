"""Filters against a direct reading of their rules, on a collection that keeps changing."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.filter_rules import NUMBERS, ORDERINGS, STRINGS, filters, items, passes
from tests.samples import ids_of
from tests.servers import ok


def test_filters_mean_what_the_rules_say(http):
    stored = {}
    ok(http.put("/collections/default", json={}))

    @settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=HealthCheck)
    @given(st.lists(filters, min_size=3, max_size=3), st.lists(items, min_size=2, max_size=5))
    def agree(chosen, written):
        def expected(filter_):
            return [item["id"] for item in stored.values() if passes(item, filter_)]

        # The first round reads the database's index; the second updates the remembered result.
        for batch in ([], list({item["id"]: item for item in written}.values())):
            ok(http.post("/index", json={"items": batch}))
            stored.update({item["id"]: item for item in batch})
            for filter_ in chosen:
                answer = ok(http.post("/query", json={"vector": [1], "filter": filter_}))
                assert ids_of(answer["results"]) == expected(filter_)
        doomed = expected(both := {"$and": chosen[:2]})
        assert ok(http.post("/delete", json={"filter": both})) == {"deleted": len(doomed)}
        for item_id in doomed:
            del stored[item_id]

    agree()


def test_every_pair_of_values_compares_rightly(http):
    kinds = [*NUMBERS, *STRINGS, True, False, None]
    stored = [
        {"id": str(row), "vector": [1], "labels": [], "metadata": {"a": value}}
        for row, value in enumerate(kinds)
    ]
    ok(http.post("/index", json={"items": stored}))
    for operand in kinds:
        is_ordered = not isinstance(operand, bool | None)
        for name in ["$eq", *(ORDERINGS if is_ordered else [])]:
            filter_ = {"a": {name: operand}}
            answer = ok(http.post("/query", json={"vector": [1], "k": 99, "filter": filter_}))
            assert ids_of(answer["results"]) == [i["id"] for i in stored if passes(i, filter_)]
