"""Adding a request's records to the model's memory, in the transaction that logs them."""

import numpy as np

from rarecast.history import changes
from rarecast.history.binding import BoundHistory
from rarecast.history.memory import lock
from rarecast.infra.direct import Sql
from rarecast_models.arrays import Bools
from rarecast_models.cells.hashes import NO_MARK, marks_of, stored_id
from rarecast_models.encoding.rows import Rows
from rarecast_models.features.history.events import Events, join_events
from rarecast_models.features.history.replay import NO_RETRIES, Adding, Arrival

_IDS_AT_ONCE = 500


class Remembering:
    def __init__(self, history: BoundHistory) -> None:
        self._history, self._events, self._ids = history, list[Events](), list[object]()

    def add(self, rows: Rows) -> None:
        """The rows have all been given ids."""
        events, ids = self._history.recall.events_of(rows), rows.ids or []
        if not events.marks.all():
            marks = np.where(events.marks == NO_MARK, -marks_of(ids), events.marks)
            events = events._replace(marks=marks)
        self._events.append(events)
        self._ids += ids

    def store(self, sql: Sql, retried_before: float | None) -> None:
        """If some records were in the log already, `retried_before` is when this request began."""
        memory, events = self._history.memory, join_events(self._events)
        # SQLite's one writer has the lock already.
        if not sql.is_sqlite:
            lock(sql, memory.log)
        retried = (
            NO_RETRIES if retried_before is None else self._logged(sql, events, retried_before)
        )
        adding = Adding(Arrival.NEW.value, memory.tracking.reach, 0, retried)
        for step in changes.additions(memory, events, adding):
            step(sql)

    def _logged(self, sql: Sql, events: Events, now: float) -> Bools:
        """A busy entity merges its events within seconds, and then only the log knows their ids."""
        ids, found, mark = list(map(stored_id, self._ids)), set(), sql.mark
        for start in range(0, len(ids), _IDS_AT_ONCE):
            some = ids[start : start + _IDS_AT_ONCE]
            query = (
                f"SELECT id, event_time, scored_at FROM decisions WHERE log = {mark} "
                f"AND id IN ({','.join([mark] * len(some))})"
            )
            rows = sql.execute(query, [self._history.memory.log, *some]).fetchall()
            found |= {(one, time) for one, time, scored_at in rows if scored_at != now}
        return np.array([pair in found for pair in zip(ids, events.times.tolist(), strict=True)])
