import itertools

import pytest

from hashkin import Client
from hashkin.engine.core import Engine
from hashkin.settings import Settings
from tests.servers import serving_in_thread

_numbers = itertools.count()


@pytest.fixture(scope="module")
def service_settings(tmp_path_factory):
    return Settings(data=tmp_path_factory.mktemp("client") / "data")


@pytest.fixture(scope="module")
def url(service_settings):
    with serving_in_thread(service_settings) as http:
        yield str(http.base_url)


@pytest.fixture(scope="module")
def service_engine(service_settings):
    with Engine(service_settings) as engine:
        yield engine


@pytest.fixture(scope="module")
def any_client(url):
    with Client(url) as client:
        yield client


@pytest.fixture
def name():
    """Of a new collection, with every character that a URL gives a meaning to."""
    return f"a/b c?d=e&f#g%2F+é {next(_numbers)}"


@pytest.fixture
def client(any_client, name):
    return any_client.collection(name)
