"""Late labels: what each decision turned out to be."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, BinaryIO

import msgspec
import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from rarecast.auth import audit
from rarecast.auth.keys import Analyst
from rarecast.decisions import remembered
from rarecast.decisions.scanning import ROWS_AT_ONCE
from rarecast.history import memory as memories
from rarecast.infra.db import Database, one_turn
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import Decision
from rarecast.registry import log_settings
from rarecast_models.cells.hashes import stored_id
from rarecast_models.cells.text import match_names, shown, spell
from rarecast_models.errors import InputError
from rarecast_models.interruption import checkpoint
from rarecast_models.model import Model
from rarecast_models.profiling.labels import match_label
from rarecast_models.profiling.roles import find_column
from rarecast_models.reading.archives import open_reader
from rarecast_models.reading.json_names import check_names
from rarecast_models.reading.options import Limits, TableOptions

Value = str | int | float | bool
# Where it stands, for messages, then the id and the label.
Sent = tuple[str, Value, Value]


class Accepted(BaseModel):
    accepted: int = Field(description="How many of the ids are in the log.")
    unknown_ids: list[Value]


class _Outcome(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    id: Value
    label: Value


def from_json(body: bytes) -> Iterator[Sent]:
    checkpoint(10 * len(body))
    try:
        decoded = msgspec.json.decode(body.decode("utf-8-sig"), type=list[_Outcome] | _Outcome)
    except (msgspec.MsgspecError, UnicodeError) as error:
        status, code = (422, "invalid_request")
        if not isinstance(error, msgspec.ValidationError):
            status, code = 400, "invalid_json"
        detail = f'Send [{{"id": ..., "label": ...}}], or CSV with Content-Type: text/csv: {error}.'
        raise ServiceError(status, code, detail) from None
    check_names(body)
    for number, one in enumerate(decoded if isinstance(decoded, list) else [decoded], 1):
        yield f"Outcome {number}: ", one.id, one.label


def from_table(
    file: BinaryIO, model: Model, options: TableOptions, limits: Limits
) -> Iterator[Sent]:
    """The columns are id and label, or are named as in the training table."""
    try:
        reader = open_reader(file, ["id", "label"], options, limits)
        columns = []
        for own, usual in ((model.schema.id_column, "id"), (model.schema.target, "label")):
            # A file of answers with the truth added has both, and its `label` is the prediction.
            found = match_names([own], reader.names).values() if own else ()
            columns.append(next(iter(found)) if found else find_column(usual, reader.names, usual))
        for batch in reader.batches():
            cells = batch.texts(columns)
            places = (f"Line {line}: " for line in batch.lines.tolist())
            yield from zip(places, cells[::2], cells[1::2], strict=True)
    except InputError as error:
        # A header alone says that there are no outcomes. No bytes at all may be a failed export.
        if error.code != "no_rows" or not file.seek(0, os.SEEK_END):
            raise


def record(
    db: Database, caller: Analyst, name: str, model: Model, sent: Iterable[Sent]
) -> Accepted:
    """Nothing is stored until every label has been found good. Sending one again does no harm."""
    outcomes, unknown, now = _checked(sent, model), list[Value](), time.time()
    with db.begin() as session:
        log = log_settings.find(session, name).id or 0
    waiting = iter(outcomes.items())
    while some := dict(islice(waiting, ROWS_AT_ONCE)):
        with one_turn(db) as session:
            known = _apply(session, log, {key: label for key, (_, label) in some.items()}, now)
            if known:
                audit.record(session, caller.actor, "outcomes.record", name, outcomes=len(known))
        unknown += [sent_id for key, (sent_id, _) in some.items() if key not in known]
    return Accepted(accepted=len(outcomes) - len(unknown), unknown_ids=unknown)


def _checked(sent: Iterable[Sent], model: Model) -> dict[str, tuple[Value, str]]:
    """Return the id as it was sent, and the class, by stored id."""
    names, found = model.classes.names, dict[str, tuple[Value, str]]()
    class_of = cache(lambda text: names[match_label(text, names)])
    for place, sent_id, label in sent:
        try:
            key, name = stored_id(sent_id), class_of(spell(label))
        except InputError as error:
            raise error.after(place) from None
        if found.setdefault(key, (sent_id, name))[1] != name:
            message = f"{place}the id {shown(key)} has two different labels. Send one."
            raise InputError("conflicting_outcomes", message)
    return found


def _apply(session: Session, log: int, labels: dict[str, str], now: float) -> set[str]:
    """An outcome goes to an id's latest decision, and to earlier ones that share its outcome.

    So it corrects the last outcome, but new tests of a patient leave the old diagnosis as it was.
    """
    memory = memories.locked(session, log)
    columns = (Decision.number, Decision.id, Decision.outcome_at)
    query = sa.select(*columns).where(Decision.log == log, Decision.id.in_(labels))
    rows: list[Any] = sorted(map(tuple, session.connection().execute(query)))
    latest, numbers = {key: at for _, key, at in rows}, defaultdict(list)
    for number, key, at in rows:
        if at == latest[key]:
            numbers[labels[key]].append(number)
    for label, chosen in numbers.items():
        for start in range(0, len(chosen), ROWS_AT_ONCE):
            some = Decision.number.in_(chosen[start : start + ROWS_AT_ONCE])
            if memory:
                remembered.relabel(session, memory, some, label)
            change = sa.update(Decision).where(some).values(outcome=label, outcome_at=now)
            session.connection().execute(change)
    return set(latest)
