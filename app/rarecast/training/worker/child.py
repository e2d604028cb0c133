"""Running one piece of work in a child process that can be watched and killed."""

import importlib
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any

import psutil

from rarecast.infra.errors import ServiceError
from rarecast.infra.memory import release_freed_memory
from rarecast.infra.processes import end_with_parent
from rarecast.infra.settings import MIB
from rarecast.infra.telemetry import log, run_periodically, set_up_logging
from rarecast_models.errors import InputError

# Imported once by the fork server. The worker itself stays small and never loads training code.
WORK_MODULE = "rarecast.training.worker.fitting"
POLL_SECONDS, RELEASE_SECONDS = 0.2, 1.0

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, WORK_MODULE])


class FailedError(Exception):
    """The work cannot succeed, for a reason that the user should read."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message


class DiedError(Exception):
    """The child ended without an answer. Another try may go better."""


@dataclass(frozen=True)
class ResourceLimits:
    seconds: float
    memory_bytes: int


def run_in_child(
    function: str,
    arguments: tuple[Any, ...],
    limits: ResourceLimits,
    watch: Callable[[float, str], None],
) -> Any:
    """`watch` gets the latest progress several times a second, and raises to stop the work."""
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_main, args=(function, arguments, sender), daemon=True)
    try:
        with sender:
            process.start()
        child = psutil.Process(process.pid)
        try:
            return _wait_for(child, receiver, limits, watch)
        finally:
            with suppress(psutil.NoSuchProcess):
                child.kill()
            process.join()
    except (EOFError, ConnectionError, psutil.NoSuchProcess) as error:
        raise DiedError from error
    finally:
        receiver.close()


def _wait_for(
    child: psutil.Process,
    receiver: Connection,
    limits: ResourceLimits,
    watch: Callable[[float, str], None],
) -> Any:
    started, progress = monotonic(), (0.0, "starting")
    while True:
        next_check = monotonic() + POLL_SECONDS
        while (left := next_check - monotonic()) > 0 and receiver.poll(left):
            kind, content = receiver.recv()
            if kind == "done":
                return content
            if kind == "failed":
                raise content
            progress = content
        watch(*progress)
        if not receiver.poll():
            _check_memory(child, limits)
        if monotonic() - started > limits.seconds:
            raise FailedError(
                "time_limit",
                f"Training passed its limit of {limits.seconds:g} seconds. Choose a quicker "
                "method or fewer folds, or raise RARECAST_JOB_TIMEOUT_SECONDS.",
            )


def _check_memory(child: psutil.Process, limits: ResourceLimits) -> None:
    # An address-space limit would trip on memory that libraries reserve and never touch.
    if child.memory_info().rss > limits.memory_bytes:
        raise FailedError(
            "memory_limit",
            f"Training passed its memory limit of {limits.memory_bytes // MIB:,} MiB. Use fewer "
            "rows or columns, or raise RARECAST_JOB_MEMORY_BYTES.",
        )


def _main(function: str, arguments: tuple[Any, ...], sender: Connection) -> None:
    # A signal to the whole group is the worker's to handle: it requeues the job and kills us.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    end_with_parent(signal.SIGKILL)
    _yield_to_requests()
    set_up_logging()
    run_periodically(release_freed_memory, RELEASE_SECONDS, threading.Event())
    # A library's warning may quote a cell, and the user cannot act on it.
    warnings.simplefilter("ignore")
    lock = threading.Lock()

    def send(kind: str, content: Any) -> None:
        with lock:
            sender.send((kind, content))

    try:
        work = getattr(importlib.import_module(WORK_MODULE), function)
        send("done", work(*arguments, lambda share, stage: send("progress", (share, stage))))
    except Exception as error:
        send("failed", as_failure(error))


def _yield_to_requests() -> None:
    os.nice(19)
    # Where there is an idle class (Linux), a waking request takes the core at once.
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def as_failure(error: Exception) -> FailedError:
    if isinstance(error, FailedError):
        return error
    if isinstance(error, InputError):
        return FailedError(error.code, error.message)
    if isinstance(error, ServiceError):
        return FailedError(error.code, error.detail)
    if isinstance(error, MemoryError):
        return FailedError("memory_limit", "Training ran out of memory. Use fewer rows or columns.")
    log.error("job failed", exc_info=error)
    return FailedError(
        "internal_error",
        f"Training hit a fault in rarecast ({type(error).__name__}); the worker's log shows where. "
        "Another method may work.",
    )
