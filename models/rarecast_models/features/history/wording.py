"""History features in plain words."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from rarecast_models.cells.dates import DAY
from rarecast_models.features.history import statistics as s

_ID_ENDING = re.compile(r"(?i:[ _.-]+(id|no|num|number|key|hash))$|(?<=[a-z])I[dD]$")
_UNITS = ((DAY, "day"), (3600.0, "hour"), (60.0, "minute"), (1.0, "second"))

# A name, and a sentence if "NAME is VALUE" would read badly. `v` is the value's column, or the
# class that is counted. `e` is the entity, `w` the window, `l` the longest, and `t` a time's unit.
_WORDS = {
    s.EVENTS: ("this {e}'s {w} count of events", None),
    s.SINCE_LAST: ("{t} since this {e}'s last event", None),
    s.LABELLED: ("this {e}'s {w} count of events old enough for a label", None),
    s.CASES: ("this {e}'s {w} count of {v}", None),
    s.CASE_SHARE: ("this {e}'s {w} share of {v}", None),
    s.RUN: ("this {e}'s latest run of {v}", None),
    s.RUN_AGE: ("{t} since this {e}'s latest run of {v} began", None),
    s.NEWEST_CASE: ("{t} since the newest of this {e}'s {v}", None),
    s.OLDEST_CASE: ("{t} since the oldest of this {e}'s {w} {v}", None),
    s.SINCE_CLEAN: ("{t} since this {e}'s last known event outside {v}", None),
    s.SEEN: ("this {e}'s {w} count of events with the same {v}", None),
    s.SEEN_SHARE: ("this {e}'s {w} share of events with the same {v}", None),
    s.SINCE_SEEN: ("{t} since this {e} last had the same {v}", None),
    s.DISTINCT: ("this {e}'s {w} count of different values of {v}", None),
    s.LAST: ("this {e}'s last known {v}", None),
    s.LAST_AGE: ("{t} since this {e}'s {v} was last measured", None),
    s.MEASURED: ("this {e}'s {w} count of measurements of {v}", None),
    s.LOWEST: ("this {e}'s {w} lowest {v}", None),
    s.HIGHEST: ("this {e}'s {w} highest {v}", None),
    s.TREND: ("this {e}'s {w} trend in {v}, per {per}", None),
    s.TOTAL: ("this {e}'s {w} total {v}", None),
    s.MEAN: ("this {e}'s {w} mean {v}", None),
    s.SPREAD: ("this {e}'s {w} standard deviation of {v}", None),
    s.PEAK: (
        "this {e}'s {w} highest {v} against its {l} median",
        "this {e}'s {w} highest {v} is {x} times its {l} median",
    ),
    s.CHANGE: ("the latest change in this {e}'s {v}", None),
    s.FROM_MEAN: ("{v} less this {e}'s {w} mean", None),
    s.TO_MEAN: ("{v} against this {e}'s {w} mean", "{v} is {x} times this {e}'s {w} mean"),
    s.TO_MEDIAN: ("{v} against this {e}'s {w} median", "{v} is {x} times this {e}'s {w} median"),
    s.TO_HIGHEST: ("{v} against this {e}'s {w} highest", "{v} is {x} times this {e}'s {w} highest"),
    s.Z: (
        "{v} in standard deviations from this {e}'s {w} mean",
        "{v} is {x} standard deviations from this {e}'s {w} mean",
    ),
    s.RANK: ("the {w} share of this {e}'s events with a lower {v}", None),
}
STATISTICS = _WORDS.keys()
_NEW_VALUE = "{v} is new to this {e} in its {w} history"


class Phrase(NamedTuple):
    name: str
    statistic: int
    words: dict[str, str]

    def sentence(self, value: float) -> str:
        if math.isnan(value):
            return f"there is no history for {self.name}"
        if self.statistic in (s.SEEN, s.SEEN_SHARE) and value == 0:
            return _NEW_VALUE.format(**self.words)
        shown = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{2 + (abs(value) > 10)}g}"
        template = _WORDS[self.statistic][1]
        return template.format(x=shown, **self.words) if template else f"{self.name} is {shown}"


def nouns(entities: Sequence[str]) -> dict[str, str]:
    """CUSTOMER_ID is a customer, unless two columns would then have one name."""
    found = {name: _ID_ENDING.sub("", name).replace("_", " ").lower() or name for name in entities}
    return found if len(set(found.values())) == len(found) else {name: name for name in entities}


def phrase(
    statistic: int, entity: str, subject: str, windows: tuple[float, float], clock: str | None
) -> Phrase:
    """`clock` is the time column's name if it holds numbers, whose unit is unknown."""
    window, longest = (span(length, clock) for length in windows)
    words = {"e": entity, "v": subject, "w": window, "l": longest}
    words |= {"t": f"{clock} units" if clock else "days", "per": clock or "day"}
    return Phrase(_WORDS[statistic][0].format(**words), statistic, words)


def span(length: float, clock: str | None) -> str:
    size, unit = (1.0, clock) if clock else next(u for u in _UNITS if length % u[0] == 0)
    return f"{length / size:.12g}-{unit}"
