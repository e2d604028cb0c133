"""A model's history features: which they are, and their values for some events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.dates import DAY
from rarecast_models.features.history import wording
from rarecast_models.features.history.events import Events, Tracked, Tracking, folded
from rarecast_models.features.history.replay import (
    NO_RETRIES,
    Adding,
    Arrival,
    Wanted,
    replay,
)
from rarecast_models.features.history.timelines import Timelines, no_timelines

# Takes entities' keys, in rising order.
Fetch = Callable[[Ints], Timelines]


@dataclass(frozen=True)
class HistoryFeature:
    """A statistic of an entity's events in a window, or of one value of theirs."""

    entity: str
    statistic: int
    window: float
    value: Tracked | None = None


@dataclass(frozen=True)
class Clock:
    """Times are in the time column's own unit, which is seconds for a date.

    One that `is_relative` starts again for each entity, as the hours of a stay do.
    """

    column: str
    is_date: bool
    is_relative: bool
    label_delay: float
    longest_window: float

    @property
    def scales(self) -> Floats:
        """What `describe` needs. Labels are taken to come daily, if days can be told."""
        delay, unit = self.label_delay, DAY if self.is_date else 1.0
        grace = min(delay, DAY) if self.is_date else delay / 5
        return np.array([delay, grace, self.longest_window, unit], np.float64)


@dataclass(frozen=True, eq=False)
class History:
    """`case` names the labels that are counted. `typical` has each feature's median in training."""

    clock: Clock
    entities: tuple[str, ...]
    features: tuple[HistoryFeature, ...]
    case: str
    typical: Floats | None = None

    def only(self, chosen: Sequence[int] | Ints) -> History:
        return replace(self, features=tuple(self.features[n] for n in chosen))

    @cached_property
    def tracking(self) -> Tracking:
        clock, values = self.clock, dict.fromkeys(f.value for f in self.features if f.value)
        reach = clock.longest_window + clock.label_delay
        return Tracking(clock.column, self.entities, tuple(values), reach)

    @cached_property
    def phrases(self) -> list[wording.Phrase]:
        nouns, clock = wording.nouns(self.entities), self.clock
        return [
            wording.phrase(
                f.statistic,
                nouns[f.entity],
                f.value[0] if f.value else self.case,
                (f.window, clock.longest_window),
                None if clock.is_date else clock.column,
            )
            for f in self.features
        ]

    @cached_property
    def names(self) -> list[str]:
        return [phrase.name for phrase in self.phrases]

    def calculator(self, tracking: Tracking) -> Calculator:
        """`tracking` is that of the events, and covers this model's own."""
        values = list(map(folded, tracking.values))
        # In this order, features of the same values follow one another and share their gathering.
        ordered = sorted(
            (
                tracking.place_of(f.entity),
                values.index(folded(f.value)) if f.value else -1,
                f.window,
                f.statistic,
                place - len(self.features),
            )
            for place, f in enumerate(self.features)
        )
        entity, value, window, statistic, place = map(np.array, zip(*ordered, strict=True))
        return Calculator(
            tracking,
            np.searchsorted(entity, np.arange(len(tracking.entities) + 1)),
            np.column_stack([statistic, value, place]),
            window.astype(np.float64),
            self.clock.scales,
        )


class Calculator(NamedTuple):
    tracking: Tracking
    starts: Ints
    specs: Ints
    windows: Floats
    scales: Floats

    def values(
        self,
        events: Events,
        fetch: Fetch | None = None,
        arrival: Arrival = Arrival.NEW,
        chosen: Ints | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """Return the features of the `chosen` events, or of all. With no entity or time, NaN.

        `fetch` gives what is remembered. Without it, the events have only one another. A wider
        `out` gets the features in its last columns.
        """
        rows = np.arange(len(events.times) if chosen is None else len(chosen))
        out = np.empty((len(rows), len(self.specs))) if out is None else out
        out[:, -len(self.specs) :] = np.nan
        if chosen is not None:
            rows, places = np.full(len(events.times), -1), rows
            rows[chosen] = places
        fetch = fetch or (lambda keys: no_timelines(len(keys), len(self.tracking.values)))
        adding = Adding(arrival.value, self.tracking.reach, 0, NO_RETRIES)
        for keys, advance in replay(events, adding, Wanted(*self[1:], rows, out)):
            advance(fetch(keys))
        return out
