"""Runs the application in uvicorn, with a trainer process beside it."""

import gc
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import uvicorn
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from hashkin.logs import log_as_json
from hashkin.settings import Settings, load_settings

if TYPE_CHECKING:
    from fastapi import FastAPI

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 20
_HUNG_SECONDS = 60


def run(settings: Settings, host: str, port: int, workers: int, with_trainer: bool) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests under way and return."""
    log_as_json(settings.log_level)
    # Other processes learn the settings from the environment, which unlike arguments is private.
    os.environ["HASHKIN_DATA"] = str(settings.data)
    if settings.database_url is not None:
        os.environ["HASHKIN_DATABASE_URL"] = settings.database_url.get_secret_value()
    config = uvicorn.Config(
        f"{__name__}:worker_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        timeout_worker_healthcheck=_HUNG_SECONDS,
    )
    with ExitStack() as stack:
        # Even one worker is supervised: a fault in a mapped file ends its process outright.
        supervisor = Multiprocess(config, [stack.enter_context(config.bind_socket())])
        if workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hashkin-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        if with_trainer:
            stack.enter_context(_trainer_beside())
        supervisor.run()


def worker_app() -> "FastAPI":
    """Sets up one serving process."""
    # prometheus_client decides where to count when it is imported.
    from .app import create_app

    settings = load_settings()
    log_as_json(settings.log_level)
    app = create_app(settings)
    threadpool_limits(1)  # requests and workers are the parallelism
    if (parent := multiprocessing.parent_process()) is not None:
        threading.Thread(target=_stop_with, args=[parent], daemon=True).start()
    gc.freeze()
    return app


def _stop_with(parent: multiprocessing.process.BaseProcess) -> None:
    """If the supervisor is killed, its workers must not hold the port against the next start."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def _trainer_beside() -> Iterator[None]:
    """Keep one trainer running. It stops when its input closes, so it is never orphaned."""
    command = [sys.executable, "-P", "-m", "hashkin", "worker", "--beside-server"]
    stopping, (watched, held) = threading.Event(), os.pipe()

    def supervise() -> None:
        while True:
            status = subprocess.call(command, stdin=watched)
            if stopping.wait(1):
                return
            logger.warning("the trainer ended with status %s; starting another", status)

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        os.close(held)
        supervisor.join(_GRACE_SECONDS)
