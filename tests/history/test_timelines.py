"""History features against plain Python, and what may and may not change them."""

import statistics as reference

import numpy as np
import pytest

from rarecast_models.features.history import statistics as s
from rarecast_models.features.history import timelines as lines
from rarecast_models.features.history.events import Events
from rarecast_models.features.history.history import Clock, History, HistoryFeature
from rarecast_models.features.history.replay import NO_RETRIES, Adding, Arrival, replay

DELAY, GRACE, SHORT, LONG = 10.0, 2.0, 8.0, 60.0
AMOUNT, PLACE = ("amount", False), ("place", True)
KINDS = {
    None: [s.EVENTS, s.SINCE_LAST, *range(s.LABELLED, s.SINCE_CLEAN + 1)],
    AMOUNT: [*range(s.LAST, s.TREND + 1), *range(s.TOTAL, s.RANK + 1)],
    PLACE: range(s.SEEN, s.DISTINCT + 1),
}
FEATURES = tuple(
    HistoryFeature(entity, statistic, window, value)
    for entity in ("card", "shop")
    for value, statistics in KINDS.items()
    for statistic in statistics
    for window in (SHORT, LONG)
)
HISTORY = History(Clock("time", False, False, DELAY, LONG), ("card", "shop"), FEATURES, "frauds")
CALCULATOR = HISTORY.calculator(HISTORY.tracking)
SEEDS = range(4)


def made(seed, rows=200, entities=6, span=150):
    """Events in time order, with ties, gaps and some that have no card."""
    rng = np.random.default_rng(seed)
    keys = rng.integers(1, entities + 1, (rows, 2)) * np.array([1, 1000])
    keys[rng.random(rows) < 0.05, 0] = 0
    values = np.column_stack([rng.integers(1, 400, rows) / 4, rng.integers(0, 4, rows)])
    values[rng.random((rows, 2)) < 0.2] = np.nan
    times, marks = np.sort(rng.integers(0, span, rows)) * 1.0, np.arange(1.0, rows + 1)
    return Events(keys, times, marks, values.astype(np.float32), rng.random(rows) < 0.3)


def take(events, rows):
    return Events(*(column[rows] for column in events))


class Memory:
    def __init__(self):
        self.by_key, self.none = {}, lines.no_timelines(0, 2).words

    def fetch(self, keys):
        parts = [self.by_key.get(key, self.none) for key in keys]
        return lines.Timelines(np.cumsum([0, *map(len, parts)]), np.concatenate(parts))

    def add(self, events, arrival=Arrival.NEW, retried=NO_RETRIES):
        found = CALCULATOR.values(events, self.fetch, arrival)
        for keys, advance in replay(events, Adding(arrival.value, DELAY + LONG, 0, retried)):
            starts, words = advance(self.fetch(keys))
            self.by_key |= dict(zip(keys, np.split(words, starts[1:-1]), strict=True))
        return found

    def label(self, events):
        for key, words in self.by_key.items():
            own = take(events, (events.keys == key).any(axis=1))
            owner, starts = np.zeros(len(own.times), np.int64), np.array([0, len(words)])
            lines.relabel(starts, words, owner, own.times, own.marks, owner > 0, own.rare)

    def counted(self, key):
        return lines.column(self.fetch([key]), lines.COUNT).sum()


def unlabelled(events):
    return events._replace(rare=np.zeros_like(events.rare))


def by_hand(events, row, feature):
    entity, now = HISTORY.entities.index(feature.entity), events.times[row]
    mine = [n for n in range(row) if events.keys[n, entity] == events.keys[row, entity]]
    ages = {n: now - events.times[n] for n in reversed(mine)}
    if feature.value is None:
        found = of_events(ages, events.rare, feature.window)
    else:
        column = events.values[:, HISTORY.tracking.values.index(feature.value)].astype(float)
        known = {n: column[n] for n in ages if not np.isnan(column[n])}
        pairs = [(ages[n], value) for n, value in known.items() if ages[n] < feature.window]
        longest = [value for n, value in known.items() if ages[n] < LONG]
        found = of_values(pairs, column[row], longest)
    try:
        return found[feature.statistic]() if events.keys[row, entity] else np.nan
    except ValueError, IndexError, ZeroDivisionError:
        return np.nan


def of_events(ages, rare, window):
    old = [(a, rare[n]) for n, a in ages.items() if DELAY <= a < DELAY + window]
    old = [(age, is_case) for age, is_case in old if is_case or age >= DELAY + GRACE]
    cases = [age for age, is_case in old if is_case]
    run = [age for age, _ in old[: [*(is_case for _, is_case in old), False].index(False)]]
    return {
        s.EVENTS: lambda: sum(age < window for age in ages.values()),
        s.SINCE_LAST: lambda: min([window, *ages.values()]),
        s.LABELLED: lambda: len(old),
        s.CASES: lambda: len(cases),
        s.CASE_SHARE: lambda: len(cases) / len(old),
        s.RUN: lambda: len(run),
        s.RUN_AGE: lambda: max(run),
        s.NEWEST_CASE: lambda: min(cases),
        s.OLDEST_CASE: lambda: max(cases),
        s.SINCE_CLEAN: lambda: min(age for age, is_case in old if not is_case),
    }


def of_values(pairs, own, longest):
    own, has_own = float(own), not np.isnan(own)
    values, with_own = [float(v) for _, v in pairs], [(0.0, own)] * has_own + pairs
    every, mean = [value for _, value in with_own], lambda: reference.fmean(values)
    same, if_own = [age for age, value in pairs if value == own], 1 if has_own else np.nan
    return {
        s.SEEN: lambda: len(same) * if_own,
        s.SEEN_SHARE: lambda: len(same) / len(values) * if_own,
        s.SINCE_SEEN: lambda: min(same),
        s.DISTINCT: lambda: len(set(every)),
        s.LAST: lambda: every[0],
        s.LAST_AGE: lambda: with_own[0][0],
        s.MEASURED: lambda: len(every),
        s.LOWEST: lambda: min(every),
        s.HIGHEST: lambda: max(every),
        s.TREND: lambda: -reference.linear_regression([a for a, _ in with_own], every).slope,
        s.TOTAL: lambda: sum(values),
        s.MEAN: mean,
        s.SPREAD: lambda: reference.pstdev(values),
        s.PEAK: lambda: max(values) / reference.median_low(longest),
        s.CHANGE: lambda: every[0] - every[1],
        s.FROM_MEAN: lambda: every[0] - mean(),
        s.TO_MEAN: lambda: own / mean(),
        s.TO_MEDIAN: lambda: own / reference.median_low(values),
        s.TO_HIGHEST: lambda: own / max(values),
        s.Z: lambda: (own - mean()) / reference.pstdev(values),
        s.RANK: lambda: reference.fmean((v < own) + (v == own) / 2 for v in values) * if_own,
    }


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_every_statistic_equals_plain_python(seed):
    events = made(seed)
    expected = [[by_hand(events, row, f) for f in FEATURES] for row in range(len(events.times))]
    np.testing.assert_allclose(CALCULATOR.values(events), expected, rtol=1e-5, atol=1e-5)
    assert len(set(HISTORY.only(range(1, len(FEATURES), 2)).names)) == len(FEATURES) / 2


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("entities", [2, 40], ids=["busy", "quiet"])
def test_any_split_into_requests_with_late_labels_equals_training(seed, entities):
    events, memory, rng = made(seed, 1500, entities), Memory(), np.random.default_rng(seed)
    cuts = np.union1d(rng.integers(1, 1500, 300), np.flatnonzero(np.diff(events.times)) + 1)
    found, told = [], 0
    for rows in np.split(np.arange(1500), cuts):
        due = int(np.searchsorted(events.times, events.times[rows[0]] - DELAY, "right"))
        late = take(events, slice(told, due))
        memory.label(take(late, late.rare))
        found.append(memory.add(unlabelled(take(events, rows))))
        told = due
    np.testing.assert_array_equal(np.vstack(found), CALCULATOR.values(events))
    assert max(map(len, memory.by_key.values())) <= lines.MOST_ENTRIES


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("entities", [1, 6], ids=["busy", "quiet"])
def test_later_rows_and_young_labels_change_nothing(seed, entities):
    events, other, row = made(seed, 600, entities), made(seed + 100, 600, entities), 400
    changed = Events(*(column.copy() for column in events))
    changed.keys[row + 1 :], changed.values[row + 1 :] = (
        other.keys[row + 1 :],
        other.values[row + 1 :],
    )
    changed.rare[events.times > events.times[row] - DELAY] ^= True
    before, after = CALCULATOR.values(events), CALCULATOR.values(changed)
    np.testing.assert_array_equal(before[: row + 1], after[: row + 1])
    changed.rare[:] = ~events.rare
    assert not np.array_equal(before[row], CALCULATOR.values(changed)[row], equal_nan=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_order_within_a_request_does_not_matter(seed):
    events = made(seed)._replace(times=np.arange(200) / 2)
    order = np.random.default_rng(seed).permutation(200)
    shuffled = CALCULATOR.values(take(events, order))
    np.testing.assert_array_equal(shuffled, CALCULATOR.values(events)[order])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_retry_counts_once_and_a_late_record_is_scored_as_of_its_time(seed):
    events, memory = made(seed)._replace(times=np.arange(200) / 2), Memory()
    expected, late = CALCULATOR.values(events), 120
    memory.add(take(events, np.arange(200) != late))
    for _ in range(2):
        np.testing.assert_array_equal(memory.add(take(events, [late]))[0], expected[late])
    np.testing.assert_array_equal(memory.add(events), expected)


@pytest.mark.parametrize("wild", [1e12, -1e12])
def test_wild_times_neither_wipe_nor_poison(wild):
    events, memory = made(0, 3000, 10, span=3000), Memory()
    memory.add(take(events, slice(2900)))
    strays = take(events, slice(2880, 2900))
    memory.add(strays._replace(times=strays.times + wild, marks=strays.marks + 1e6))
    found = memory.add(take(events, slice(2900, None)))
    np.testing.assert_array_equal(found, CALCULATOR.values(events)[2900:])


def test_a_busy_entity_keeps_its_counts_and_labels_in_bounded_room():
    events, memory = made(0, 60_000, 1, span=100_000), Memory()
    events = events._replace(times=events.times / 1000)
    found, ages = memory.add(events)[-1], events.times[-1] - events.times[:-1]
    old = (ages >= DELAY + GRACE) & (ages < DELAY + LONG)
    wanted = {s.EVENTS: np.sum(ages < LONG), s.LABELLED: old.sum() + 0.3 * 600 * GRACE}
    for statistic, count in wanted.items():
        place = FEATURES.index(HistoryFeature("shop", statistic, LONG))
        assert found[place] == pytest.approx(count, rel=0.1)
    assert len(memory.by_key[1000]) == lines.MOST_ENTRIES


@pytest.mark.parametrize("entities", [1, 6], ids=["busy", "quiet"])
@pytest.mark.parametrize("with_ids", [True, False])
def test_a_table_that_is_remembered_already_adds_nothing(entities, with_ids):
    events, memory = made(0, 400, entities), Memory()
    memory.add(events)
    before, again = (
        memory.counted(1000),
        events if with_ids else events._replace(marks=events.marks * 0),
    )
    trial = CALCULATOR.values(again, memory.fetch, Arrival.TRIAL)
    np.testing.assert_array_equal(trial, CALCULATOR.values(events))
    memory.add(again, Arrival.TABLE)
    assert memory.counted(1000) == before
