"""What a model remembers of each feature, and how it reads one cell of it, from CSV or JSON."""

import math
import sys
from collections.abc import Set
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import ClassVar

from rarecast_models.cells.categories import TRUTH_WORDS, Vocabulary
from rarecast_models.cells.hashes import hash_text
from rarecast_models.cells.numbers import Numeral, is_currency, read_numeral
from rarecast_models.cells.text import NO_NUMBER, NO_TEXT, key_of, listed, shown, spell
from rarecast_models.encoding.conventions import Conventions, ambiguous_number
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.readings import MISSING, FeatureType, Reading, gap
from rarecast_models.errors import InputError, Notice

FINITE = (-sys.float_info.max, sys.float_info.max)
OTHER = "(rarer values)"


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
        if numeral is None or (missing and key_of(text) in missing):
            return self._read_word(text, missing, conventions)
        if not self._takes(numeral.unit):
            return self._as_fraction(text, numeral, conventions), None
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

    def _as_fraction(self, text: str, numeral: Numeral, conventions: Conventions) -> float:
        """A workbook shows 0.85 as 85%, and training may have had the number that it stores."""
        has_points = abs(self.median) > 1 and self.low <= numeral.value <= self.high
        if conventions.is_workbook and (self.unit, numeral.unit) == ("", "%") and not has_points:
            return float(Decimal(repr(numeral.value)).scaleb(-2))
        wanted = f"in {self.unit}" if self.unit else "without a unit"
        raise InputError(
            "not_a_number",
            f"{shown(text)} is not a number {wanted}. Convert it: the training values ran from "
            f"{self.describe()}.",
        )

    def _read_word(self, text: str, missing: Set[str], conventions: Conventions) -> Reading:
        key = key_of(text)
        if key in NO_NUMBER or key in missing:
            return gap(self.name, text)
        # Unless its column also has a T, an F may be a sex.
        is_truth = key in TRUTH_WORDS and (key != "f" or self.name in conventions.with_t)
        if self.binary and is_truth:
            return TRUTH_WORDS[key], None
        unit = f" in {self.unit}" if self.unit else ""
        wanted = "0 or 1, or true or false" if self.binary else f"a number such as {self.example()}"
        raise InputError(
            "not_a_number",
            f"{shown(text)} is not a number{unit}. Send {wanted}, or leave the value empty (null "
            "in JSON) if it is unknown.",
        )


@dataclass(frozen=True)
class CategoryColumn:
    """Each of `names` has its own code. All of `rare` share the next one.

    Where training had no gaps, but a word such as NA, `nothing` is that word's code. Every other
    way to say nothing then has it too.
    """

    type: ClassVar[FeatureType] = "category"

    name: str
    names: tuple[str, ...]
    rare: tuple[str, ...] = ()
    nothing: int | None = None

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
        return codes | dict.fromkeys((None, ""), self._no_value)

    @property
    def _no_value(self) -> float:
        return math.nan if self.nothing is None else float(self.nothing)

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
        position = None if key in missing else self.find(text)
        if position is not None:
            return float(min(position, len(self.names))), None
        if key in NO_TEXT or key in missing:
            return gap(self.name, text, self._no_value)
        return math.nan, Notice(
            "unseen_category",
            f"{shown(self.name)} is {shown(text)}, which the training data did not hold. It was "
            f"scored as a missing value. Training had {self.describe()}.",
        )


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
        return MISSING if key in NO_TEXT or key in missing else (hash_text(key) >> 11, None)


Column = NumberColumn | CategoryColumn | TextColumn | DateColumn
