"""The access log and Prometheus metrics. Requests are noted quickly and written out in batches."""

import collections
import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from rarecast.serving.model_cache import LoadedModel
from rarecast_models.model import Predictions

Versions = set[tuple[str, int]]

_REGISTRY = CollectorRegistry()
REQUESTS = Counter(
    "rarecast_requests", "Requests answered.", ["method", "route", "status"], registry=_REGISTRY
)
LATENCY = Histogram(
    "rarecast_request_seconds",
    "Time to answer a request.",
    ["route"],
    buckets=(0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
    registry=_REGISTRY,
)
PREDICTIONS = Counter(
    "rarecast_predictions", "Records scored.", ["model", "version", "label"], registry=_REGISTRY
)


class LabelCounts:
    """The observer behind the metric of records scored."""

    def __init__(self, loaded: LoadedModel) -> None:
        self._loaded, self._counts = loaded, collections.Counter[int]()

    def add(self, predictions: Predictions) -> None:
        self._counts.update(predictions.rows.without_errors(predictions.decided).tolist())

    def commit(self) -> None:
        loaded = self._loaded
        for k, count in self._counts.items():
            PREDICTIONS.labels(loaded.name, loaded.version, loaded.model.classes.names[k]).inc(
                count
            )


class AccessLogLine(msgspec.Struct, gc=False):
    """One line of the access log. `route` is the pattern, so nothing a client typed is logged."""

    time: datetime
    request_id: str
    method: str
    route: str
    status: int
    seconds: float
    key: str | None
    level: str = "info"
    message: str = "request"


class RequestStats:
    """Use from the event loop only."""

    def __init__(self) -> None:
        self._lines: list[AccessLogLine] = []
        self._encoder = msgspec.json.Encoder()

    def record(
        self, request_id: str, method: str, route: str, status: int, seconds: float, key: str | None
    ) -> None:
        self._lines.append(
            AccessLogLine(datetime.now(UTC), request_id, method, route, status, seconds, key)
        )

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        for labels, count in collections.Counter(
            (a.method, a.route, a.status) for a in lines
        ).items():
            REQUESTS.labels(*labels).inc(count)
        observers = {route: LATENCY.labels(route).observe for route in {a.route for a in lines}}
        for request in lines:
            observers[request.route](request.seconds)
        if lines:
            sys.stderr.buffer.write(self._encoder.encode_lines(lines))
            sys.stderr.flush()


class _Exposed(Collector):
    def __init__(self, jobs: dict[str, int], versions: Versions | None) -> None:
        self._jobs, self._versions = jobs, versions

    def collect(self) -> Iterator[Metric]:
        several = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        source = MultiProcessCollector(None) if several else _REGISTRY  # type: ignore[no-untyped-call]
        for metric in source.collect():
            metric.samples = [s for s in metric.samples if not self._was_deleted(s.labels)]
            yield metric
        for status, count in self._jobs.items():
            yield GaugeMetricFamily(f"rarecast_jobs_{status}", f"Jobs that are {status}.", count)

    def _was_deleted(self, labels: dict[str, str]) -> bool:
        """The library cannot remove a series that several processes share."""
        if self._versions is None or "model" not in labels:
            return False
        return (labels["model"], int(labels["version"])) not in self._versions


def exposition(jobs: dict[str, int], versions: Versions | None) -> bytes:
    """`versions` are those that exist, or None if that cannot be known."""
    return generate_latest(_Exposed(jobs, versions))
