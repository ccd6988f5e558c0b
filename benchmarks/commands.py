"""Running a hashkin command, and what it cost."""

import json
import subprocess
import sys
from typing import Any, NamedTuple

from tests.servers import HASHKIN, environment

# A child inherits its parent's peak, so a small process in between starts the command.
_MEASURE = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
printed = json.loads(subprocess.check_output(sys.argv[1:]))
seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([printed, seconds, usage.ru_utime + usage.ru_stime, peak / 1e6]))
"""


class Run(NamedTuple):
    printed: Any
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def hashkin(*arguments: object, **settings: object) -> Run:
    """The user's own settings are left out, so that no benchmark can reach real data."""
    command = [sys.executable, "-c", _MEASURE, *HASHKIN, *map(str, arguments), "--json"]
    return Run(*json.loads(subprocess.check_output(command, env=environment(**settings))))
