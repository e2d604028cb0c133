"""What can be worked out from an entity's earlier events. The numbers are a stored format."""

import numpy as np

from rarecast_models.arrays import Floats, Ints, Singles
from rarecast_models.features.history.timelines import COUNT, RARE, TIME, VALUES, after
from rarecast_models.kernels.compiling import inline, kernel

# Of the events themselves.
EVENTS, SINCE_LAST = range(2)
# Of the labels that are old enough.
LABELLED, CASES, CASE_SHARE, RUN, RUN_AGE, NEWEST_CASE, OLDEST_CASE, SINCE_CLEAN = range(10, 18)
# Of a value that is compared as text.
SEEN, SEEN_SHARE, SINCE_SEEN, DISTINCT = range(20, 24)
# Of a number, with this row's value or else the last known one.
LAST, LAST_AGE, MEASURED, LOWEST, HIGHEST, TREND = range(30, 36)
# Of a number's earlier values, and this row's against them.
TOTAL, MEAN, SPREAD, PEAK, CHANGE, FROM_MEAN, TO_MEAN, TO_MEDIAN, TO_HIGHEST, Z, RANK = range(
    40, 51
)

_LARGEST = float(np.finfo(np.float32).max)
_AGE, _WEIGHT, _VALUE, _SORTED = range(4)


@kernel
def describe(
    doubles: Floats,
    singles: Singles,
    now: float,
    own: Singles,
    specs: Ints,
    windows: Floats,
    scales: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """Fill in `out` from the entries before one event.

    A row of `specs` has a statistic, its value column and its place from the end of `out`.
    `scales` has the label delay, its grace period, the longest window and the unit of ages.
    """
    _, _, longest, unit = scales
    size, gathered, gathered_window = 0, -2, 0.0
    for n in range(len(specs)):
        statistic, value, window = specs[n, 0], specs[n, 1], windows[n]
        if statistic < LABELLED:
            found = _of_events(statistic, doubles, singles, now, window, unit)
        elif statistic < SEEN:
            found = _of_labels(statistic, doubles, singles, now, scales, window)
        else:
            if value != gathered or window != gathered_window:
                size = _gather(doubles, singles, value, now, window, unit, scratch)
                gathered, gathered_window = value, window
            if statistic < LAST:
                found = _of_texts(statistic, scratch, size, own[value])
            elif statistic < TOTAL:
                found = _of_measurements(statistic, scratch, size, own[value])
            else:
                found = _of_numbers(statistic, scratch, size, own[value])
            if statistic == PEAK:
                size, gathered = _gather(doubles, singles, value, now, longest, unit, scratch), -2
                found /= _median(scratch, size)
        # Single precision, so that the decision log can hold the very values that were scored.
        out[specs[n, 2]] = np.float32(found) if abs(found) < _LARGEST else np.nan


@inline
def _of_events(
    statistic: int, doubles: Floats, singles: Singles, now: float, window: float, unit: float
) -> float:
    size = len(doubles)
    start = after(doubles, size, now - window)
    if statistic == SINCE_LAST:
        return float(now - doubles[size - 1, TIME] if start < size else window) / unit
    total = 0.0
    for at in range(start, size):
        total += singles[at, COUNT]
    return total


@inline
def _of_labels(
    statistic: int,
    doubles: Floats,
    singles: Singles,
    now: float,
    scales: Floats,
    window: float,
) -> float:
    """An event with no label counts as common, as a bank hears only of its frauds.

    Labels come in batches, so it does only after a grace period. A case counts at once.
    """
    delay, grace, _, unit = scales
    stop = after(doubles, len(doubles), now - delay)
    events = cases = run = 0.0
    run_age = newest = oldest = clean = np.nan
    for at in range(stop - 1, after(doubles, stop, now - delay - window) - 1, -1):
        age, rare = (now - doubles[at, TIME]) / unit, singles[at, RARE]
        count = singles[at, COUNT] if doubles[at, TIME] <= now - delay - grace else rare
        events, cases = events + count, cases + rare
        if rare:
            newest, oldest = age if np.isnan(newest) else newest, age
        if np.isnan(clean) and 2 * rare > count:
            run, run_age = run + rare, age
        elif np.isnan(clean) and count:
            clean = age
    found = (events, cases, cases / events, run, run_age, newest, oldest, clean)
    return float(found[statistic - LABELLED])


@inline
def _gather(
    doubles: Floats,
    singles: Singles,
    value: int,
    now: float,
    window: float,
    unit: float,
    scratch: Floats,
) -> int:
    """List the window's known values, the newest first."""
    size = 0
    for at in range(len(doubles) - 1, -1, -1):
        if doubles[at, TIME] <= now - window:
            break
        if not np.isnan(singles[at, VALUES + value]):
            scratch[_AGE, size] = (now - doubles[at, TIME]) / unit
            scratch[_WEIGHT, size] = singles[at, COUNT]
            scratch[_VALUE, size] = singles[at, VALUES + value]
            size += 1
    return size


@inline
def _of_texts(statistic: int, scratch: Floats, size: int, own: float) -> float:
    if statistic == DISTINCT:
        ordered = scratch[_SORTED, : size + 1]
        ordered[:size], ordered[size] = scratch[_VALUE, :size], own
        ordered.sort()
        distinct = 0.0
        for at in range(size + 1):
            distinct += not np.isnan(ordered[at]) and (at == 0 or ordered[at] != ordered[at - 1])
        return distinct
    seen, total, age = 0.0, 0.0, np.nan
    for at in range(size - 1, -1, -1):
        total += scratch[_WEIGHT, at]
        if scratch[_VALUE, at] == own:
            seen, age = seen + scratch[_WEIGHT, at], scratch[_AGE, at]
    return np.nan if np.isnan(own) else float((seen, seen / total, age)[statistic - SEEN])


@inline
def _of_measurements(statistic: int, scratch: Floats, size: int, own: float) -> float:
    has_own = not np.isnan(own)
    if not (has_own or size):
        return 0.0 if statistic == MEASURED else np.nan
    last = float(own) if has_own else scratch[_VALUE, 0]
    low, high, count = last, last, 1.0 * has_own
    ages = squares = changes = products = 0.0
    for at in range(size):
        age, weight, value = scratch[_AGE, at], scratch[_WEIGHT, at], scratch[_VALUE, at]
        low, high, count = min(low, value), max(high, value), count + weight
        ages, squares = ages + weight * age, squares + weight * age * age
        changes += weight * (value - last)
        products += weight * age * (value - last)
    spread = squares - ages * ages / count
    trend = (ages * changes / count - products) / spread if spread > 1e-9 * squares else np.nan
    last_age = 0.0 if has_own else scratch[_AGE, 0]
    return float((last, last_age, count, low, high, trend)[statistic - LAST])


@inline
def _of_numbers(statistic: int, scratch: Floats, size: int, own: float) -> float:
    if size == 0:
        return 0.0 if statistic == TOTAL else np.nan
    if statistic == TO_MEDIAN:
        return own / _median(scratch, size)
    newest = high = scratch[_VALUE, 0]
    count = total = squares = below = 0.0
    for at in range(size):
        weight, value = scratch[_WEIGHT, at], scratch[_VALUE, at]
        count, total, high = count + weight, total + weight * value, max(high, value)
        squares += weight * (value - newest) ** 2
        below += weight * ((value < own) + 0.5 * (value == own))
    mean = total / count
    spread = np.sqrt(max(squares / count - (mean - newest) ** 2, 0.0))
    if np.isnan(own):
        change, known = newest - (scratch[_VALUE, 1] if size > 1 else np.nan), newest
    else:
        change, known = own - newest, own
    rank = np.nan if np.isnan(own) else below / count
    against = (own / mean, np.nan, own / high, (own - mean) / spread, rank)
    if statistic >= TO_MEAN:
        return float(against[statistic - TO_MEAN])
    return float((total, mean, spread, high, change, known - mean)[statistic - TOTAL])


@kernel
def _median(scratch: Floats, size: int) -> float:
    """The lower middle value, by Hoare's selection. Each entry counts once, as a sample."""
    if size == 0:
        return np.nan
    values, middle, low, high = scratch[_SORTED], (size - 1) // 2, 0, size - 1
    for at in range(size):
        values[at] = scratch[_VALUE, at]
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high
    return float(values[middle])
