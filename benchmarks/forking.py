"""Starts `hashkin serve` by forking a process that has done the imports, which cost seconds.

The server is the real command in real processes. It inherits no connection and no data.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from tests.servers import Server, environment


class Forker:
    """The preloaded process. It runs one command at a time."""

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.forking"],
            cwd=Path(__file__).parents[1],
            env=environment() | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate()

    def start(self, **order: object) -> "Forked":
        self._process.stdin.write(json.dumps(order).encode() + b"\n")
        return Forked(self._process.stdout)


class Forked:
    """As much of `subprocess.Popen` as a `Server` uses. The forker reports its id and its end."""

    def __init__(self, reports) -> None:
        self.pid = int(reports.readline())
        self._reports = reports
        self._status: int | None = None

    def poll(self) -> int | None:
        return None if self._status is None and psutil.pid_exists(self.pid) else self.wait()

    def wait(self) -> int:
        if self._status is None:
            self._status = int(self._reports.readline())
        return self._status


class ForkedServer(Server):
    """`first` is Python code that its process runs before the command, to plant a fault."""

    def __init__(self, forker: Forker, data: Path, *arguments, first="", **settings) -> None:
        super().__init__(data, *arguments, **settings)
        self._forker, self._first = forker, first

    def _launch(self) -> Forked:
        return self._forker.start(
            arguments=self._arguments,
            variables=self._environment,
            log=str(self.log),
            first=self._first,
        )


def _preload() -> None:
    """Serve and train once, since much is imported and compiled only on first use."""
    import hashkin.cli
    import hashkin.service.server  # noqa: F401
    from hashkin.backend import Engine
    from hashkin.service.app import create_app
    from hashkin.settings import Settings
    from tests.engine import support

    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data=Path(folder))
        with Engine(settings) as engine:
            support.write(engine, 50, labelled=20)
            support.train(engine)
        create_app(settings)
    with suppress(ImportError):
        import psycopg  # noqa: F401
        import sqlalchemy.dialects.postgresql  # noqa: F401
    gc.collect()
    gc.freeze()


def _become(arguments: list[str], variables: dict[str, str], log: str, first: str) -> None:
    from hashkin.cli import main as run_command

    os.environ.update(variables)
    tempfile.tempdir = str(Path(log).parent)  # a killed server cannot clear up
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    exec(first, {})
    sys.argv[1:] = arguments
    run_command()


def main() -> None:
    _preload()
    while line := sys.stdin.readline():
        if (child := os.fork()) == 0:
            os.setsid()
            print(os.getpid(), flush=True)  # only now can its process group be killed
            _become(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    main()
