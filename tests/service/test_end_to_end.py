from tests.samples import clusters, items
from tests.servers import Program, Server, ok, retrain
from tests.waiting import is_alive

MODES = ("semantic", "hash", "similar", "exact")


def answers(http, queries):
    return [
        ok(http.post("/query", json={"vector": query.tolist(), "mode": mode}))
        for query in queries
        for mode in MODES
    ]


def test_index_retrain_query_restart(tmp_path, database_url):
    queries, kinds = clusters(8, seed=1)
    with Server(tmp_path / "data", database_url=database_url) as server:
        http = server.http
        written = ok(http.post("/index", json={"items": items(600, labelled=80)}))
        assert written == {"indexed": 600, "created": True}
        assert retrain(http, method="bdchr")["model"] == 1
        ok(http.post("/index", json={"items": items(20, prefix="late", seed=2)}))
        ok(http.delete("/items/i3"))
        before = answers(http, queries)
        for answer, kind in zip(before[:: len(MODES)], kinds, strict=True):
            assert answer["model"] == 1
            assert {result["predicted_label"] for result in answer["results"]} == {f"class{kind}"}
        assert ok(http.get("/stats"))["trainers"] == 1

        family = server.family()
        assert server.stop() == 0
        assert not any(map(is_alive, family))
        server.start()
        assert answers(http, queries) == before


def test_a_port_in_use_is_not_shared(tmp_path):
    options = "--workers", 2, "--no-trainer"
    with Server(tmp_path / "first", *options) as first:
        port = first.http.base_url.port
        with Program(tmp_path / "second", "serve", "--port", port, *options) as second:
            assert second.process.wait(120) == 1
    assert "in use" in second.log.read_text()
