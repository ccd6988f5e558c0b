import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from hashkin.files import source
from hashkin.index.fitting import MIN_ITEMS
from tests.cli.running import Commands
from tests.files.samples import FORMATS, IDS, ITEMS, VECTORS, column, save, written
from tests.index.support import embeddings
from tests.servers import HASHKIN, ok

STORED = [(item_id, vector, labels or [], fields) for item_id, vector, labels, fields in ITEMS]


@pytest.fixture
def cli(tmp_path):
    return Commands(tmp_path / "data")


@pytest.fixture
def cli_on_each(tmp_path, database_url):
    return Commands(tmp_path / "data", database_url)


def npy(path, vectors):
    np.save(path, np.array(vectors))
    return path


def test_every_format_gives_the_same_collection(cli, tmp_path):
    for name in FORMATS:
        outcome = cli.json("import", save(tmp_path / name), "--collection", name)
        assert (outcome["added"], outcome["labels"]) == (3, {"cat": 1, "dog": 1})
        assert cli.items(name) == STORED, name


def test_formats_without_ids_give_the_same_collection(cli, tmp_path):
    rows = np.array([[1, 2, 250], [4, 0, 6]])
    length = np.int32(3).tobytes()
    npy(tmp_path / "a.npy", rows)
    np.savetxt(tmp_path / "a.txt", rows)
    for name, kind in ("a.fvecs", "<f4"), ("a.bvecs", "u1"):
        (tmp_path / name).write_bytes(b"".join(length + row.astype(kind).tobytes() for row in rows))
    for name in "a.npy", "a.txt", "a.fvecs", "a.bvecs":
        cli.text("import", tmp_path / name, "--collection", name)
        assert cli.items(name) == [("0", [1, 2, 250], [], {}), ("1", [4, 0, 6], [], {})]


def test_a_second_file_without_ids_does_not_overwrite_the_first(cli_on_each, tmp_path):
    cli = cli_on_each
    first, second = npy(tmp_path / "1.npy", [[1, 1], [2, 2]]), npy(tmp_path / "2.npy", [[3, 3]])
    cli.text("import", first)
    assert "--id-prefix" in cli.refusal("import", second)
    assert cli.json("import", second, "--id-prefix", "b/")["added"] == 1
    assert "'b/0'" in cli.refusal("import", first, "--id-prefix", "b/")
    assert [item[:2] for item in cli.items()] == [("0", [1, 1]), ("1", [2, 2]), ("b/0", [3, 3])]
    assert cli.json("import", second, "--replace")["updated"] == 1
    assert column(cli.items(), "vector") == [[3, 3], [2, 2], [3, 3]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "z", "vector": [1, NaN]}', "line 4: the vector holds NaN"),
        ('{"id": "z", "vector": [1, 1e40]}', "line 4: the vector holds NaN"),
        ('{"id": "z", "vector": [1, true]}', "line 4: the vector must hold only numbers"),
        ('{"id": "z", "vector": [1]}', "line 4: the vector has 1 numbers"),
        ('{"id": "z", "vector": [0, 0]}', "item 'z' is zero"),
        ('{"id": "007", "vector": [1, 2]}', "'007' is given more than once"),
    ],
)
def test_a_bad_row_leaves_nothing_half_imported(cli, tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(source, "BATCH_ROWS", 2)
    good = "".join(f'{{"id": "{name}", "vector": [9, 9]}}\n' for name in ("007", "x", "y"))
    bad = written(tmp_path / "bad.jsonl", good + line)
    assert cause in cli.refusal("import", bad, "--metric", "cosine")
    assert cli.collection() is None
    cli.text("import", save(tmp_path / "plain.npz"), "--metric", "cosine")
    assert cause in cli.refusal("import", bad, "--prune")
    assert cli.items() == STORED


def test_new_vectors_keep_labels_and_metadata_and_prune_drops_the_rest(cli_on_each, tmp_path):
    cli = cli_on_each
    cli.text("import", save(tmp_path / "plain.npz"))
    later = written(tmp_path / "later.csv", "id,label,f0,f1\n007,,7,7\nnew,NA,8,8\n")
    foreseen = cli.json("import", later, "--prune", "--dry-run")
    assert (foreseen["added"], foreseen["updated"], foreseen["deleted"]) == (1, 1, 2)
    assert cli.items() == STORED
    assert cli.json("import", later, "--prune") == foreseen | {"dry_run": False}
    assert cli.items() == [("007", [7, 7], ["cat"], {"year": 2020}), ("new", [8, 8], [], {})]


def test_a_dry_run_makes_no_collection(cli, tmp_path):
    assert "nothing was changed" in cli.text("import", save(tmp_path / "plain.npz"), "--dry-run")
    assert cli.collection() is None


def test_a_sheet_labels_items_with_their_file_or_later(cli, tmp_path):
    sheet = written(tmp_path / "labels.csv", "ID;Label\r\n007;lion\r\n007;Lion \r\n7;ox\r\n")
    printed = cli.text("import", save(tmp_path / "plain.npz"), "--labels", sheet)
    assert "1 id(s) in the sheet match no item: '7'" in printed
    assert "different labels: 'lion' and 'Lion'" in printed
    assert cli.labels() == dict(zip(IDS, [["lion", "Lion"], [], ["dog"]], strict=True))
    written(sheet, f"id,label\n{IDS[1]},fox\n")
    assert cli.json("import", "--labels", sheet, "--dry-run")["labelled"] == 1
    assert cli.labels()[IDS[1]] == []
    cli.text("import", "--labels", sheet)
    assert cli.labels()[IDS[1]] == ["fox"]


@pytest.mark.parametrize("written_id", ["1", "run/1"])
def test_a_sheet_may_have_the_id_prefix_or_not(cli, tmp_path, written_id):
    sheet = written(tmp_path / "labels.csv", f"id,label\n{written_id},cat\n")
    cli.text("import", npy(tmp_path / "a.npy", VECTORS), "--labels", sheet, "--id-prefix", "run/")
    assert cli.labels() == {"run/0": [], "run/1": ["cat"], "run/2": []}


def test_mistakes_get_one_line_and_change_nothing(cli, tmp_path):
    path = save(tmp_path / "plain.npz")
    cli.text("import", path)
    strangers = written(tmp_path / "labels.csv", "id,label\nnobody,cat\n")
    wide = npy(tmp_path / "wide.npy", [[1, 2, 3]])
    for cause, arguments in {
        "give a file or folder": [],
        "No such file": [tmp_path / "absent"],
        "metric is l2": [path, "--metric", "cosine"],
        "has 3 numbers; this collection has 2": [wide, "--replace"],
        "such as 'nobody'": [path, "--labels", strangers],
        "outside --id-prefix": [path, "--prune", "--id-prefix", "a/"],
        "--collection": [path, "--collection", ""],
        "no text encoding": [path, "--encoding", "klingon"],
        "'elsewhere'": ["--labels", strangers, "--collection", "elsewhere"],
    }.items():
        assert cause in cli.refusal("import", *arguments)
    assert cli.items() == STORED


def test_a_running_service_answers_from_an_import_at_once(cli_on_each, http, tmp_path):
    cli_on_each.text("import", save(tmp_path / "plain.npz"))
    assert ok(http.post("/query", json={"vector": [3, 3]}))["results"][0]["id"] == IDS[2]
    cli_on_each.text("import", written(tmp_path / "more.csv", "id,f0,f1\nnearer,3,3\n"))
    assert ok(http.post("/query", json={"vector": [3, 3]}))["results"][0]["id"] == "nearer"


def test_each_vector_in_a_file_is_a_query(cli, tmp_path):
    cli.text("import", save(tmp_path / "plain.npz"))
    answers = cli.json("query", npy(tmp_path / "q.npy", VECTORS[::-1]), "-k", 1)["results"]
    assert [results[0]["id"] for results in answers] == IDS[::-1]


def test_progress_goes_to_a_terminal_and_the_result_to_standard_output(tmp_path):
    screen, terminal = pty.openpty()
    command = [*HASHKIN, "import", save(tmp_path / "plain.npz"), "--json", "--data", tmp_path / "d"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        drawn = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as stream:  # noqa: PTH123
            while part := stream.read(4096):
                drawn += part
        assert json.load(process.stdout)["added"] == 3
    assert b"indexing" in drawn


def test_vectors_are_imported_and_served_without_torch(tmp_path):
    code = """
import sys
from hashkin.cli import app
from hashkin.settings import Settings
from tests.index.support import embeddings
from tests.servers import ok, serving_in_thread
app(["import", sys.argv[1], "--data", sys.argv[2]], standalone_mode=False)
with serving_in_thread(Settings(data=sys.argv[2])) as http:
    ok(http.post("/query", json={"vector": [3, 3]}))
    ok(http.get("/openapi.json"))
    assert http.post("/query/image", files={"file": ("a.jpg", b"x")}).status_code == 409
print({"torch", "transformers", "PIL", "sklearn", "ray", "pyarrow"} & set(sys.modules))
"""
    command = [sys.executable, "-c", code, save(tmp_path / "plain.npz"), tmp_path / "data"]
    printed = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2])
    assert printed.endswith("set()\n")


def test_an_import_leaves_the_index_built_and_can_set_a_recall(cli, tmp_path):
    path = npy(tmp_path / "items.npy", embeddings(2 * MIN_ITEMS)[0])
    for bad in "1.0", "nan":
        assert "from 0.5 to 0.999" in cli.refusal("import", path, "--recall", bad)
    cli.text("import", path, "--recall", 0.5, "--dry-run")
    assert cli.collection() is None
    cli.text("import", path, "--recall", 0.5)
    assert (cli.collection().recall, cli.collection().fit) == (0.5, 1)
    queries = npy(tmp_path / "queries.npy", embeddings(40, seed=1)[0])
    rough = cli.json("query", queries)
    assert rough == cli.json("query", queries, "--recall", 0.5)
    assert rough != cli.json("query", queries, "--recall", 0.99)
    assert rough["fit"] == 1
