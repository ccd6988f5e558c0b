"""A process that runs jobs under a lease."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from hashkin.engine import cleanup, workers
from hashkin.engine.core import Engine
from hashkin.errors import HashkinError, UnavailableError
from hashkin.jobs.switching import JobLostError
from hashkin.jobs.training import run_job
from hashkin.progress import Progress, silent
from hashkin.store import jobs
from hashkin.store.jobs import Job
from hashkin.trainer.pipeline import Encoder, encode_locally

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 0.3


class Worker:
    """Inside its `with` block, a thread renews the lease and reports the job's progress."""

    def __init__(
        self, engine: Engine, *, takes_jobs: bool = True, encode: Encoder = encode_locally
    ) -> None:
        self.id = uuid.uuid4().hex
        self._engine = engine
        self._takes_jobs = takes_jobs
        self._encode = encode
        self._life = workers.life_lock(engine, self.id)
        self._closing = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, name="heartbeat", daemon=True)
        self._running: tuple[Job, str, float] | None = None
        self._lost: str | None = None

    def __enter__(self) -> Self:
        self._life.acquire()
        self._heartbeat.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._heartbeat.join()
        with suppress(HashkinError), self._engine.database.write() as connection:
            jobs.end_lease(connection, self.id)
        self._life.release()
        Path(self._life.lock_file).unlink(missing_ok=True)

    def serve(self) -> None:
        """Take jobs until interrupted, waiting out any loss of the database."""
        while True:
            try:
                if not self.run_next():
                    time.sleep(_POLL_SECONDS)
            except HashkinError as error:
                if error.status not in (502, 503, 507):
                    raise
                logger.warning("%s", error)
                time.sleep(1)

    def run_next(self) -> bool:
        """Run the oldest queued job. False if there is none."""
        with self._engine.database.read() as connection:
            if not jobs.any_waiting(connection, self.id):
                return False
        with self._engine.database.write() as connection:
            self._renew(connection)
            job = jobs.claim(connection, self.id)
        if job is not None:
            self._run(job, silent)
        return job is not None

    def leased_id(self) -> str:
        """Its id, under a fresh lease, for a job to be handed straight to it."""
        with self._engine.database.write() as connection:
            self._renew(connection)
        return self.id

    def run(self, job_id: str, progress: Progress = silent) -> None:
        """Run a job that was handed to this worker. The job records how it ended."""
        with self._engine.database.read() as connection:
            job = jobs.find(connection, job_id)
        if job is not None:
            self._run(job, progress)

    def _run(self, job: Job, progress: Progress) -> None:
        def report(stage: str, done: float) -> None:
            if self._lost == job.id:
                raise JobLostError
            self._running = job, stage, done
            progress(stage, done)

        logger.info("job %s started", job.id)
        with self._recording_failure(job):
            run_job(self._engine, job, report, self._encode)
            logger.info("job %s succeeded", job.id)
        with suppress(HashkinError, OSError):
            cleanup.clear_leftovers(self._engine, job.collection)

    @contextmanager
    def _recording_failure(self, job: Job) -> Iterator[None]:
        try:
            yield
        except JobLostError:
            logger.info("job %s was cancelled or lost", job.id)
        except Exception as error:
            expected = isinstance(error, HashkinError | OSError)
            message = str(error) if expected else f"unexpected {type(error).__name__}: {error}"
            logger.log(
                logging.INFO if expected else logging.ERROR,
                "job %s failed: %s",
                job.id,
                message,
                exc_info=not expected,
            )
            self._fail(job, message)
        except BaseException:
            self._hand_back(job)
            raise
        finally:
            self._running = None

    def _fail(self, job: Job, message: str) -> None:
        """A job left running under a live lease would block its collection, so keep trying."""
        while True:
            try:
                with self._engine.database.write() as connection:
                    jobs.finish(connection, job, "failed", error=message)
                return
            except HashkinError as error:
                if not self._takes_jobs:
                    raise UnavailableError(message) from error
                time.sleep(1)

    def _hand_back(self, job: Job) -> None:
        """On being stopped, leave a queued job to the next worker."""
        with suppress(HashkinError), self._engine.database.write() as connection:
            if self._takes_jobs:
                jobs.amend(connection, job, state="queued", worker=None, stage=None, progress=0)
            else:
                jobs.finish(connection, job, "cancelled")

    def _renew(self, connection: Connection) -> None:
        jobs.renew_lease(connection, self.id, self._takes_jobs, self._engine.settings.lease_seconds)

    def _beat(self) -> None:
        renewal_due = 0.0
        while not self._closing.is_set():
            running = self._running
            if running or time.monotonic() >= renewal_due:
                try:
                    self._send_beat(running)
                    renewal_due = time.monotonic() + self._engine.settings.lease_seconds / 4
                except Exception as error:
                    logger.debug("the lease was not renewed: %s", error)
            self._closing.wait(_REPORT_SECONDS)

    def _send_beat(self, running: tuple[Job, str, float] | None) -> None:
        with self._engine.database.write() as connection:
            self._renew(connection)
            if running is not None:
                job, stage, done = running
                if not jobs.amend(connection, job, stage=stage, progress=round(float(done), 3)):
                    self._lost = job.id
        if self._takes_jobs and running is None:
            workers.fail_orphaned_jobs(self._engine)
            cleanup.drop_deleted(self._engine)
