"""What a model remembers of each feature, and how it reads one cell of it, from CSV or JSON."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.errors import InputError, Notice
from rarecast_models.tabular.ambiguity import Evidence, ambiguous_date, ambiguous_number
from rarecast_models.tabular.dates import CALENDAR_PARTS, ORDERS, calendar, read_moment, shape_of
from rarecast_models.tabular.numerals import is_currency, read_numeral
from rarecast_models.tabular.options import DateOrder
from rarecast_models.tabular.text import NO_CATEGORY, NO_NUMBER, key_of, listed, shown, spell
from rarecast_models.tabular.vocabulary import TRUTH_WORDS, Vocabulary

FeatureType = Literal["number", "category", "datetime"]
Reading = tuple[float, Notice | None]

OTHER = "(rarer values)"
_MISSING: Reading = (math.nan, None)


@dataclass(frozen=True)
class NumberRule:
    """`decimal`, `grouped` and `unit` say how the training file wrote the column."""

    type: ClassVar[FeatureType] = "number"

    name: str
    low: float
    high: float
    median: float
    decimal: str = ""
    grouped: bool = False
    unit: str = ""
    binary: bool = False
    # Time runs on past the training range, which is no cause for a warning.
    is_time: bool = False

    @property
    def usual_range(self) -> tuple[float, float]:
        """The training range, widened by its own width on each side."""
        margin = math.inf if self.is_time else (self.high - self.low or abs(self.high) or 1.0)
        largest = float(np.finfo(np.float64).max)
        return max(self.low - margin, -largest), min(self.high + margin, largest)

    def describe(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g} {self.unit}".strip()

    def example(self) -> float:
        whole = self.median.is_integer() and abs(self.median) < 1e15
        return int(self.median) if whole else self.median

    def read(self, text: str, missing: Set[str], evidence: Evidence) -> Reading:
        numeral = read_numeral(text)
        if (
            numeral is None
            or not self._takes(numeral.unit)
            or (missing and key_of(text) in missing)
        ):
            return self._read_word(text, missing)
        value = numeral.value
        if numeral.unsure:
            decimal = evidence.decimal(self.name, numeral.unsure, self.decimal, self.grouped)
            if not decimal:
                raise ambiguous_number(text)
            value = numeral.under(decimal)
        if numeral.limit:
            message = f"{shown(self.name)} is {shown(text)}, which was read as {spell(value)}."
            return value, Notice("limit_values", message)
        return value, None

    def _takes(self, unit: str) -> bool:
        return unit in ("", self.unit) or (not self.unit and is_currency(unit))

    def _read_word(self, text: str, missing: Set[str]) -> Reading:
        key = key_of(text)
        if key in NO_NUMBER or key in missing:
            return _MISSING
        if self.binary and key in TRUTH_WORDS:
            return TRUTH_WORDS[key], None
        unit = f" in {self.unit}" if self.unit else ""
        raise InputError(
            "not_a_number",
            f"{shown(text)} is not a number{unit}. Send a finite number, or leave the value empty "
            "(null in JSON) if it is unknown.",
        )


@dataclass(frozen=True)
class CategoryRule:
    """Each of `names` has its own code. All of `rare` share the next one."""

    type: ClassVar[FeatureType] = "category"

    name: str
    names: tuple[str, ...]
    rare: tuple[str, ...] = ()

    @property
    def code_names(self) -> tuple[str, ...]:
        return (*self.names, OTHER) if self.rare else self.names

    @cached_property
    def quick(self) -> dict[object, float]:
        """The codes of values that are spelt as in training, which most are."""
        codes: dict[object, float] = dict.fromkeys(self.rare, float(len(self.names)))
        codes.update((name, float(code)) for code, name in enumerate(self.names))
        for truth in (False, True):
            # As keys, false and true are the same as 0 and 1, so both must read alike.
            found = self._vocabulary.find(spell(truth))
            if found is not None and found == self._vocabulary.find(str(int(truth))):
                codes[truth] = float(min(found, len(self.names)))
        for name in self.names:
            if name.isascii() and name.isdigit() and name[0] != "0" and 1 < int(name[:16]) < 1e15:
                codes[int(name)] = codes[name]
        return codes | {None: math.nan, "": math.nan}

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names + self.rare)

    def describe(self) -> str:
        return listed(self.names + self.rare, 5)

    def example(self) -> str:
        return self.names[0]

    def read(self, text: str, missing: Set[str], evidence: Evidence) -> Reading:
        key = key_of(text)
        if key in NO_CATEGORY or key in missing:
            return _MISSING
        position = self._vocabulary.find(text)
        if position is not None:
            return float(min(position, len(self.names))), None
        return math.nan, Notice(
            "unseen_category",
            f"{shown(self.name)} is {shown(text)}, which the training data did not hold. It was "
            "scored as a missing value.",
        )


@dataclass(frozen=True)
class DateRule:
    """`parts` index CALENDAR_PARTS. A column of clock times has no date."""

    type: ClassVar[FeatureType] = "datetime"

    name: str
    low: float
    high: float
    median: float
    parts: tuple[int, ...]
    has_date: bool = True
    order: DateOrder | None = None

    @property
    def part_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name} ({CALENDAR_PARTS[part]})" for part in self.parts)

    def expand(self, seconds: Floats) -> Floats:
        return calendar(seconds).take(self.parts, axis=1)

    def describe(self) -> str:
        return f"{self.spell(self.low)} to {self.spell(self.high)}"

    def example(self) -> str:
        return self.spell(self.median)

    def spell(self, seconds: float) -> str:
        # A zone offset can carry a moment just outside the years 1 to 9999.
        within = min(max(seconds, -62135596800), 253402300799)
        moment = datetime(1970, 1, 1) + timedelta(seconds=within)
        if not self.has_date:
            return moment.time().isoformat()
        return moment.isoformat().removesuffix("T00:00:00")

    def read(self, text: str, missing: Set[str], evidence: Evidence) -> Reading:
        if missing and key_of(text) in missing:
            return _MISSING
        shape = shape_of(text)
        if shape is not None and (shape.has_date or not self.has_date):
            seconds = read_moment(text, shape)
            value = self._choose(text, seconds, evidence) if shape.needs_order else seconds[0]
            if not math.isnan(value):
                return value, None
        if key_of(text) in NO_NUMBER:
            return _MISSING
        raise InputError(
            "not_a_date",
            f"{shown(text)} is not a real date or time, or has day and month in another order "
            f"than the rest. Write it like {self.example()}, or leave it empty if it is unknown.",
        )

    def _choose(self, text: str, seconds: Sequence[float], evidence: Evidence) -> float:
        orders = evidence.date_orders(self.name, self.order)
        real = {o: value for o, value in zip(ORDERS, seconds, strict=True) if not math.isnan(value)}
        values = {value for order, value in real.items() if order in orders}
        if not values and evidence.delimiter is None:
            # A JSON value stands alone, so one that can be read in only one way is read so.
            values = set(real.values())
        if len(values) > 1:
            raise ambiguous_date(text)
        return values.pop() if values else math.nan


Rule = NumberRule | CategoryRule | DateRule
