"""Load on a loopback server, from wrk: a Python client would take more CPU than the servers."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

CONNECTIONS = 8

_SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(total, latency)
  local errors = total.errors
  print(string.format("[%f, %f, %f, %d]", 1e6 * total.requests / total.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
"""


class Rate(NamedTuple):
    per_second: float
    median_ms: float
    p99_ms: float

    def cells(self) -> list[str]:
        return [f"{self.per_second:,.0f}", f"{self.median_ms:.2f}", f"{self.p99_ms:.2f}"]


RATE_HEADINGS = ["Queries/s", "Median, ms", "p99, ms"]


def drive(url: str, bodies: Sequence[bytes], seconds: int) -> Rate:
    """Post the bodies in turn, after a second of warming up. Any failed request is an error."""
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "post.lua"), Path(folder, "bodies")
        script.write_text(_SCRIPT)
        lines.write_bytes(b"\n".join(bodies))
        for duration in (1, seconds):
            command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{duration}s", "--timeout", "30s"]
            output = subprocess.check_output([*command, "-s", script, url, "--", lines])
    *figures, failures = json.loads(output.splitlines()[-1])
    if failures:
        raise RuntimeError(f"{failures} requests to {url} failed")
    return Rate(*figures)
