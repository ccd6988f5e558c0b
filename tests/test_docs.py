"""The manual names everything that users can set or call, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from hashkin.cli import app
from hashkin.service.app import create_app
from hashkin.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def test_every_setting_is_listed():
    listed = set(re.findall(r"^\| `HASHKIN_(\w+)`", text_of("docs/running.md"), re.MULTILINE))
    assert listed | {"ALLOWED_HOSTS"} == {*map(str.upper, Settings.model_fields), "KERNEL"}


def test_every_command_is_listed():
    listed = set(re.findall(r"`hashkin ([a-z]+)", text_of("docs/cli.md")))
    assert listed == set(get_command(app).commands)


def test_every_route_is_listed(tmp_path):
    paths = create_app(Settings(data=tmp_path)).openapi()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert set(re.findall(r"`([A-Z]+ /[^`]*)`", text_of("docs/api.md"))) == routes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", text_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
