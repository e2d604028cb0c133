"""The history features that a table could have, with windows from its own spacing of events."""

from collections.abc import Iterator

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.dates import DAY
from rarecast_models.cells.text import shown
from rarecast_models.encoding.columns import NumberColumn, TextColumn
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.features.history import statistics as s
from rarecast_models.features.history.events import Tracked
from rarecast_models.features.history.history import Clock, History, HistoryFeature
from rarecast_models.features.history.timelines import MOST_ENTRIES
from rarecast_models.profiling.table import Table

MOST_WINDOWS = 5
_CALENDAR = np.array([10, 60, 600, 3600, 6 * 3600, *(DAY * np.array([1, 3, 7, 14, 30, 90, 365]))])
_ROUND_NUMBERS = np.array([float(f"{m}e{power}") for power in range(-6, 19) for m in (1, 3)])
_ROWS_TO_STUDY = 200_000
# A window is of use if at least this share of events has an earlier one within it.
_LEAST_FILLED = 0.003


def candidates(table: Table, label_delay: float) -> History:
    schema, labels = table.schema, table.labels
    assert labels is not None
    assert schema.time_column is not None
    time, entities = table.columns[schema.time_column], schema.history_columns
    is_date, is_relative = isinstance(time.spec, DateColumn), table.structure.time_is_relative
    codes = {entity: table.structure.entities[entity].codes for entity in entities}
    pairs = {entity: _neighbours(codes[entity], time.values) for entity in entities}
    gaps = [time.values[later] - time.values[earlier] for earlier, later in pairs.values()]
    windows = _windows(time.values, gaps, _CALENDAR if is_date else _ROUND_NUMBERS, is_relative)
    features = []
    for entity, own_gaps in zip(entities, gaps, strict=True):
        own = [w for w in windows[:-1] if _is_filled(own_gaps, w)] + windows[-1:]
        values = list(_varying(table, entity, *pairs[entity]))
        features += _features(table, entity, own, values, label_delay > 0)
    rare = np.delete(labels.names, labels.counts.argmax()).tolist()
    case = f"{shown(rare[0])} labels" if len(rare) == 1 else "rare labels"
    clock = Clock(schema.time_column, is_date, is_relative, label_delay, windows[-1])
    return History(clock, entities, tuple(features), case)


def _neighbours(codes: Ints, times: Floats) -> tuple[Ints, Ints]:
    """Return pairs of rows that follow one another for an entity, from some of the entities."""
    one_in = len(codes) // _ROWS_TO_STUDY + 1 if codes.max() > 1000 else 1
    rows = np.flatnonzero((codes >= 0) & (codes % one_in == 0) & ~np.isnan(times))
    rows = rows[np.lexsort((times[rows], codes[rows]))]
    same = codes[rows[1:]] == codes[rows[:-1]]
    return rows[:-1][same], rows[1:][same]


def _is_filled(gaps: Floats, window: float) -> bool:
    return bool(len(gaps) and np.mean(gaps < window) >= _LEAST_FILLED)


def _windows(times: Floats, gaps: list[Floats], ladder: Floats, is_relative: bool) -> list[float]:
    """The longest must be full for much of the table, or scoring would meet values that are new."""
    low, high = np.nanquantile(times, [0.005, 0.995])
    steps = [own[own > 0] for own in gaps if (own > 0).any()] or [np.array([high - low])]
    usual = max(float(np.mean(np.minimum(own, np.quantile(own, 0.99)))) for own in steps)
    most = min((high - low) * (1.0 if is_relative else 0.6), 1.25 * MOST_ENTRIES * usual)
    fitting = ladder[: max(int(np.searchsorted(ladder, most, "right")), 1)]
    # Below the finest step of the clock, all windows hold the same events.
    finest = min(float(np.quantile(own, _LEAST_FILLED)) for own in steps)
    ties = any(_is_filled(own, finest / 2) for own in gaps)
    first = min(int(np.searchsorted(fitting, finest, "right")) - ties, len(fitting) - 1)
    useful = fitting[max(first, 0) :]
    wanted = np.geomspace(useful[0], useful[-1], MOST_WINDOWS)
    nearest = np.abs(np.log(useful[:, None] / wanted)).argmin(axis=0)
    return [float(window) for window in useful[np.unique(nearest)]]


def _varying(table: Table, entity: str, earlier: Ints, later: Ints) -> Iterator[Tracked]:
    """A column that stays the same for an entity, such as a birth year, has no history."""
    schema = table.schema
    for name in dict.fromkeys([*schema.feature_names, *schema.entity_columns]):
        column, levels = table.columns[name], table.levels(name)
        if name in (entity, schema.time_column) or isinstance(column.spec, DateColumn | TextColumn):
            continue
        values = column.values if levels is None else levels.codes
        first, second = values[earlier], values[later]
        changes = (first != second) & ((first == first) | (second == second))
        # An age creeps up and says nothing by that, while a new device is rare and says much.
        is_label = levels is not None or getattr(column.spec, "binary", False)
        if len(changes) and changes.mean() >= (
            0.001 if is_label or column.profile.missing else 0.05
        ):
            yield name, levels is not None


def _features(
    table: Table, entity: str, windows: list[float], values: list[Tracked], has_labels: bool
) -> list[HistoryFeature]:
    whole = windows[-1:]
    plans: list[tuple[Tracked | None, list[float], tuple[int, ...]]] = [
        (None, windows, (s.EVENTS,)),
        (None, whole, (s.SINCE_LAST,)),
    ]
    if has_labels:
        ages = (s.LABELLED, s.RUN, s.RUN_AGE, s.NEWEST_CASE, s.OLDEST_CASE, s.SINCE_CLEAN)
        plans += [(None, windows[-3:], (s.CASES, s.CASE_SHARE)), (None, whole, ages)]
    for value in values:
        plans += [(value, *plan) for plan in _of_value(table, value, windows)]
    return [
        HistoryFeature(entity, statistic, window, value)
        for value, lengths, statistics in plans
        for window in lengths
        for statistic in statistics
    ]


def _of_value(
    table: Table, value: Tracked, windows: list[float]
) -> list[tuple[list[float], tuple[int, ...]]]:
    (name, is_text), whole, recent = value, windows[-1:], windows[-3:-1]
    if is_text:
        return [(whole, (s.SEEN, s.SEEN_SHARE, s.SINCE_SEEN)), (recent, (s.DISTINCT,))]
    column = table.columns[name]
    assert isinstance(column.spec, NumberColumn)
    has_gaps = column.profile.missing > 0.02 * table.profile.rows
    if column.spec.binary and not has_gaps:
        return [(recent + whole, (s.MEAN,)), (whole, (s.CHANGE,))]
    if name == table.schema.amount_column or (not has_gaps and _is_like_money(column.values)):
        return [
            (windows, (s.TOTAL, s.MEAN)),
            (recent, (s.PEAK, s.TO_MEAN)),
            (whole, (s.TO_MEAN, s.TO_MEDIAN, s.TO_HIGHEST, s.Z, s.RANK, s.SPREAD)),
        ]
    return [
        (whole, (s.LAST, s.LAST_AGE, s.MEASURED) if has_gaps else (s.Z,)),
        (whole, (s.LOWEST, s.HIGHEST, s.FROM_MEAN, s.CHANGE)),
        (recent[-1:] or whole, (s.TREND, s.SPREAD)),
        (recent[:1] or whole, (s.MEAN,)),
    ]


def _is_like_money(values: Floats) -> bool:
    """Amounts are positive, bar refunds, and differ by factors rather than by steps."""
    low, usual, high = np.nanquantile(values[:: len(values) // _ROWS_TO_STUDY + 1], [0.1, 0.5, 0.9])
    return bool(low >= 0 and usual > 0 and high > 3 * low)
