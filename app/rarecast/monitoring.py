"""Counting scored records into drift bins. The counts are stored; the records never are."""

import threading
from collections import deque
from datetime import datetime, timedelta

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from rarecast.db import Database, insert
from rarecast.model_cache import Served
from rarecast.request_stats import PREDICTIONS
from rarecast.tables import DriftCount, Version, new_id, now
from rarecast_models.arrays import Floats, Ints
from rarecast_models.evaluation import drift
from rarecast_models.tabular.encoded import Encoded

# Smaller requests are counted together later, which is cheaper than counting each.
COUNT_AT_ONCE = 64

_Key = tuple[str, int, datetime]


class Tally:
    """Counts for one model, which a request fills and the monitor takes only if it succeeds."""

    def __init__(self, served: Served) -> None:
        self.served = served
        self.counts = served.model.reference.bins.empty()
        self.labels = np.zeros(len(served.model.classes.names), np.int64)

    def add(self, encoded: Encoded, decided: Ints, probabilities: Floats) -> None:
        bins, matrix = self.served.model.reference.bins, encoded.matrix
        if encoded.errors:
            good = np.delete(np.arange(len(matrix)), list(encoded.errors))
            matrix, decided, probabilities = matrix[good], decided[good], probabilities[good]
        bins.add(self.counts, matrix, probabilities, decided)
        bins.mark_unseen(
            self.counts, [column for row, column in encoded.unseen if row not in encoded.errors]
        )
        self.labels += np.bincount(decided, minlength=len(self.labels))


class Monitor:
    def __init__(self, db: Database) -> None:
        self._db, self._writer = db, new_id()
        self._waiting: deque[tuple[Served, Encoded, Ints, Floats]] = deque()
        self._totals: dict[_Key, Ints] = {}
        self._unsaved: set[_Key] = set()
        self._lock, self._saving = threading.Lock(), threading.Lock()

    def observe(
        self, served: Served, encoded: Encoded, decided: Ints, probabilities: Floats
    ) -> None:
        if len(decided) < COUNT_AT_ONCE and not encoded.errors:
            self._waiting.append((served, encoded, decided, probabilities))
        else:
            tally = Tally(served)
            tally.add(encoded, decided, probabilities)
            self.take(tally)

    def take(self, tally: Tally) -> None:
        served = tally.served
        key = (served.name, served.version, _hour_of(now()))
        with self._lock:
            self._totals[key] = self._totals.get(key, 0) + tally.counts
            self._unsaved.add(key)
        for k in np.flatnonzero(tally.labels):
            label = served.model.classes.names[k]
            PREDICTIONS.labels(served.name, served.version, label).inc(int(tally.labels[k]))

    def count_waiting(self) -> None:
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for served in {item[0] for item in waiting}:
            _, encoded, decided, probabilities = zip(
                *(i for i in waiting if i[0] is served), strict=True
            )
            tally = Tally(served)
            tally.add(
                Encoded.joined(encoded), np.concatenate(decided), np.concatenate(probabilities)
            )
            self.take(tally)

    def save(self) -> None:
        """Write this process's running totals. Writing them twice does no harm."""
        with self._saving:
            with self._lock:
                unsaved = {key: self._totals[key] for key in self._unsaved}
            for key, counts in unsaved.items():
                with self._db.begin() as session:
                    _store(session, key, self._writer, counts)
                with self._lock:
                    if self._totals[key] is counts:
                        self._unsaved.discard(key)
            with self._lock:
                recent = now() - timedelta(hours=2)
                kept = [key for key in self._totals if key[2] > recent or key in self._unsaved]
                self._totals = {key: self._totals[key] for key in kept}


def _hour_of(time: datetime) -> datetime:
    return time.replace(minute=0, second=0, microsecond=0)


def _store(session: Session, key: _Key, writer: str, counts: Ints) -> None:
    name, number, hour = key
    if session.get(Version, (name, number)) is None:
        return
    row = {"model": name, "version": number, "hour": hour, "writer": writer}
    content = {"counts": counts.astype("<i8").tobytes()}
    statement = insert(session, DriftCount).values(row | content)
    session.execute(statement.on_conflict_do_update(index_elements=list(row), set_=content))


def drift_between(
    session: Session, served: Served, since: datetime, until: datetime
) -> drift.Drift:
    """Covers the hours that begin in the window."""
    query = sa.select(DriftCount.counts).where(
        DriftCount.model == served.name,
        DriftCount.version == served.version,
        DriftCount.hour >= since,
        DriftCount.hour < until,
    )
    model = served.model
    total = model.reference.bins.empty()
    for counts in session.scalars(query):
        total += np.frombuffer(counts, "<i8").reshape(total.shape)
    return drift.compare(model.reference, total, model.encoder)


def forget_old(session: Session, days: int) -> None:
    session.execute(sa.delete(DriftCount).where(DriftCount.hour < now() - timedelta(days=days)))
