from contextlib import ExitStack

import pytest

from hashkin.engine.core import Engine
from hashkin.settings import Settings


@pytest.fixture
def open_engine(tmp_path):
    """Opens engines, which stand for processes. By default they share SQLite and one folder."""
    with ExitStack() as stack:
        yield lambda folder="data", **settings: stack.enter_context(
            Engine(Settings(data=tmp_path / folder, **settings))
        )
