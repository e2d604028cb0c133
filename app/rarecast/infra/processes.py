"""Starting processes, and seeing that none outlives its parent, even after kill -9."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rarecast.infra.telemetry import log_event, run_periodically


def signal_self_after(wait: Callable[[], object], number: signal.Signals) -> None:
    def watch() -> None:
        wait()
        os.kill(os.getpid(), number)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def end_with_parent(number: signal.Signals) -> None:
    """For a process that `multiprocessing` started; in any other, this does nothing."""
    if parent := multiprocessing.parent_process():
        signal_self_after(parent.join, number)


@contextmanager
def supervised_worker(**variables: str) -> Iterator[None]:
    """Keep one worker running. It stops when its standard input closes, as it does if we die."""

    def start() -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", "rarecast", "worker", "--supervised"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | variables)

    worker, stopped = start(), threading.Event()

    def restart_worker() -> None:
        nonlocal worker
        if worker.poll() is not None:
            log_event("restarting the worker", exit_code=worker.returncode)
            worker.communicate()
            worker = start()

    watcher = run_periodically(restart_worker, 1.0, stopped)
    try:
        yield
    finally:
        stopped.set()
        watcher.join()
        try:
            worker.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            worker.kill()


def allow_many_open_files() -> None:
    """The usual soft limit of 1,024 is for programs that use select(). A connection is a file."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 16_384)), hard))
