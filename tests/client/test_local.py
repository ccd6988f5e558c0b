"""What only `hashkin.open` does."""

import copy
import gc
import pickle
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from IPython.core.interactiveshell import InteractiveShell

import hashkin
from hashkin.engine import writing
from hashkin.engine.core import Engine
from hashkin.index.fitting import MIN_ITEMS
from hashkin.items import ItemBatch, Picture
from hashkin.jobs import training
from hashkin.settings import Settings
from tests.index.support import embeddings
from tests.samples import clusters
from tests.servers import Server
from tests.waiting import wait_until

VECTORS, LABELS = clusters(100)


def test_it_and_a_server_see_each_others_writes_at_once(tmp_path, database_url):
    with (
        Server(
            tmp_path / "data", "--no-trainer", "--workers", 2, database_url=database_url
        ) as server,
        hashkin.Client(server.url) as remote,
        hashkin.open(server.data, database=database_url) as local,
    ):
        for row, vector in enumerate(VECTORS[:40]):
            writer, reader = (local, remote) if row % 2 else (remote, local)
            writer.index([row], [vector])
            assert (
                reader.query(vector, 1).ids
                == reader.nearest([vector], 1)[0][0].tolist()
                == [str(row)]
            )
            if row % 3 == 2:
                reader.delete(row)
                assert writer.query(vector, 1).ids != [str(row)]
        local.retrain("lsh")
        assert remote.query(VECTORS[0]).model == 1


def test_it_builds_the_index_and_trains_by_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hashkin.open("data", collection="new") as client:
        monkeypatch.chdir(tmp_path / "data")
        client.index(range(MIN_ITEMS), embeddings(MIN_ITEMS)[0])
        client.wait_indexed()
        assert client.stats().fit == 1
        assert client.wait(client.retrain("lsh", wait=False)).activated
    assert not (tmp_path / "data/data").exists()


def test_waiting_for_the_index_can_give_up(tmp_path, monkeypatch):
    monkeypatch.setattr("hashkin.engine.maintenance.Maintenance.tick", lambda _: None)
    with hashkin.open(tmp_path) as client:
        client.index(range(MIN_ITEMS), embeddings(MIN_ITEMS)[0])
        with pytest.raises(hashkin.UnavailableError) as raised:
            client.wait_indexed(timeout=0)
    assert raised.value.code == "index_unfinished"


def test_closing_cancels_its_job_and_leaves_no_thread(tmp_path, monkeypatch):
    def endless(method, data, progress, encode):
        started.set()
        wait_until(lambda: progress("fitting", 0), "the job is cancelled")

    started, before = threading.Event(), set(threading.enumerate())
    monkeypatch.setattr(training, "train", endless)
    with hashkin.open(tmp_path) as client:
        client.index(range(100), VECTORS)
        job = client.retrain(wait=False)
        assert started.wait(60)
    assert set(threading.enumerate()) <= before
    with pytest.raises(RuntimeError, match="closed"):
        client.stats()
    assert hashkin.open(tmp_path).job(job).state == "cancelled"
    gc.collect()
    assert set(threading.enumerate()) <= before


def test_a_program_that_never_closes_it_exits_cleanly(tmp_path):
    program = f"""
from hashkin import *
import hashkin, numpy
assert open is __builtins__.open
client = hashkin.open({str(tmp_path)!r})
client.index(range(3000), numpy.random.default_rng(0).random((3000, 16)))
client.retrain(wait=False)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    with hashkin.open(tmp_path) as client:
        assert client.jobs()[0].state in ("cancelled", "succeeded")


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """IPython, as a notebook's kernel has it, with whatever it is given to display."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell, shown = InteractiveShell.instance(), []
    shell.kernel = SimpleNamespace()
    monkeypatch.setattr(shell.display_pub, "publish", lambda data, **_: shown.append(data))
    yield shell, shown
    InteractiveShell.clear_instance()


def test_a_notebook_gets_a_progress_bar_unless_it_has_its_own(tmp_path, shell):
    _, shown = shell
    with hashkin.open(tmp_path) as client:
        client.index(range(100), VECTORS, LABELS, progress=lambda *_: None)
        assert shown == []
        client.retrain("lsh")
    assert shown[-2]["text/html"] == '<progress value="1.000"></progress> 100% done'
    assert shown[-1] == {"text/plain": ""}


def test_a_notebook_shows_results_as_a_table_of_text_and_thumbnails(tmp_path, shell):
    markup = "<img src=x onerror=alert(1)>"
    pictures, metadata = [Picture(b"\x89PNG", "image/png"), None], [{markup: markup}, None]
    with Engine(Settings(data=tmp_path)) as engine:
        batch = ItemBatch([markup, "b"], VECTORS[:2], [[markup], None], metadata, pictures)
        writing.write_items(engine, "default", batch)
    with hashkin.open(tmp_path) as client:
        results = client.query(VECTORS[0])
        html = shell[0].display_formatter.format(results)[0]["text/html"]
    assert (html.count("<img"), html.count("&lt;img"), html.count("<tr>")) == (1, 4, 3)
    assert 'src="data:image/png;base64,iVBORw=="' in html
    assert "predicted" not in html
    assert "<img" not in results._repr_html_()
    assert pickle.loads(pickle.dumps(results)) == copy.deepcopy(results) == results
