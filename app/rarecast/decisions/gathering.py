"""Reading the labelled decisions into arrays, with a challenger's scores for the same records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa

from rarecast.decisions.counting import Counting
from rarecast.decisions.remembered import EVENT_COLUMNS, logged_events
from rarecast.decisions.scanning import Condition, decode_all, scan
from rarecast.infra.db import Database
from rarecast.infra.tables import Decision
from rarecast.serving.model_cache import LoadedModel
from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.categories import LevelCollector
from rarecast_models.cells.dates import DAY
from rarecast_models.cells.text import NO_LABEL
from rarecast_models.errors import InputError, Notice
from rarecast_models.evaluation.metrics import Scored
from rarecast_models.evaluation.rules import AmountRule
from rarecast_models.evaluation.weighted_rows import WeightedRows
from rarecast_models.features.history.events import join_events
from rarecast_models.features.history.replay import Arrival
from rarecast_models.model import Model

PeriodLength = Literal["hour", "day", "week", "month"]

_UNITS = {"hour": "M8[h]", "day": "M8[D]", "week": "M8[W]", "month": "M8[M]"}
_MERGED = Notice(
    "rows_merged",
    "There are so many decisions that those of nearly one probability were merged. Counts are "
    "exact. Average precision, ROC AUC and the losses are close, and intervals treat rows as "
    "independent.",
)


@dataclass(frozen=True, eq=False)
class Gathered:
    """`periods` has the start of each row's period, in seconds since 1970."""

    answered: Scored
    challenger: Scored | None
    amounts: Floats
    periods: Ints
    versions: Ints
    warnings: list[Notice]


def gather(
    db: Database,
    counted: Counting,
    where: list[Condition],
    live: Model,
    challenger: LoadedModel | None,
    period: PeriodLength,
) -> Gathered | None:
    names, entity = live.classes.names, next(iter(live.schema.entity_columns), None)
    needs_record = challenger or entity or isinstance(live.rule, AmountRule)
    columns = [counted.truth, Decision.label, Decision.scored_at, Decision.version, Decision.answer]
    columns.append(Decision.record if needs_record else sa.literal(b"{}"))
    rows, entities, other_classes = WeightedRows(), LevelCollector(), 0
    if challenger and challenger.recall:
        # Decisions that come in from now on would have no history worked out.
        with db.begin() as session:
            newest = session.scalar(sa.select(sa.func.max(Decision.number))) or 0
        where = [*where, Decision.number <= newest]
    rescore = challenger and _Challenger(db, challenger, [counted.in_log, *where])
    found = scan(db, [*columns, Decision.number], counted.labelled, *where)
    for truth, said, times, versions, answers, texts, numbers in found:
        records, chances = decode_all(texts), [_probabilities(answers, names)]
        exact: list[Any] = [
            _positions(truth, names),
            _positions(said, names),
            _starts(times, period),
            versions,
        ]
        if rescore:
            theirs, decided = rescore(records, numbers)
            exact, chances = [*exact, decided], [*chances, theirs]
        known = np.column_stack(exact).astype(np.float64)
        usable = (known[:, :2] >= 0).all(axis=1)
        other_classes += int((~usable).sum())
        if entity and not rows.merged:
            entities.add(records[row].get(entity) for row in np.flatnonzero(usable))
        rows.add(known[usable], np.hstack(chances)[usable], _at_stake(live, records)[usable])
    if not len(rows):
        return None
    groups = entities.levels(NO_LABEL).group_numbers() if entity and not rows.merged else None
    return _assemble(rows, live, groups, other_classes)


def _assemble(rows: WeightedRows, live: Model, groups: Ints | None, left_out: int) -> Gathered:
    exact, chances, amounts, weights = rows.whole()
    labels, said, periods, versions, *theirs = exact.T.astype(np.int64, order="C")
    own, rest = np.hsplit(chances, [len(live.classes.names)])
    answered = Scored(
        live.classes, labels, own, said, groups, weights=weights if rows.merged else None
    )
    challenger = replace(answered, probabilities=rest, decided=theirs[0]) if theirs else None
    message = f"{left_out:,} decisions are left out, as the live version lacks their classes."
    warnings = [Notice("other_classes", message)] * bool(left_out) + [_MERGED] * rows.merged
    return Gathered(answered, challenger, amounts, periods, versions, warnings)


def _positions(labels: Sequence[str], names: Sequence[str]) -> list[int]:
    return list(map({name: k for k, name in enumerate(names)}.get, labels, repeat(-1)))


def _probabilities(answers: Sequence[bytes], names: Sequence[str]) -> Floats:
    found = [answer["probabilities"] for answer in decode_all(answers)]
    return np.array([[chances.get(name, 0.0) for chances in found] for name in names]).T


def _starts(times: Sequence[float], period: PeriodLength) -> Ints:
    # NumPy's weeks start on a Thursday, as 1970 did.
    shift = 3 * int(DAY) if period == "week" else 0
    moments = (np.array(times) + shift).astype(np.int64).astype("M8[s]")
    starts: Ints = moments.astype(_UNITS[period]).astype("M8[s]").astype(np.int64) - shift
    return starts


def _at_stake(live: Model, records: list[dict[str, Any]]) -> Floats:
    if not isinstance(live.rule, AmountRule):
        return np.zeros(len(records))
    amounts = (record.get(live.schema.amount_column or "") for record in records)
    return live.rule.at_stake(np.array([a if type(a) is float else np.nan for a in amounts]))


class _Challenger:
    """Its history comes from all the decisions, in time order, whether they count or not."""

    def __init__(self, db: Database, loaded: LoadedModel, where: list[Condition]) -> None:
        self._model, self._history, numbers, events = loaded.model, None, list[int](), []
        if (recall := loaded.recall) is None:
            return
        for some, *columns in scan(db, [Decision.number, *EVENT_COLUMNS], *where):
            numbers += some
            recall.check_size(len(numbers))
            events.append(logged_events(self._model, recall, list(zip(*columns, strict=True))))
        self._order = np.argsort(numbers)
        self._numbers = np.array(numbers)[self._order]
        self._history = recall.values(join_events(events), Arrival.TRIAL) if events else None

    def __call__(
        self, records: list[dict[str, Any]], numbers: Sequence[int]
    ) -> tuple[Floats, Ints]:
        rows = self._model.logged_records.from_records(records, lenient=True)
        for error in rows.errors.values():
            # Other messages quote a value, which takes the log scope to read.
            is_plain = error.code == "missing_feature"
            why = error.message if is_plain else f"The cause is {error.code}."
            raise InputError(
                "not_comparable", f"That version cannot read the logged records. {why}"
            )
        if self._history is not None:
            rows.history = self._history[
                self._order.take(np.searchsorted(self._numbers, numbers), mode="clip")
            ]
        predictions = self._model.score(rows)
        return predictions.probabilities, predictions.decided
