"""Running a hashkin command, and what it cost."""

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests.servers import HASHKIN, environment

_SAMPLE_SECONDS = 0.01


class Run(NamedTuple):
    """Memory is private: mapped files are left out, as the system can take their pages back."""

    printed: Any
    seconds: float
    peak_megabytes: float
    megabytes_before_indexing: float


def hashkin(*arguments: object, **settings: object) -> Run:
    """The user's own settings are left out, so that no benchmark can reach real data."""
    command, data = [*HASHKIN, *map(str, arguments), "--json"], settings.get("data")
    started, peak, before_indexing, is_indexing = time.perf_counter(), 0.0, 0.0, data is None
    with (
        tempfile.TemporaryFile() as printed,
        psutil.Popen(command, stdout=printed, env=environment(**settings)) as process,
    ):
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peak = max(peak, (memory.rss - memory.shared) / 1e6)
            is_indexing = is_indexing or any(Path(data).glob("indexes*/*/*.vectors"))
            before_indexing = before_indexing if is_indexing else peak
            time.sleep(_SAMPLE_SECONDS)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        return Run(json.load(printed), time.perf_counter() - started, peak, before_indexing)
