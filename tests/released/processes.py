"""The installed hashkin in processes of its own. Nothing of it is imported here."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx

from tests.waiting import free_port, wait_until


@contextmanager
def running(*arguments, **settings):
    """A command with only these settings. -P keeps a `hashkin` in the working folder out of it."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HASHKIN_")}
    environment |= {f"HASHKIN_{name.upper()}": str(value) for name, value in settings.items()}
    environment["HASHKIN_LOG_LEVEL"] = "warning"
    command = [sys.executable, "-P", "-m", "hashkin", *map(str, arguments)]
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(process, condition, what):
    def holds():
        assert process.poll() is None, f"{process.args} ended before {what}"
        with suppress(httpx.TransportError):
            return condition()
        return False

    wait_until(holds, what)


@contextmanager
def serving(*arguments, **settings):
    """An HTTP client of `hashkin serve`."""
    port = free_port()
    with (
        running("serve", "--port", port, *arguments, **settings) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http,
    ):
        wait_for(process, lambda: http.get("/readyz").is_success, "the server is ready")
        yield http
