"""Counting scored records into drift bins. The counts are stored; the records never are."""

import threading
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import Session

from rarecast.auth.keys import Trainer
from rarecast.infra.db import Database, insert
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import DriftCount, Version, new_id, now
from rarecast.registry import versions
from rarecast.serving.model_cache import LoadedModel, ModelCache
from rarecast_models.arrays import Ints
from rarecast_models.errors import Notice
from rarecast_models.evaluation.drift import MIN_ROWS, Bins, Drift, compare
from rarecast_models.model import Predictions

_Key = tuple[str, int, datetime]


class DriftView(Drift):
    model: str
    version: int
    since: datetime
    until: datetime
    expected_alert_rate: float = Field(description="On held-out rows, at training.")
    warnings: list[Notice]


class _Counts:
    def __init__(self, monitor: DriftMonitor, loaded: LoadedModel) -> None:
        self._monitor, self._loaded = monitor, loaded
        self._counts = loaded.model.reference.bins.empty()

    def add(self, predictions: Predictions) -> None:
        model, rows = self._loaded.model, predictions.rows
        model.reference.bins.add(self._counts, *map(rows.without_errors, predictions[1:4]))
        unseen = (name for row, name in rows.unseen if row not in rows.errors)
        Bins.mark_unseen(self._counts, list(map(model.features.names.index, unseen)))

    def commit(self) -> None:
        self._monitor.add((self._loaded.name, self._loaded.version, _hour_of(now())), self._counts)


class DriftMonitor:
    def __init__(self, db: Database, models: ModelCache) -> None:
        self._db, self._models, self._writer = db, models, new_id()
        self._totals: dict[_Key, Ints] = {}
        self._unsaved: set[_Key] = set()
        self._lock, self._saving = threading.Lock(), threading.Lock()

    def observe(self, loaded: LoadedModel) -> _Counts:
        return _Counts(self, loaded)

    def add(self, key: _Key, counts: Ints) -> None:
        with self._lock:
            self._totals[key] = self._totals.get(key, 0) + counts
            self._unsaved.add(key)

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

    def report(
        self, caller: Trainer, reference: versions.ModelRef, hours: float, until: datetime
    ) -> DriftView:
        """Covers the hours that begin in the window."""
        since = _hour_of(until - timedelta(hours=hours))
        with suppress(ServiceError):
            self.save()
        with self._db.begin() as session:
            version = versions.resolve(session, reference, with_report=True)
        model = self._models.load(version).model
        query = sa.select(DriftCount.counts).filter_by(model=version.model, version=version.version)
        bins = model.reference.bins
        total = bins.empty()
        with self._db.begin() as session:
            in_window = (DriftCount.hour >= since) & (DriftCount.hour < until)
            for counts in session.scalars(query.where(in_window)):
                total += np.frombuffer(counts, "<i8").reshape(total.shape)
        found = compare(model.reference, total, model.features)
        confusion = np.array(version.report["metrics"]["confusion_matrix"])
        message = f"The window has {found.rows} rows; drift is judged from {MIN_ROWS}."
        return DriftView(
            **dict(found),
            model=version.model,
            version=version.version,
            since=since,
            until=until,
            expected_alert_rate=1 - confusion[:, bins.commonest].sum() / confusion.sum(),
            warnings=[] if found.enough_rows else [Notice("window_too_small", message)],
        )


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


def forget_old(session: Session, days: int) -> None:
    session.execute(sa.delete(DriftCount).where(DriftCount.hour < now() - timedelta(days=days)))
