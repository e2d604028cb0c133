"""What a model remembers of each feature, and how it reads one cell of it, from CSV or JSON."""

import math
import sys
from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import ClassVar, Literal

from rarecast_models.cells.categories import TRUTH_WORDS, Vocabulary
from rarecast_models.cells.dates import ORDERS, Shape, read_moment, shape_of
from rarecast_models.cells.hashes import hash_text
from rarecast_models.cells.numbers import is_currency, read_numeral
from rarecast_models.cells.text import (
    NO_CATEGORY,
    NO_NUMBER,
    DateOrder,
    key_of,
    listed,
    shown,
    spell,
)
from rarecast_models.encoding.conventions import Conventions, ambiguous_date, ambiguous_number
from rarecast_models.errors import InputError, Notice

FeatureType = Literal["number", "category", "text", "datetime"]
Reading = tuple[float, Notice | None]

FINITE = (-sys.float_info.max, sys.float_info.max)
OTHER = "(rarer values)"
_MISSING: Reading = (math.nan, None)


@dataclass(frozen=True)
class NumberColumn:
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
    # Values between the two numbers are no cause for a warning, nor is 0 if the flag is set.
    usual: tuple[float, float, bool] | None = None

    @property
    def usual_range(self) -> tuple[float, float, bool]:
        """A model of format 1 knows only the training range, and widens it by its own width."""
        margin = self.high - self.low or abs(self.high) or 1.0
        low, high, zero = self.usual or (self.low - margin, self.high + margin, False)
        return max(low, FINITE[0]), min(high, FINITE[1]), zero

    def describe(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g} {self.unit}".strip()

    def example(self) -> float:
        whole = self.median.is_integer() and abs(self.median) < 1e15
        return int(self.median) if whole else self.median

    def read(self, text: str, missing: Set[str], conventions: Conventions) -> Reading:
        numeral = read_numeral(text)
        if (
            numeral is None
            or not self._takes(numeral.unit)
            or (missing and key_of(text) in missing)
        ):
            return self._read_word(text, missing)
        value = numeral.value
        if numeral.unsure:
            decimal = self.decimal_for(numeral.unsure, conventions)
            if not decimal:
                raise ambiguous_number(text)
            value = numeral.under(decimal)
        if numeral.limit:
            message = f"{shown(self.name)} is {shown(text)}, which was read as {spell(value)}."
            return value, Notice("limit_values", message)
        return value, None

    def decimal_for(self, unsure: str, conventions: Conventions) -> str:
        return conventions.decimal(self.name, unsure, self.decimal, self.grouped)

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
class CategoryColumn:
    """Each of `names` has its own code. All of `rare` share the next one."""

    type: ClassVar[FeatureType] = "category"

    name: str
    names: tuple[str, ...]
    rare: tuple[str, ...] = ()

    @property
    def code_names(self) -> tuple[str, ...]:
        return (*self.names, OTHER) if self.rare else self.names

    @cached_property
    def codes(self) -> dict[object, float]:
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

    def find(self, text: str) -> int | None:
        return self._vocabulary.find(text)

    def describe(self) -> str:
        return listed(self.names + self.rare, 5)

    def example(self) -> str:
        return self.names[0]

    def read(self, text: str, missing: Set[str], conventions: Conventions) -> Reading:
        key = key_of(text)
        if key in NO_CATEGORY or key in missing:
            return _MISSING
        position = self.find(text)
        if position is not None:
            return float(min(position, len(self.names))), None
        return math.nan, Notice(
            "unseen_category",
            f"{shown(self.name)} is {shown(text)}, which the training data did not hold. It was "
            "scored as a missing value.",
        )


@dataclass(frozen=True)
class DateColumn:
    """Values are seconds since 1970. A column of clock times has no date."""

    type: ClassVar[FeatureType] = "datetime"

    name: str
    low: float
    high: float
    median: float
    has_date: bool = True
    order: DateOrder | None = None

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

    def read(self, text: str, missing: Set[str], conventions: Conventions) -> Reading:
        if missing and key_of(text) in missing:
            return _MISSING
        shape = shape_of(text)
        if shape is not None and (shape.has_date or not self.has_date):
            value = self._seconds(text, shape, conventions)
            if not math.isnan(value):
                return value, None
        if key_of(text) in NO_NUMBER:
            return _MISSING
        raise InputError(
            "not_a_date",
            f"{shown(text)} is not a real date or time, or is not in the order that date_order "
            f"gives. Write it like {self.example()}, or leave it empty if it is unknown.",
        )

    def _seconds(self, text: str, shape: Shape, conventions: Conventions) -> float:
        readings, given = read_moment(text, shape), conventions.options.date_order
        if not shape.needs_order:
            return readings[0]
        real = {o: value for o, value in zip(ORDERS, readings, strict=True) if value == value}
        if not (shape.year_may_lead or "ymd" in (given, self.order)):
            real.pop("ymd", None)
        values = {real[o] for o in conventions.date_orders(self.name, self.order) & real.keys()}
        # Like 12,5 among numbers, a date that can be read in only one way is read so.
        values = values if values or given else set(real.values())
        if len(values) > 1:
            raise ambiguous_date(text)
        return values.pop() if values else math.nan


@dataclass(frozen=True)
class TextColumn:
    """Its value is a hash of the whole text. Features are made from the text as it was sent."""

    type: ClassVar[FeatureType] = "text"

    name: str

    def describe(self) -> str:
        return "free text"

    def example(self) -> str:
        return "example"

    def read(self, text: str, missing: Set[str], conventions: Conventions | None = None) -> Reading:
        key = key_of(text)
        return _MISSING if key in NO_CATEGORY or key in missing else (hash_text(key) >> 11, None)


Column = NumberColumn | CategoryColumn | TextColumn | DateColumn
