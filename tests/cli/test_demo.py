import io

import numpy as np
from PIL import Image

from hashkin import Client
from tests.cli.running import Commands
from tests.servers import Program
from tests.waiting import free_port, is_alive, wait_until


def test_the_demo_beats_exact_search_and_can_run_again(tmp_path):
    cli = Commands(tmp_path / "data")
    outcome = cli.json("demo")
    assert (outcome["items"], outcome["labelled"]) == (1597, 160)
    semantic, exact = outcome["precision"]["semantic"], outcome["precision"]["exact"]
    assert semantic["at_100"] > exact["at_100"] + 0.1
    assert {result["predicted_label"] for result in outcome["results"]} == {
        str(outcome["query_digit"])
    }
    assert f"{exact['at_100']:.1%}" in cli.text("demo").splitlines()[-1]


def test_the_demo_leaves_other_items_alone(tmp_path):
    cli = Commands(tmp_path / "data")
    np.save(tmp_path / "mine.npy", np.ones((2, 64)))
    cli.text("import", tmp_path / "mine.npy")
    assert "holds other items" in cli.refusal("demo")
    assert len(cli.items()) == 2


def test_the_served_demo_shows_pictures_and_leaves_nothing_behind(tmp_path, monkeypatch):
    port, scratch, real = free_port(), tmp_path / "scratch", tmp_path / "real"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with (
        Program(
            real, "demo", "--serve", "--port", port, database_url=f"sqlite:///{real}.db"
        ) as demo,
        Client(f"http://127.0.0.1:{port}") as client,
    ):
        wait_until(lambda: client.is_ready() or demo.process.poll() is not None, "it serves")
        item = client.get(next(client.items()).id, vector=True)
        assert client.query(id=item.id).model == 1
        picture = Image.open(io.BytesIO(client.thumbnail(item.id)))
        inside = np.asarray(picture.resize((8, 8), box=(7, 7, 65, 65)))
        assert np.corrcoef(inside.ravel(), item.vector)[0, 1] < -0.9
        family = demo.family()
        assert demo.stop() == 0
    assert not any(map(is_alive, family))
    assert f"http://127.0.0.1:{port}/ until Ctrl-C.\n" in demo.log.read_text()
    assert "thumbnails" not in demo.log.read_text()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["real.log", "scratch"]
