"""Runs the application in uvicorn workers, with a trainer process beside them.

This process only restarts the others. Even one worker needs that, since a fault in a mapped file
ends a process outright. On Linux the workers are forked, so they start at once and share memory.
"""

import importlib
import logging
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.process import BaseProcess

import uvicorn
from threadpoolctl import threadpool_limits

from hashkin.logs import log_as_json
from hashkin.settings import Settings, load_settings
from hashkin.starting import loading_for_good

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 20
_LOOK_SECONDS = 0.25
_Process = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn").Process  # type: ignore[attr-defined]


def run(settings: Settings, host: str, port: int, workers: int, with_trainer: bool) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests under way and return."""
    log_as_json(settings.log_level)
    # Other processes learn the settings from the environment, which unlike arguments is private.
    os.environ["HASHKIN_DATA"] = str(settings.data)
    if settings.database_url is not None:
        os.environ["HASHKIN_DATABASE_URL"] = settings.database_url.get_secret_value()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hashkin-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        # Not at the top, because prometheus_client decides where to count when it is imported.
        with loading_for_good():
            importlib.import_module(".app", __package__)
        family = _Family(_listeners(host, port, workers))
        stack.callback(family.stop)
        while True:
            family.keep_workers()
            if with_trainer:
                family.keep_trainer()
            time.sleep(_LOOK_SECONDS)


def _listeners(host: str, port: int, count: int) -> list[socket.socket]:
    """One for each worker. From a shared one, the first to wake takes a whole burst of clients."""
    kind, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    listen = partial(socket.create_server, family=kind, backlog=2048)
    # Bound exclusively first, so that a port in use is an error and not shared with its user.
    listeners = [listen((host, port))] * count
    port = listeners[0].getsockname()[1]
    if count > 1 and sys.platform == "linux":  # other systems do not spread the connections
        listeners[0].close()
        listeners = [listen((host, port), reuse_port=True) for _ in range(count)]
    for listener in listeners:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    logger.info("listening on http://%s:%d", shown, port)
    return listeners


class _Family:
    def __init__(self, listeners: list[socket.socket]) -> None:
        self._listeners = listeners
        self._workers: dict[int, BaseProcess] = {}
        self._trainer: subprocess.Popen[bytes] | None = None

    def keep_workers(self) -> None:
        for place, listener in enumerate(self._listeners):
            if (worker := self._workers.get(place)) is not None:
                if worker.is_alive():
                    continue
                logger.warning("a worker ended with status %s; starting another", worker.exitcode)
            successor = _Process(target=_serve, args=[listener])
            successor.start()
            self._workers[place] = successor

    def keep_trainer(self) -> None:
        if self._trainer is not None:
            if (status := self._trainer.poll()) is None:
                return
            logger.warning("the trainer ended with status %s; starting another", status)
        # It stops when its input closes, so it is never orphaned.
        command = [sys.executable, "-P", "-m", "hashkin", "worker", "--beside-server"]
        self._trainer = subprocess.Popen(command, stdin=subprocess.PIPE)

    def stop(self) -> None:
        for listener in self._listeners:
            listener.close()
        if self._trainer is not None:
            self._trainer.terminate()
        for worker in self._workers.values():
            worker.terminate()
        for worker in self._workers.values():
            worker.join(_GRACE_SECONDS + 10)
            worker.kill()
        if self._trainer is not None:
            with suppress(subprocess.TimeoutExpired):
                self._trainer.communicate(timeout=_GRACE_SECONDS)
            self._trainer.kill()


def _serve(listener: socket.socket) -> None:
    from .app import create_app

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    settings = load_settings()
    log_as_json(settings.log_level)
    threadpool_limits(1)  # requests and workers are the parallelism
    with loading_for_good():
        app = create_app(settings)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    uvicorn.Server(config).run([listener])


def _stop_with_parent() -> None:
    """If the supervisor is killed, its workers must not hold the port against the next start."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
