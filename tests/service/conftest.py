import pytest

from hashkin.settings import Settings
from tests.samples import items
from tests.servers import ok, serving_in_thread


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    """A server with three items of two dimensions, for requests that must leave it as it is."""
    with serving_in_thread(Settings(data=tmp_path_factory.mktemp("data"))) as http:
        ok(http.post("/index", json={"items": items(3, dimensions=2)}))
        before = ok(http.get("/items")), ok(http.get("/collections"))
        yield http
        assert (ok(http.get("/items")), ok(http.get("/collections"))) == before
