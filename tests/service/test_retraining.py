"""Which model goes live, what is known of its quality, and when /stats advises another."""

import numpy as np
import pytest

from tests.samples import ids_of, items
from tests.servers import ok

SHAPE = {"dimensions": 16, "classes": 4, "spread": 1.6}


def write(http, entries):
    ok(http.post("/index", json={"items": entries}))


def advice(http):
    return " ".join(ok(http.get("/stats"))["advice"])


def test_a_worse_model_is_stored_but_not_activated(http, run_job):
    write(http, items(700, labelled=450, **SHAPE))
    assert run_job()["activated"]
    worse = run_job(method="lsh", bits=2)
    assert (worse["state"], worse["activated"]) == ("succeeded", False)
    assert "is worse: precision at 10" in worse["reason"]
    assert ok(http.get("/stats"))["model"] == 1
    assert run_job(f"/admin/models/{worse['model']}/activate")["activated"]
    better = run_job()
    assert better["activated"]
    assert "is better" in better["reason"]


def test_the_same_method_on_the_same_labels_is_no_worse(http, run_job):
    write(http, items(500, labelled=240, **SHAPE))
    run_job()
    again = run_job(seed=1)
    assert again["activated"]
    assert "not measurably worse" in again["reason"]


def test_quality_is_not_flattered_by_labels_that_were_learnt_by_heart(http, run_job):
    meaningless = np.random.default_rng(0).integers(4, size=450).tolist()
    pairs = zip(items(450), meaningless, strict=True)
    write(http, [entry | {"labels": label} for entry, label in pairs])
    run_job()
    (model,) = ok(http.get("/admin/models"))["models"]
    assert model["metrics"]["held_out_queries"] >= 100
    for measure in ("precision_at_10", "exact_precision_at_10"):
        assert model["metrics"][measure] == pytest.approx(0.25, abs=0.06)


def test_new_items_are_predicted_but_not_labelled(http, run_job):
    write(http, items(200, labelled=40))
    run_job()
    write(http, items(8, prefix="new", seed=1))
    for row in range(8):
        item = ok(http.get(f"/items/new{row}"))
        assert (item["labels"], item["predicted_label"]) == ([], f"class{row % 4}")
        assert 0.5 < item["confidence"] <= 1
    assert ok(http.get("/stats"))["labelled"] == 40
    suggested = ok(http.get("/labels/suggestions", params={"limit": 1000}))["items"]
    assert len(set(ids_of(suggested))) == 168
    assert not any(item["labels"] for item in suggested)


def test_advice_comes_and_goes_with_its_cause(http, run_job):
    write(http, items(200, labelled=40))
    assert "no model yet" in advice(http)
    run_job()
    write(http, items(60, prefix="alike", seed=1))
    assert not advice(http)
    write(http, items(200, labelled=80))
    assert "40 items have new labels" in advice(http)
    ok(http.patch("/items/i199", json={"labels": ["okapi"]}))
    assert "has not seen the label 'okapi'" in advice(http)
    run_job(activate="always")
    assert not advice(http)
    write(http, items(300, prefix="more", seed=2))
    assert "more than doubled" in advice(http)


def test_five_new_classes_bring_advice_without_any_label(http, run_job):
    every = items(600, labelled=200, classes=10)
    write(http, [entry for row, entry in enumerate(every) if row % 10 < 5])
    run_job()
    assert not advice(http)
    write(http, [entry for row, entry in enumerate(every) if row % 10 >= 5 and row >= 200])
    assert "unlike those" in advice(http)
