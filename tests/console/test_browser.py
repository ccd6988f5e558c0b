"""The console in headless Chromium, against the real service."""

import re
from urllib.parse import urlencode

import pytest
from PIL import Image

from hashkin.engine import writing
from hashkin.items import ItemBatch, Picture
from hashkin.settings import Settings
from tests.images.pictures import encoded, needs_model, photographs
from tests.samples import clusters
from tests.waiting import wait_until

expect = pytest.importorskip("playwright.sync_api", reason="needs the 'browser' extra").expect

NAMES = ["ant", "bee", "cat", "dog"]
PICTURE = Picture(encoded(Image.new("RGB", (12, 9), "teal"), "PNG"), "image/png")


def fill(engine, count=120, labelled=80, pictures=False, names=NAMES, collection="default"):
    vectors, kinds = clusters(count, spread=1.2)
    batch = ItemBatch(
        ids=[f"i{row}" for row in range(count)],
        vectors=vectors,
        labels=[[names[kinds[row]]] if row < labelled else None for row in range(count)],
        pictures=[PICTURE] * count if pictures else None,
    )
    writing.write_items(engine, collection, batch)


@pytest.fixture
def train(client, work):
    def run():
        job = client.retrain(wait=False)
        work()
        client.wait(job)

    return run


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def grid(page, mode):
    return page.get_by_role("region", name=f"{mode} results").locator(".tile")


def ids_in(tiles, count):
    expect(tiles).to_have_count(count)
    return tiles.evaluate_all("tiles => tiles.map(tile => tile.title.split('\\n')[0])")


def on_desk(page):
    return page.get_by_role("region", name="Item to label").get_by_role("heading", level=3)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def labels_become(page, client, expected):
    def are_saved():
        page.wait_for_timeout(1)  # Playwright handles the page's requests only while it is called
        return {item.id: item.labels for item in client.get_batch([*expected])} == expected

    wait_until(are_saved, f"the labels are {expected}", seconds=60)


def test_a_click_shows_semantic_beside_exact(page, engine, client, train):
    fill(engine, pictures=True)
    train()
    page.goto("/")
    page.get_by_role("link", name="i5, labelled bee").click()
    answers = {mode: client.query(id="i5", k=40, mode=mode).ids for mode in ("semantic", "exact")}
    assert answers["semantic"] != answers["exact"]
    for mode, other in (("semantic", "exact"), ("exact", "semantic")):
        assert ids_in(grid(page, mode), 20) == answers[mode][:20]
        expect(grid(page, mode).locator("img")).to_have_count(20)
        alone = [id for id in answers[mode][:20] if id not in answers[other][:20]]
        assert ids_in(page.locator(f".{mode} .only-here"), len(alone)) == alone

    button(page, "Show more").click()
    assert ids_in(grid(page, "semantic"), 40) == answers["semantic"]
    found = client.get_batch(answers["semantic"])
    given = [label for item in found for label in item.labels]
    guesses = [re.compile(rf"^{item.predicted_label}\?") for item in found if not item.labels]
    assert given
    assert guesses
    expect(grid(page, "semantic").locator(".given")).to_have_text(given)
    expect(grid(page, "semantic").locator(".predicted")).to_have_text(guesses)

    page.go_back()
    expect(page.get_by_role("heading", name="Pick an item")).to_be_visible()


def test_browsing_without_thumbnails(page, engine):
    fill(engine, count=70, labelled=8)
    fill(engine, count=3, collection="other")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/")
    button(page, "Show more").click()
    expect(page.locator(".tile strong")).to_have_text([f"i{row}" for row in range(70)])
    expect(button(page, "Show more")).to_have_count(0)
    page.get_by_label("Given label").select_option("bee")
    expect(page.locator(".tile strong")).to_have_text(["i1", "i5"])

    page.get_by_label("Collection").select_option("other")
    expect(page.locator("#summary")).to_have_text("3 items · 3 labelled · no model")
    page.get_by_label("Item id").fill("i60")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("There is no item “i60”.")
    assert not [url for url in asked if "thumbnails" in url]


@needs_model
def test_a_photograph_is_searched_with(page, client, tmp_path):
    temple, flower = photographs()
    (tmp_path / "i-temple.jpg").write_bytes(encoded(temple))
    assert client.index_images([tmp_path / "i-temple.jpg"], labels=["building"]) == 1
    assert client.index_images([encoded(flower)], ids=['i/"flöwer"']) == 1
    crop = encoded(flower.crop((40, 10, 280, 200)))
    assert client.query(image=crop, k=1, mode="exact").ids == ['i/"flöwer"']
    page.goto("/")
    chooser = page.get_by_label("Choose a photograph")
    chooser.set_input_files(tmp_path / "i-temple.jpg")
    assert ids_in(grid(page, "exact"), 2) == ["i-temple.jpg", 'i/"flöwer"']

    dragged = page.evaluate_handle(
        """bytes => {
            const dragged = new DataTransfer();
            dragged.items.add(new File([new Uint8Array(bytes)], "crop.jpg"));
            return dragged;
        }""",
        list(crop),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dragged})
    expect(page.get_by_role("heading", name="crop.jpg")).to_be_visible()
    assert ids_in(grid(page, "semantic"), 2) == ['i/"flöwer"', "i-temple.jpg"]

    chooser.set_input_files({"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"text"})
    expect(page.get_by_role("alert")).to_contain_text("notes.jpg")


def test_labelling_from_the_keyboard(page, engine, client, train):
    fill(engine, labelled=106)
    train()
    page.goto("/")
    page.get_by_role("link", name="Label", exact=True).click()
    ids = ids_in(page.locator(".strip .tile"), 12)
    assert ids == [item.id for item in client.suggestions(12)]
    predicted = client.get(ids[1]).predicted_label

    press(page, "3", "Enter", "ArrowRight", *"Elk 2", "Enter", "5", *"DOG", "Enter")
    press(page, "1", "ArrowLeft", "Backspace", "ArrowRight")
    page.get_by_label("Several labels").check()
    press(page, "1", "2", "4", "2")
    labels = [["cat"], [predicted], [], ["Elk 2"], ["Elk 2"], ["dog"], [], ["ant", "dog"]]
    labels_become(page, client, dict(zip(ids, labels, strict=False)))
    expect(page.get_by_text("6 items saved")).to_be_visible()
    expect(page.locator("#summary")).to_contain_text("112 labelled")

    press(page, *["ArrowRight"] * 5)
    assert set(ids_in(page.locator(".strip .tile"), 2)).isdisjoint(ids)
    press(page, "ArrowRight", "ArrowRight")
    expect(page.get_by_text("Nothing left to suggest")).to_be_visible()


@pytest.mark.parametrize(
    ("names", "keys", "label"),
    [(["7", "0", "x", "3"], ["3"], "3"), (["4", "42", "7", "10"], ["4", "2", "Enter"], "42")],
)
def test_a_number_typed_is_the_label_given(page, engine, client, names, keys, label):
    fill(engine, count=9, labelled=8, names=names)
    page.goto("/#view=label")
    expect(on_desk(page)).to_have_text("i8")
    press(page, *keys)
    labels_become(page, client, {"i8": [label]})


def test_a_label_that_was_not_saved_says_so_and_can_be_sent_again(page, engine, client):
    fill(engine, count=12, labelled=8)
    page.goto("/#view=label&id=i0")
    expect(on_desk(page)).to_have_text("i0")
    page.route("**/update?*", lambda route: route.abort(), times=1)
    press(page, "2")
    expect(page.get_by_role("alert")).to_contain_text("“i0” were not saved")
    expect(button(page, "i0, labelled ant")).to_be_visible()
    button(page, "Try again").click()
    labels_become(page, client, {"i0": ["bee"]})
    expect(page.get_by_role("alert")).to_have_count(0)


def test_retraining_comparing_and_rolling_back(page, engine, client, work):
    fill(engine)
    job = page.get_by_role("region", name="Job")
    page.goto("/#view=models")
    expect(page.get_by_role("heading", name="No model yet")).to_be_visible()
    button(page, "Retrain").click()
    expect(job).to_contain_text("Waiting for a trainer")
    page.reload()
    expect(job.get_by_role("progressbar")).to_be_visible()
    work()
    expect(job).to_contain_text("Model 1 is now active")
    metrics = client.models()[0].metrics
    shown = page.get_by_role("listitem", name="Model 1").locator(".bar strong")
    expect(shown).to_have_count(2)
    assert [float(text.rstrip("%")) / 100 for text in shown.all_inner_texts()] == pytest.approx(
        [metrics["precision_at_10"], metrics["exact_precision_at_10"]], abs=0.001
    )

    page.get_by_label("Method").select_option("lsh")
    page.get_by_label("Bits a table").fill("5000")
    button(page, "Retrain").click()
    expect(job).to_contain_text("1024")
    page.get_by_label("Bits a table").fill("8")
    page.get_by_role("combobox", name="Activate").select_option("always")
    button(page, "Retrain").click()
    work()
    expect(page.get_by_role("listitem", name="Model 2")).to_contain_text(
        re.compile("lsh, 8.*Active")
    )

    button(page, "Roll back").click()
    work()
    expect(page.get_by_role("listitem", name="Model 1")).to_contain_text("Active")
    assert client.stats().model == 1

    button(page, "Activate").click()
    button(page, "Cancel").click()
    expect(job).to_contain_text("cancelled")
    assert [listed.state for listed in client.jobs()] == ["cancelled", *["succeeded"] * 3]


class TestWithKeys:
    @pytest.fixture
    def settings(self, tmp_path):
        return Settings(data=tmp_path / "data", admin_key="clé→", read_key="reader")

    def test_the_key_is_asked_for_and_sent_with_pictures_too(self, page, engine, client):
        def enter(key):
            page.get_by_role("dialog").get_by_label("Key").fill(key)
            press(page, "Enter")

        fill(engine, count=6, labelled=4, pictures=True)
        page.goto("/")
        enter("wrong")
        expect(page.get_by_role("dialog")).to_contain_text("That key is wrong")
        enter("reader")
        expect(page.locator(".tile img")).to_have_count(6)
        assert "reader" not in page.url

        page.goto("/#view=models")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("needs the admin key")
        button(page, "Enter a key").click()
        enter("clé→")
        expect(button(page, "Retrain")).to_be_visible()

        button(page, "Key").click()
        button(page, "Forget the key").click()
        expect(page.get_by_role("alert").filter(has_text="needs a key")).to_be_visible()


def test_users_text_stays_text_and_fits_a_phone(page, engine, client):
    markup = '<b id="made">x</b><img src=x onerror="document.title=1">&amp;?#/%2F' + "w" * 200
    batch = ItemBatch(
        ids=[markup, "i1", "i2"],
        vectors=clusters(3)[0],
        labels=[[markup], ["__proto__"], None],
        metadata=[{markup: markup, "big": 2**53 + 1}] * 3,
        pictures=[PICTURE, None, None],
    )
    writing.write_items(engine, markup, batch)
    page.set_viewport_size({"width": 360, "height": 700})
    for place, landmark in (
        ({}, ".tile img"),
        ({"id": markup}, ".exact .tile strong"),
        ({"view": "label", "id": markup}, ".stage img"),
        ({"view": "models"}, ".training"),
    ):
        page.goto(f"/#{urlencode({'collection': markup} | place)}")
        expect(page.locator(landmark).first).to_be_visible()
        expect(page.locator("#made")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, place
        if "id" in place:
            expect(page.get_by_role("heading", name=markup, exact=True)).to_be_visible()
            expect(page.locator("dd")).to_have_text([markup, str(2**53 + 1)])

    page.get_by_role("link", name="Label", exact=True).click()
    button(page, markup).click()
    labels_become(page, client.collection(markup), {"i2": [markup]})


def test_an_empty_service_and_a_lost_one(page, engine):
    page.goto("/")
    expect(page.get_by_text("hashkin import photos/")).to_be_visible()
    page.route("**/collections?*", lambda route: route.abort(), times=1)
    button(page, "Look again").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    fill(engine, count=2)
    button(page, "Try again").click()
    expect(page.locator(".tile")).to_have_count(2)

    page.goto("/#collection=typo")
    expect(page.get_by_role("alert")).to_contain_text("typo")
    page.get_by_label("Collection").select_option("default")
    expect(page.locator(".tile")).to_have_count(2)
