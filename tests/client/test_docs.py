import dataclasses
import re
from pathlib import Path

import pytest

import hashkin
from hashkin.service import replies
from tests.servers import Server

MANUAL = (Path(__file__).parents[2] / "docs" / "client.md").read_text()


def test_every_method_and_export_is_documented():
    methods = [name for name in vars(hashkin.Client) if not name.startswith("_")]
    assert [name for name in methods if f"`{name}(" not in MANUAL] == []
    assert [name for name in hashkin.__all__ if not re.search(rf"\b{name}[`\]]", MANUAL)] == []


@pytest.mark.parametrize("name", ["Codes", "Collection", "Job", "Model", "Result", "Stats"])
def test_replies_have_the_fields_of_the_api(name):
    fields = {field.name for field in dataclasses.fields(getattr(hashkin, name))}
    assert fields == set(getattr(replies, name).model_fields)


def test_the_example_runs(tmp_path, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.S)
    with Server(tmp_path / "data") as server:
        exec(example.replace("http://127.0.0.1:8000", server.url), {})
    *_, done, first, second, third = capsys.readouterr().out.splitlines()
    assert done == "100% done"
    assert all(re.fullmatch(r"\d{1,3} \S+ \[.*\] \d", line) for line in (first, second, third))
