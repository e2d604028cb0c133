"""The observer that turns a request's predictions into rows of the log."""

import marshal
import secrets
import tempfile
import time
from collections.abc import Iterator
from hashlib import blake2b
from itertools import count, repeat
from math import nan
from typing import IO, Any

import msgspec

from rarecast.decisions.remembering import Remembering
from rarecast.decisions.writer import LogWriter, Row, insert_decisions
from rarecast.infra.direct import Sql
from rarecast.infra.errors import log_unavailable
from rarecast.serving.model_cache import LoadedModel
from rarecast_models.arrays import Floats
from rarecast_models.cells.hashes import stored_id
from rarecast_models.encoding.plain_records import plain_records
from rarecast_models.model import Predictions

# A larger request waits for its commit in a file that has no name.
ROWS_IN_MEMORY = 20_000

_encode = msgspec.json.Encoder().encode
_NO_HISTORY = bytearray()
_PROCESS, _NUMBERS = secrets.token_hex(5), count()


class _Answer(msgspec.Struct, gc=False):
    id: Any
    probabilities: dict[str, float]


def _packed(history: Floats) -> list[bytearray]:
    content, size = bytearray(history.astype("<f4").data), 4 * history.shape[1]
    return [content[at : at + size] for at in range(0, len(content), size)]


class LogObservation:
    def __init__(self, writer: LogWriter, log: int, key_id: str, loaded: LoadedModel) -> None:
        self._writer, self._model, self._now = writer, loaded.model, time.time()
        self._about = (log, loaded.version, self._now, key_id)
        self._rows: list[Row] = []
        self._spool: IO[bytes] | None = None
        self._remembering = loaded.history and Remembering(loaded.history)

    def add(self, predictions: Predictions) -> None:
        """Also gives an id to each record that has none."""
        rows = predictions.rows
        rows.fill_ids(self._new_id)
        if self._remembering:
            self._remembering.add(rows)
        made = zip(*self._columns(predictions), strict=True)
        self._rows += (
            (r for n, r in enumerate(made) if n not in rows.errors) if rows.errors else made
        )
        if len(self._rows) > ROWS_IN_MEMORY:
            try:
                self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115
                marshal.dump(marshal.dumps(self._rows), self._spool)
            except OSError as error:
                raise log_unavailable() from error
            self._rows = []

    def commit(self) -> None:
        if self._rows or self._spool:
            self._writer.write(self._store)

    def _store(self, sql: Sql) -> None:
        repeated = insert_decisions(sql, self._about, self._all_rows())
        if self._remembering:
            self._remembering.store(sql, self._now if repeated else None)

    def _new_id(self) -> str:
        # Ids that rise with time keep the index's writes together.
        return f"{int(self._now * 1000):x}-{_PROCESS}-{next(_NUMBERS):08x}"

    def _columns(self, predictions: Predictions) -> list[list[Any]]:
        """Return the writer's OWN_COLUMNS."""
        rows, _, probabilities, decided, reached = predictions
        classes, ids, none = self._model.classes, rows.ids or [], [None] * len(decided)
        records = list(map(_encode, plain_records(rows)))
        hashes = (blake2b(record, digest_size=8).digest() for record in records)
        labels, commonest = decided.tolist(), classes.commonest
        chances = map(dict, map(zip, repeat(classes.names), probabilities.tolist()))
        answers = map(_Answer, ids, chances, strict=False)
        actions = none if reached is None else self._model.action_names(reached)
        times = [nan] * len(decided) if rows.times is None else rows.times.tolist()
        return [
            list(map(stored_id, ids)),
            [int.from_bytes(digest, signed=True) for digest in hashes],
            [classes.names[k] for k in labels],
            [action or "" for action in actions],
            [1 if a or k != commonest else 0 for k, a in zip(labels, actions, strict=True)],
            (1 - probabilities[:, commonest]).tolist(),
            times,
            list(map(bytearray, map(_encode, answers))),
            list(map(bytearray, records)),
            [_NO_HISTORY] * len(labels) if rows.history is None else _packed(rows.history),
        ]

    def _all_rows(self) -> Iterator[Row]:
        if self._spool:
            with self._spool as spool:
                end = spool.tell()
                spool.seek(0)
                while spool.tell() < end:
                    yield from marshal.loads(marshal.load(spool))
        yield from self._rows
