"""A real service behind a link that fails as networks and proxies do."""

import asyncio
import pickle

import httpx
import numpy as np
import pytest

import hashkin
from hashkin import Client
from hashkin.client.transport import Transport
from hashkin.settings import Settings
from tests.client.kinds import on_sqlite
from tests.servers import serving_in_thread
from tests.waiting import free_port

pytestmark = [on_sqlite, pytest.mark.usefixtures("service_settings")]


class FaultyLink(httpx.HTTPTransport):
    """Each fault is a reply that a proxy gives, or an exception that loses the service's own."""

    def __init__(self, *faults):
        super().__init__(verify=False)
        self.faults, self.attempts = list(faults), 0

    def handle_request(self, request):
        self.attempts += 1
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        if isinstance(fault, httpx.ConnectError):
            raise fault
        response = super().handle_request(request)
        if fault:
            response.close()
            raise fault
        return response


@pytest.fixture
def pauses(monkeypatch):
    taken = []

    async def note(_, seconds):
        taken.append(seconds)

    monkeypatch.setattr(Transport, "sleep", note)
    return taken


def test_a_write_is_retried_with_growing_pauses(url, name, pauses):
    busy = httpx.Response(503, headers={"Retry-After": "7"})
    link = FaultyLink(
        httpx.ConnectError("down"), httpx.ReadError("reset"), httpx.Response(502), busy
    )
    with Client(url, collection=name, transport=link) as client:
        assert client.index(["a"], [[1, 2]]) == 1
        assert client.stats().items == 1
    assert pauses[0] < pauses[1] < pauses[2] < pauses[3] == 7


def test_retries_end(url, pauses):
    link = FaultyLink(*(httpx.Response(429, headers={"Retry-After": "9999"}) for _ in range(9)))
    with (
        Client(url, retries=2, transport=link) as client,
        pytest.raises(hashkin.UnavailableError, match="/stats answered 429"),
    ):
        client.stats()
    assert (link.attempts, pauses) == (3, [30, 30])


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.retrain(wait=False),
        lambda client: client.delete("a"),
        lambda client: client.delete(filter={"$id": "a"}),
    ],
)
def test_what_cannot_be_repeated_is_retried_only_if_it_had_no_effect(url, name, pauses, call):
    link = FaultyLink(None, httpx.ConnectError("down"), httpx.Response(503), httpx.ReadError(""))
    with Client(url, collection=name, transport=link) as client:
        client.index(["a"], [[1, 2]])
        with pytest.raises(hashkin.UnavailableError, match="may have been carried out"):
            call(client)
    assert link.attempts == 4


def test_a_slow_request_is_not_piled_on(url):
    link = FaultyLink(httpx.ReadTimeout(""))
    with (
        Client(url, transport=link) as client,
        pytest.raises(hashkin.UnavailableError, match="ReadTimeout"),
    ):
        client.stats()
    assert link.attempts == 1


def test_codes_of_two_models_are_never_joined(url):
    replies = (httpx.Response(200, json={"codes": ["00"], "bits": 8, "model": n}) for n in (1, 2))
    with (
        Client(url, batch_size=1, transport=FaultyLink(*replies)) as client,
        pytest.raises(hashkin.ConflictError, match="encode again"),
    ):
        client.encode(np.ones((2, 4)))


def test_a_service_that_is_not_running(pauses, any_client):
    assert any_client.is_ready()
    with Client(f"http://me:secret@127.0.0.1:{free_port()}", key="secret") as client:
        assert (client.is_ready(), pauses) == (False, [])
        with pytest.raises(hashkin.UnavailableError, match="is `hashkin serve` running") as raised:
            client.stats()
        assert "secret" not in f"{raised.value} {client!r}"


@pytest.mark.parametrize("status", [200, 302, 500])
def test_another_programs_page_is_reported(url, status):
    link = FaultyLink(httpx.Response(status, html="<h1>Welcome</h1>"))
    with Client(url, transport=link) as client, pytest.raises(hashkin.HashkinError) as raised:
        client.stats()
    assert raised.value.code == "unexpected_reply"


def test_the_services_message_code_and_status_are_raised(client):
    client.index(["a"], [[1, 2]])
    with pytest.raises(hashkin.NotFoundError, match="'b'") as raised:
        client.get("b")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.status, error.message) == ("item_not_found", 404, str(raised.value))


def test_keys(tmp_path):
    with serving_in_thread(Settings(data=tmp_path, admin_key="clé", read_key="reader")) as http:
        url = str(http.base_url)
        with Client(url, key="clé\n") as client:
            assert client.index(["a"], [[1, 2]]) == 1
        for key, status in ((None, 401), ("wrong", 401), ("reader", 403)):
            with Client(url, key=key) as client, pytest.raises(hashkin.AccessDeniedError) as raised:
                client.delete("a")
            assert raised.value.status == status


@pytest.mark.parametrize(
    "arguments",
    [
        {"url": "localhost:8000"},
        {"url": "http://127.0.0.1:port"},
        {"key": "a\nb"},
        {"collection": ""},
        {"batch_size": 0},
    ],
)
def test_bad_settings_are_refused_at_once(arguments):
    with pytest.raises(hashkin.InvalidInputError):
        Client(**arguments)


def test_the_async_client_retries_and_lets_other_tasks_run(url, name):
    class Busy(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            if other_task_ran.is_set():
                return await super().handle_async_request(request)
            return httpx.Response(503)

    async def other_task():
        other_task_ran.set()

    async def both():
        async with hashkin.AsyncClient(
            url, collection=name, transport=Busy(verify=False)
        ) as client:
            return await asyncio.gather(client.index(["a"], [[1, 2]]), other_task())

    other_task_ran = asyncio.Event()
    assert asyncio.run(both()) == [1, None]
