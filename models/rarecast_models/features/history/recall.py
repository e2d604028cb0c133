"""Giving the rows of a request their history features, from a memory and from one another."""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from rarecast_models.arrays import Bools, Floats
from rarecast_models.cells.text import listed
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema
from rarecast_models.errors import LimitError, Notice
from rarecast_models.features.history.events import EventReader, Events, Tracking, join_events
from rarecast_models.features.history.history import Fetch, History
from rarecast_models.features.history.replay import Arrival

# Measured roughly: a row's text and bookkeeping, and each of its cells.
_ROW_BYTES, _CELL_BYTES = 200, 40


class HasHistory(Protocol):
    @property
    def schema(self) -> Schema: ...

    @property
    def history(self) -> History | None: ...


class Recall:
    """Serves one version. One that has no history features can still `read` rows as events.

    `tracking` and `fetch` are those of the memory. `max_bytes` bounds the rows of one request.
    """

    def __init__(
        self,
        features: HasHistory,
        tracking: Tracking,
        fetch: Fetch | None = None,
        max_bytes: float = np.inf,
    ) -> None:
        schema, history = features.schema, features.history
        self.read, self._fetch = EventReader(tracking, schema).read, fetch
        self._calculator = history.calculator(tracking) if history else None
        self._own = {name: tracking.place_of(name) for name in schema.history_columns}
        values = 8 * len(history.features) if history else 0
        self._most_rows = max_bytes / (_ROW_BYTES + _CELL_BYTES * len(schema.kept_names) + values)

    def check_size(self, rows: int) -> None:
        if rows > self._most_rows:
            raise LimitError(
                "too_large",
                "History puts a request's rows in time order, so it holds them all, and there is "
                f"room for {self._most_rows:,.0f} (RARECAST_HISTORY_MEMORY_BYTES). Send a shorter "
                "period at a time, the earliest first.",
            )

    def events_of(self, rows: Rows) -> Events:
        """Like `read`, but once for both looking up and storing."""
        if rows.events is None or rows.events[0] is not self:
            rows.events = self, self.read(rows)
        events: Events = rows.events[1]
        return events

    def values(self, events: Events, arrival: Arrival) -> Floats:
        assert self._calculator is not None
        return self._calculator.values(events, self._fetch, arrival)

    def attach(
        self,
        batches: Iterable[Rows],
        arrival: Arrival = Arrival.NEW,
        rare: Callable[[Rows], Bools] | None = None,
    ) -> list[Rows]:
        """Set each batch's `history`. `rare` gives the labels of rows that have them."""
        pairs, count = [], 0
        for rows in batches:
            self.check_size(count := count + len(rows))
            events = self.events_of(rows)
            pairs.append((rows, events._replace(rare=rare(rows)) if rare else events))
            if not events.keys.all() or np.isnan(events.times).any():
                self._warn(rows, events)
        if pairs:
            values, stop = self.values(join_events([events for _, events in pairs]), arrival), 0
            for rows, _ in pairs:
                start, stop = stop, stop + len(rows)
                rows.history = values[start:stop]
        return [rows for rows, _ in pairs]

    def _warn(self, rows: Rows, events: Events) -> None:
        names = [*self._own, rows.schema.time_column or ""]
        absent = [*(events.keys[:, at] == 0 for at in self._own.values()), np.isnan(events.times)]
        for row in np.flatnonzero(np.any(absent, axis=0)).tolist():
            lacking = [name for name, gaps in zip(names, absent, strict=True) if gaps[row]]
            message = f"The record has no {listed(lacking)}, so it lacks that history."
            rows.warn(row, Notice("no_history", message))
