"""Noticing that a worker has died.

A worker renews a lease in the database, which works across machines but takes its length to run
out. It also holds a file lock, by which a process on the same machine can tell at once.
"""

import time
from pathlib import Path

from filelock import FileLock, Timeout

from hashkin.engine.core import Engine
from hashkin.store import jobs

_LONG_WAIT_SECONDS = 1.0


def _lock_folder(engine: Engine) -> Path:
    return engine.index_root.with_name(engine.index_root.name.replace("indexes", "workers"))


def life_lock(engine: Engine, worker: str) -> FileLock:
    """The lock that a worker holds for as long as it lives."""
    _lock_folder(engine).mkdir(parents=True, exist_ok=True)
    return FileLock(_lock_folder(engine) / worker, thread_local=False)


def recover_orphaned_jobs(engine: Engine) -> None:
    """Deal with the jobs of dead workers. While all live, it costs one statement."""
    is_over = dict(engine.database.read_once(jobs.LEASES))
    # A worker takes its lock before its lease, so a leaseholder's free lock means its death.
    dead = [worker for worker in is_over if _is_abandoned(_lock_folder(engine) / worker)]
    if dead or any(is_over.values()):
        asked = time.monotonic()
        with engine.database.write() as connection:
            for worker in dead:
                jobs.end_lease(connection, worker)
            # A long transaction that held up this one has held up renewals too.
            if dead or time.monotonic() - asked < _LONG_WAIT_SECONDS:
                jobs.recover_orphans(connection)
    for worker in dead:
        (_lock_folder(engine) / worker).unlink(missing_ok=True)


def _is_abandoned(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return True
    except Timeout:
        return False
