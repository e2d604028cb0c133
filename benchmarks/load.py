"""Driving a server on loopback with wrk, and watching its memory."""

import json
import secrets
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from tests.servers import KEY

# Stands for an id that is drawn at random each time that its request is sent.
NEW_ID = "@" * 12
_SCRIPT = """
local requests, at, fresh = {}, 0, false
local function new_id()
  return string.format("%06x%06x", math.random(0, 0xffffff), math.random(0, 0xffffff))
end
function init(arguments)
  math.randomseed(tonumber(arguments[3]))
  local headers = {["Content-Type"] = "application/json", ["Authorization"] = arguments[2]}
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, headers, body)
    fresh = fresh or body:find("@@@@@@@@@@@@")
  end
end
function request()
  at = at % #requests + 1
  return fresh and (requests[at]:gsub("@@@@@@@@@@@@", new_id)) or requests[at]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
        e.status + e.connect + e.read + e.write + e.timeout)
end
"""


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_ms: float


def drive(url, bodies, connections, seconds):
    """Send the bodies round and round. Any failed request fails the run."""
    with tempfile.NamedTemporaryFile("w") as script, tempfile.NamedTemporaryFile("w") as lines:
        script.write(_SCRIPT)
        lines.writelines(json.dumps(body, separators=(",", ":")) + "\n" for body in bodies)
        script.flush()
        lines.flush()
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout=60s",
            "-s",
            script.name,
        ]
        printed = subprocess.check_output(
            [*command, url, "--", lines.name, f"Bearer {KEY}", str(secrets.randbits(48))], text=True
        )
    per_second, p99_ms, errors = map(float, printed.splitlines()[-1].split())
    assert errors == 0, printed
    return Load(per_second, p99_ms)


def resident_mb(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


def proportional_mb(processes):
    """Pages that several processes share count once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


@contextmanager
def peak_memory(processes, measure=resident_mb):
    """Give a list whose one item is the peak so far, in MB, of the sum over `processes()`."""
    peak, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.1 if measure is resident_mb else 0.5):
            peak[0] = max(peak[0], measure(processes()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
