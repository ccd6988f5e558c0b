"""A database that pauses, and one whose reply to COMMIT never arrives."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

import hashkin
from hashkin import backend
from hashkin.engine import importing, writing
from hashkin.items import ItemBatch
from hashkin.jobs.worker import Worker
from hashkin.settings import Settings
from tests.engine.support import NAME, batch, job_now, submit, write
from tests.samples import clusters
from tests.servers import refused, serving_in_thread
from tests.waiting import wait_until

PAUSE_SECONDS = 7


class Proxy:
    """Relays to PostgreSQL, and fails once where it is told to."""

    def __init__(self, server_port):
        self.lost = 0
        self.stays_down = False
        self.lose_after = None
        """The reply to COMMIT is lost in the next transaction that is sent these bytes."""
        self.pause_after = None
        """Once a client has sent these bytes, nothing is read from any for a while."""
        self._paused_until = 0
        self._server = "127.0.0.1", server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with client, socket.create_connection(self._server) as server, suppress(OSError):
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._forward, args=[client, server], daemon=True).start()
            doomed = False
            while (reply := server.recv(1 << 16)) and not (self.lost and self.stays_down):
                if self.lose_after and self.lose_after in reply:
                    doomed, self.lose_after = True, None
                if doomed and b"COMMIT\0" in reply:
                    self.lost += 1
                    break
                client.sendall(reply)
            client.shutdown(socket.SHUT_RDWR)

    def _forward(self, client, server):
        with suppress(OSError):
            while request := client.recv(1 << 16):
                time.sleep(max(0, self._paused_until - time.monotonic()))
                if self.pause_after and self.pause_after in request:
                    self._paused_until, self.pause_after = time.monotonic() + PAUSE_SECONDS, None
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def proxy(postgres):
    proxy = Proxy(postgres.port)
    yield proxy
    proxy.close()


@contextmanager
def client_of(kind, settings):
    if kind == "local":
        url = settings.database_url.get_secret_value()
        with hashkin.open(settings.data, database=url) as client:
            yield client
    else:
        with serving_in_thread(settings) as http, hashkin.Client(str(http.base_url)) as client:
            yield client


@pytest.mark.parametrize("kind", ["local", "http"])
def test_a_lost_reply_to_commit_is_an_unknown_outcome(postgres, proxy, tmp_path, kind):
    url = postgres.by_way_of(proxy.port, postgres.new_database())
    with client_of(kind, Settings(data=tmp_path, database_url=url)) as client:
        client.index(["a", "b"], [[1, 0], [0, 1]])
        proxy.lose_after = b"DELETE 1\0"
        with pytest.raises(hashkin.OutcomeUnknownError) as raised:
            client.delete(["a"])  # sent again, it would succeed and count none
        assert isinstance(raised.value, hashkin.UnavailableError)
        assert (raised.value.status, raised.value.code, proxy.lost) == (502, "outcome_unknown", 1)
        assert [result.id for result in client.query([1, 0])] == ["b"]


def test_a_refused_resend_does_not_pass_for_a_write_that_was_not_done(postgres, proxy, tmp_path):
    settings = Settings(
        data=tmp_path, database_url=postgres.by_way_of(proxy.port, postgres.new_database())
    )
    with (
        serving_in_thread(settings) as http,
        hashkin.Client(str(http.base_url), retries=1) as client,
    ):
        client.index(["a"], [[1, 0]])
        proxy.lose_after, proxy.stays_down = b"COPY 1\0", True
        with pytest.raises(hashkin.OutcomeUnknownError):
            client.index(["b"], [[0, 1]])
        refused(http.get("/stats"), 503)


def test_a_trainer_outlives_a_lost_reply_and_runs_the_job(postgres, proxy, open_engine):
    class Idle(BaseException):
        pass

    class UntilIdle(Worker):
        def run_next(self):
            if not super().run_next():
                raise Idle
            return True

    engine = open_engine(database_url=postgres.by_way_of(proxy.port, postgres.new_database()))
    write(engine, 50)
    job = submit(engine)
    proxy.lose_after = b"running"
    with UntilIdle(engine) as worker, pytest.raises(Idle):
        worker.serve()
    assert (proxy.lost, job_now(engine, job).state) == (1, "succeeded")


def test_batch_work_waits_out_a_pause(postgres, proxy, open_engine, tmp_path):
    """The restore is sending more than the sockets hold, and the import is connecting."""
    source, count = open_engine("source"), 1000
    wide = ItemBatch([f"i{row}" for row in range(count)], clusters(count, dimensions=4096)[0])
    writing.write_items(source, NAME, wide)
    backend.back_up(source, tmp_path / "saved")
    restored, imported = (
        open_engine(name, database_url=postgres.by_way_of(proxy.port, url).partition("&")[0])
        for name, url in [("one", postgres.new_database()), ("two", postgres.new_database())]
    )
    proxy.pause_after = b"COPY vectors"
    with ThreadPoolExecutor(1) as pool:
        restoring = pool.submit(backend.restore, restored, tmp_path / "saved")
        wait_until(lambda: proxy.pause_after is None or restoring.done(), "the pause begins")
        importing.import_items(imported, NAME, [batch(9)])
        restoring.result()
    assert proxy.pause_after is None
    assert [engine.require(NAME).item_count for engine in (restored, imported)] == [count, 9]
