import shutil

import pytest

from hashkin import Client
from hashkin.jobs.worker import Worker
from tests.waiting import wait_until

# Chromium otherwise calls its maker's hosts at every start.
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
_PATIENCE_MILLISECONDS = 90_000


@pytest.fixture
def database_url():
    """The console sees only the API, so one kind of database is enough."""


# Not for the session: Playwright's event loop would get in the way of other tests' own.
@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the 'browser' extra")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=_PATIENCE_MILLISECONDS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def page(browser, http):
    """A tab that must meet no script error, break no policy and ask no other host."""
    faults, home = [], str(http.base_url)
    with browser.new_context(base_url=home) as context:
        context.set_default_timeout(_PATIENCE_MILLISECONDS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: home in sent.url or faults.append(sent.url))
        yield page
    assert not faults


@pytest.fixture
def client(http, settings):
    key = settings.admin_key and settings.admin_key.get_secret_value()
    with Client(str(http.base_url), key=key) as client:
        yield client


@pytest.fixture
def work(engine):
    """Waits for a job to be queued, and runs it."""

    def run():
        with Worker(engine) as worker:
            wait_until(worker.run_next, "a job is queued")

    return run
