"""Going through a log of any size, in short transactions that leave room for scoring."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from rarecast.infra.db import Database
from rarecast.infra.tables import Decision

ROWS_AT_ONCE = 2000

Condition = sa.ColumnElement[bool]


def scan(
    db: Database, columns: Sequence[Any], *where: Condition
) -> Iterator[list[tuple[Any, ...]]]:
    """Yield some columns of the matching decisions, oldest first, a part at a time."""
    order = (Decision.scored_at, Decision.number)
    query = sa.select(*order, *columns).where(*where).order_by(*order).limit(ROWS_AT_ONCE)
    after = (-1.0, 0)
    while True:
        with db.begin() as session:
            rows = session.connection().execute(query.where(sa.tuple_(*order) > after)).all()
        if not rows:
            return
        after = rows[-1][0], rows[-1][1]
        yield list(zip(*rows, strict=True))[2:]


def decode_all(texts: Iterable[bytes]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = msgspec.json.decode(b"[%b]" % b",".join(texts))
    return found
