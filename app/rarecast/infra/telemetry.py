"""JSON logs and background tasks. No cell value is ever logged."""

import logging
import sys
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec

from rarecast.infra.errors import ServiceError

log = logging.getLogger("rarecast")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def describe_failure(error: BaseException) -> dict[str, Any]:
    """Say where it was raised but not what it said: a library's message may quote a cell."""
    frames = traceback.extract_tb(error.__traceback__)
    described: dict[str, Any] = {
        "type": type(error).__qualname__,
        "frames": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }
    if error.__cause__:
        described["cause"] = describe_failure(error.__cause__)
    return described


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if current := request_id.get():
            entry["request_id"] = current
        if record.exc_info and record.exc_info[1]:
            entry["exception"] = describe_failure(record.exc_info[1])
        return msgspec.json.encode(entry).decode()


def set_up_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(logging.INFO)
    # DBOS adds a plain-text handler of its own unless it finds one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False


def log_event(message: str, level: int = logging.INFO, **fields: Any) -> None:
    log.log(level, message, extra={"fields": fields})


def run_periodically(
    task: Callable[[], object], seconds: float, until: threading.Event
) -> threading.Thread:
    """Run a task again and again in its own thread. A run of failures is logged once."""

    def loop() -> None:
        failing = False
        while not until.wait(seconds):
            try:
                task()
            except Exception as error:
                if not failing:
                    code = error.code if isinstance(error, ServiceError) else "internal_error"
                    fields = {"task": task.__qualname__, "code": code}
                    log.error("task failed", exc_info=error, extra={"fields": fields})
                failing = True
            else:
                failing = False

    thread = threading.Thread(target=loop, name=task.__qualname__, daemon=True)
    thread.start()
    return thread
