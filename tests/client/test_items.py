import datetime
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import hashkin
from hashkin.client.session import Session
from hashkin.engine import writing
from hashkin.items import ItemBatch, Picture
from hashkin.settings import Settings
from tests.client.kinds import connected, over_http
from tests.samples import clusters
from tests.servers import serving_in_thread

VECTORS = clusters(30)[0]


def test_what_is_written_is_read_back(client):
    metadata = [{"year": np.int16(2020), "big": 2**53 + 1}, None, {"box": np.array([0.5, 2])}]
    assert client.index(["a", 7, np.int64(8)], VECTORS[:3], ["cat", None, [1, "x"]], metadata) == 3
    found = client.get_batch(["8", "gone", 7, "a", 8], vector=True)
    assert [(item.id, item.labels, item.metadata) for item in found] == [
        ("8", ["1", "x"], {"box": [0.5, 2]}),
        ("7", [], {}),
        ("a", ["cat"], {"year": 2020, "big": 2**53 + 1}),
    ]
    assert np.array_equal([item.vector for item in found], VECTORS[2::-1])
    assert found[0].vector.dtype == np.float32
    assert client.get("a").vector is None
    assert np.array_equal(client.get("a", vector=True).vector, VECTORS[0])


@pytest.mark.parametrize(
    "convert",
    [
        *(np.asfortranarray, np.ndarray.tolist, list),
        *(lambda rows, kind=kind: rows.astype(kind) for kind in ("u1", "f2", ">f4", "f8")),
        lambda rows: rows.repeat(2, axis=1)[:, ::2],
    ],
)
def test_any_layout_of_numbers_gives_the_same_vectors(client, convert):
    rows = np.arange(12).reshape(3, 4)
    client.index(range(3), convert(rows))
    assert np.array_equal([item.vector for item in client.get_batch(range(3), vector=True)], rows)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([3, -1, 0]), [["3"], [], ["0"]]),
        (np.array([3, np.nan, 0]), [["3"], [], ["0"]]),
        (np.array([[3], [-1], [0]]), [["3"], [], ["0"]]),
        (np.array(["cat", "", "dog"]), [["cat"], [], ["dog"]]),
        (np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]]), [["0", "2"], [], ["1"]]),
        ([("a", "b"), None, np.array([0, 1])], [["a", "b"], [], ["0", "1"]]),
    ],
)
def test_labels_as_numpy_holds_them(client, labels, expected):
    client.index(range(3), VECTORS[:3], labels)
    assert [item.labels for item in client.items()] == expected


def test_dates_become_iso_text(client):
    dates = {"day": datetime.date(2020, 1, 2), "at": np.datetime64("2020-01-02T03:04:05", "ns")}
    client.index(["a"], VECTORS[:1], metadata=[dates])
    assert client.get("a").metadata == {"day": "2020-01-02", "at": "2020-01-02T03:04:05.000000000"}
    assert len(list(client.items({"day": {"$gte": datetime.date(2020, 1, 1)}}))) == 1


def test_labels_are_kept_until_replaced_or_cleared(client):
    client.index(["a", "b"], VECTORS[:2], ["cat", "dog"], [{"x": 1, "y": 2}, None])
    client.index(["a", "b"], VECTORS[2:4], np.array([-1, -1]))
    edited = client.update("a", metadata={"x": None, "z": 3})
    assert (edited.labels, edited.metadata) == (["cat"], {"y": 2, "z": 3})
    assert client.update_batch(["a", "b"], [[], "wolf"]) == 2
    assert [item.labels for item in client.items()] == [[], ["wolf"]]


_ids = st.text(
    st.sampled_from("/.%?#&+ \\;2F") | st.characters(exclude_categories=["Cc", "Cs"]), min_size=1
).filter(lambda text: {".", ".."}.isdisjoint(text.split("/")) and len(text.encode()) <= 512)


@settings(
    max_examples=20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(item_id=_ids)
@example(item_id="/a//b/")
@example(item_id="%2e%2e/%2F?vector=true#")
@example(item_id=" 花\u2028🌼 ")
def test_any_id_survives_a_url(client, service_engine, name, item_id):
    picture = Picture(item_id.encode(), "image/png")
    writing.write_items(service_engine, name, ItemBatch([item_id], VECTORS[:1], pictures=[picture]))
    assert client.get(item_id).id == item_id
    assert client.update(item_id, "cat").labels == ["cat"]
    assert client.thumbnail(item_id) == item_id.encode()
    assert client.delete(item_id) == 1


def test_deleting_by_id_list_and_filter(client):
    client.index(["ab", "a", "b", "c", "d"], VECTORS[:5], metadata=[{"n": n} for n in range(5)])
    assert client.delete("ab") == 1
    assert client.delete(["a", "gone"]) == 1
    assert client.delete([]) == 0
    assert client.delete(filter={"n": {"$gt": np.int64(2)}}) == 2
    for arguments in ({}, {"filter": {}}, {"ids": ["b"], "filter": {"n": 2}}):
        with pytest.raises(hashkin.InvalidInputError):
            client.delete(**arguments)
    assert [item.id for item in client.items()] == ["b"]


def in_tens(session, values, most, split=Session.split):
    return split(session, values, 10)


def with_number(number):
    vectors = VECTORS.astype(np.float64)
    vectors[29, 3] = number
    return vectors


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"vectors": with_number(np.nan)}, "vectors[29] holds NaN"),
        ({"vectors": with_number(1e40)}, "vectors[29] holds NaN, an infinity or a number beyond"),
        ({"vectors": VECTORS[0]}, "shape (n, d), not (16,)"),
        ({"vectors": VECTORS[:29]}, "30 ids but 29 entries in vectors"),
        ({"vectors": [[1, 2]] * 29 + [[1]]}, "rows of different lengths"),
        ({"vectors": VECTORS.astype(str)}, "real numbers"),
        ({"vectors": VECTORS * 1j}, "real numbers"),
        ({"ids": [*range(29), "3"]}, "ids[29] repeats ids[3]"),
        ({"ids": [*range(29), "a/../b"]}, "ids[29] holds the path segment"),
        ({"ids": [*range(29), None]}, "ids[29] is missing"),
        ({"ids": "x" * 30}, "ids must be a list, not one str"),
        ({"labels": ["a"] * 31}, "30 ids but 31 entries in labels"),
        ({"labels": ["a"] * 29 + [0.5]}, "labels[29] is 0.5"),
        ({"labels": np.full((30, 2), 5)}, "only 0 and 1"),
        ({"metadata": {"year": [1] * 30}}, "metadata must be a list, not one dict"),
        ({"metadata": [{}] * 29 + [{"x": np.float32("nan")}]}, "metadata[29] holds a number"),
        ({"metadata": [{}] * 29 + [{"x": b"1"}]}, "metadata[29] is not JSON"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(
    client, any_client, name, fault, message, monkeypatch
):
    monkeypatch.setattr(Session, "split", in_tens)
    with pytest.raises(hashkin.InvalidInputError, match=re.escape(message)):
        client.index(**{"ids": range(30), "vectors": VECTORS} | fault)
    assert name not in [collection.name for collection in any_client.collections()]


def test_a_refusal_in_a_later_request_names_the_row_of_the_whole_call(client, monkeypatch):
    monkeypatch.setattr(Session, "split", in_tens)
    vectors = VECTORS.copy()
    vectors[24] = 0
    with pytest.raises(
        hashkin.InvalidInputError, match=r"^items\[24\]\.vector is zero.*first 20 items were st"
    ):
        client.index(range(30), vectors, metric="cosine")
    assert client.stats().items == 20


@over_http
def test_long_calls_fit_a_service_with_small_limits(tmp_path, kind):
    limits = Settings(data=tmp_path, max_write_items=7, max_batch_queries=7, max_body_bytes=3000)
    metadata = [{"text": "é" * (600 if row < 8 else 0)} for row in range(30)]
    ids, shares = list(map(str, range(30))), []
    with serving_in_thread(limits) as http:
        with connected(kind, str(http.base_url), batch_size=7, batch_bytes=2900) as client:
            report = lambda stage, done: shares.append(done)  # noqa: E731
            assert client.index(ids, VECTORS, metadata=metadata, progress=report) == 30
            assert shares == sorted(set(shares))
            assert (len(shares) > 5, shares[-1]) == (True, 1)
            assert client.update_batch(ids, ids) == 30
            assert [item.metadata for item in client.items()] == metadata
            assert [item.labels for item in client.get_batch(ids)] == [[id] for id in ids]
            assert [own.ids for own in client.query_batch(VECTORS, 1)] == [[id] for id in ids]
            assert client.delete(ids) == 30
        with (
            connected(kind, str(http.base_url)) as client,
            pytest.raises(hashkin.LimitExceededError),
        ):
            client.index(ids, VECTORS)


def test_images_are_checked_before_any_is_sent(client, tmp_path):
    with pytest.raises(hashkin.InvalidInputError, match=r"images\[1\] is neither.*gone.jpg"):
        client.index_images([__file__, tmp_path / "gone.jpg"])
    with pytest.raises(hashkin.InvalidInputError, match="bytes need ids"):
        client.index_images([b"picture"])
    with pytest.raises(hashkin.InvalidInputError, match="a path or bytes, not ndarray"):
        client.query(image=VECTORS)


def test_collections(any_client, name):
    client = any_client.create_collection(name, metric="cosine", dimensions=np.int64(16))
    assert client.index([], []) == 0
    (listed,) = [found for found in any_client.collections() if found.name == name]
    assert (listed.metric, listed.dimensions, listed.items) == ("cosine", 16, 0)
    assert "# TYPE hashkin_" in client.metrics()
    with pytest.raises(hashkin.ConflictError):
        any_client.create_collection(name, metric="l2")
    assert any_client.delete_collection(name) is True
    assert any_client.delete_collection(name) is False
    with pytest.raises(hashkin.NotFoundError):
        client.stats()
