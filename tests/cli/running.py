"""The command line in this process, which starts a hundred times sooner than a new one."""

import io
import json
from contextlib import redirect_stdout
from unittest.mock import patch

import numpy as np
import pytest

from hashkin.cli import main
from hashkin.engine.core import Engine
from hashkin.settings import Settings
from tests.engine.support import contents


class Commands:
    """Commands on one data folder and database."""

    def __init__(self, data, database_url=None):
        self.settings = Settings(data=data, database_url=database_url)
        self._where = ["--data", data, *(["--database", database_url] if database_url else [])]

    def _run(self, arguments):
        argv = list(map(str, ["hashkin", *arguments, *self._where]))
        with (
            patch("sys.argv", argv),
            redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as printed,
            pytest.raises(SystemExit) as ended,
        ):
            main()
        printed.seek(0)
        return ended.value.code, printed.read()

    def text(self, *arguments):
        status, printed = self._run(arguments)
        assert not status, status
        return printed

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def refusal(self, *arguments):
        """The one line of a command that must fail."""
        message, printed = self._run(arguments)
        assert message.startswith("hashkin: ")
        assert "\n" not in message
        assert not printed
        return message

    def collection(self, name="default"):
        with Engine(self.settings) as engine:
            return engine.find(name)

    def items(self, name="default"):
        """Each as (id, vector, labels, metadata), in the order of arrival."""
        with Engine(self.settings) as engine:
            return [
                (item["id"], np.float32(item["vector"]).tolist(), item["labels"], item["metadata"])
                for item in contents(engine, name)
            ]

    def labels(self, name="default"):
        return {item_id: labels for item_id, _, labels, _ in self.items(name)}
