"""Waiting out an outage, since a job has nobody to retry it."""

import time
from collections.abc import Callable

from rarecast.infra.errors import ServiceError


def retry[T](step: Callable[[], T], codes: tuple[str, ...] = ()) -> T:
    """Repeat `step` while the database or the store is down, or it fails with one of `codes`."""
    while True:
        try:
            return step()
        except ServiceError as error:
            if not error.code.endswith("_unavailable") and error.code not in codes:
                raise
        time.sleep(1)
