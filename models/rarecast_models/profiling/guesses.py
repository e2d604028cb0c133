"""Deciding from all its cells whether a column holds numbers, dates or categories."""

import re
from collections import Counter
from collections.abc import Callable, Set
from dataclasses import dataclass
from itertools import compress

import numpy as np

from rarecast_models.arrays import Bools, Ints
from rarecast_models.cells.categories import TRUTH_WORDS
from rarecast_models.cells.dates import Moments, read_moments, shape_of
from rarecast_models.cells.numbers import Numeral, is_currency, read_numeral
from rarecast_models.cells.plain_numbers import TEXT
from rarecast_models.cells.text import NO_NUMBER, key_of, listed, shown
from rarecast_models.errors import InputError, Notice
from rarecast_models.profiling.names import named_as_code, named_as_id, named_as_quantity
from rarecast_models.profiling.raw_columns import RawColumn

# Below this share of a column, words among numbers or dates are mistakes and not categories.
STRAY_SHARE = 0.05
# A column with more distinct numbers than this is a measurement, not a set of grades.
_FEW_NUMBERS = 20
# What a division by zero leaves behind is never a category, however common.
_FAILED_SUM = re.compile(r"[+-]?(inf(inity)?|∞)", re.IGNORECASE)
_PADDED_DECIMAL = re.compile(r"0[0-9]+\.[0-9]+")


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeral for each of the column's texts, or None where the text means missing."""

    numerals: list[Numeral | None]
    unit: str


@dataclass(frozen=True, eq=False)
class Dates:
    moments: Moments
    blank: Bools


@dataclass(frozen=True, eq=False)
class Categories:
    """`warning` is given if the column looks as if it might have been meant as something else."""

    warning: Notice | None = None


Guess = Numbers | Dates | Categories


@dataclass(frozen=True, eq=False)
class Guesser:
    """`where` names the place of a row of the column."""

    column: RawColumn
    missing: Set[str]
    where: Callable[[int], str]

    def guess(self) -> Guess:
        if not len(self.column.texts):
            return Numbers([], "")
        return self._codes() or self._decimal_codes() or self._dates() or self.numbers()

    def numbers(self, forced: bool = False) -> Guess:
        column = self.column
        if not forced and column.plain < len(column.texts) and not self._often(read_numeral):
            return Categories()
        texts = column.texts.to_list()
        numerals = [None if self._is_listed(text) else read_numeral(text) for text in texts]
        pairs = zip(texts, numerals, strict=True)
        blank = np.array([n is None and self._is_blank(text) for text, n in pairs], dtype=bool)
        filled = column.plain + int(column.counts[~blank].sum())
        unit = self._unit(numerals, filled)
        stray = np.array([n is None or n.unit not in ("", unit) for n in numerals], dtype=bool)
        stray &= ~blank
        words = int(column.counts[stray].sum())
        if not words:
            return Numbers(numerals, unit)
        if not forced and self._are_truths(list(compress(texts, stray))):
            return Categories()
        distinct = len(np.unique(column.values[column.kinds > TEXT])) + sum(map(bool, numerals))
        self._check_units(numerals, filled, distinct)
        graded = distinct <= _FEW_NUMBERS and unit != "" and not is_currency(unit)
        # V58.61 is as good a diagnosis as 250.01.
        is_code = named_as_code(column.name) and all(
            t[-1].isdigit() for t in compress(texts, stray)
        )
        few = words < STRAY_SHARE * filled and not (graded or is_code or named_as_id(column.name))
        failed_sums = distinct > 0 and all(map(_FAILED_SUM.fullmatch, compress(texts, stray)))
        if forced or few or failed_sums:
            raise self._strays("not_a_number", "a number", stray, filled)
        doubtful = 2 * words < filled and (distinct > 5 or distinct > (filled - words) / 2)
        return (
            self._mixed("numbers", stray) if doubtful and not (graded or is_code) else Categories()
        )

    def _are_truths(self, words: list[str]) -> bool:
        """Whether the column is 0 and 1 in some rows, and words such as True in the others."""
        keys, numbers = set(map(key_of, words[:20])), self.column.values[self.column.kinds > TEXT]
        is_sure = keys <= TRUTH_WORDS.keys() and ("f" not in keys or "t" in keys)
        return is_sure and bool(np.isin(numbers, (0, 1)).all())

    def _is_listed(self, text: str) -> bool:
        return bool(self.missing) and key_of(text) in self.missing

    def _is_blank(self, text: str) -> bool:
        return key_of(text) in NO_NUMBER or self._is_listed(text)

    def _often(self, read: Callable[[str], object]) -> bool:
        """Try a spread of the texts, to spare reading a million names as numbers."""
        texts = self.column.texts
        if len(texts) <= 100:
            return True
        sample = texts.take(np.linspace(0, len(texts) - 1, 100).astype(np.int64)).to_list()
        return sum(read(text) is not None for text in sample) >= 25

    def _codes(self) -> Categories | None:
        """Digits that are not a plain number have a leading zero or are too many for a float."""
        column, texts = self.column, self.column.texts
        others = np.logical_or.reduceat(texts.data - np.uint8(ord("0")) > 9, texts.offsets[:-1])
        codes = np.flatnonzero(~others)
        if not len(codes) or column.lost_spelling or np.nanmin(column.values, initial=0) < 0:
            return None
        count = int(column.counts[codes].sum())
        if 2 * (count + column.plain) < len(column.kinds) - column.empty - self._blanks():
            return None
        padded = texts.data[texts.offsets[codes]] == ord("0")
        long_padded = padded & (np.diff(texts.offsets)[codes] > 2)
        if count < STRAY_SHARE * (count + column.plain) and not long_padded.any():
            return None
        return self._as_codes(texts[codes[0]])

    def _decimal_codes(self) -> Categories | None:
        """038.11 is a diagnosis, unless the column is of measurements in a field of fixed width."""
        column, texts = self.column, self.column.texts
        zero_led = np.flatnonzero(texts.data[texts.offsets[:-1]] == ord("0"))[:1000]
        padded = list(filter(_PADDED_DECIMAL.fullmatch, texts.take(zero_led).to_list()))
        if not padded or named_as_quantity(column.name):
            return None
        plain = np.unique(column.values[column.kinds > TEXT])
        is_fixed = len(texts) + len(plain) > _FEW_NUMBERS and len(set(map(len, padded))) == 1
        # Codes are all padded, so a shorter number shows that the zeros mean nothing.
        is_measured = is_fixed or bool((plain < 10.0 ** (padded[0].index(".") - 1)).any())
        return self._as_codes(padded[0]) if named_as_code(column.name) or not is_measured else None

    def _as_codes(self, example: str) -> Categories:
        message = (
            f"Column {shown(self.column.name)} holds codes such as {shown(example)}, so it was "
            "kept as text. List it in the option numeric if these are quantities."
        )
        return Categories(Notice("codes_as_text", message))

    def _blanks(self) -> int:
        return int(self.column.counts[self.column.among(NO_NUMBER | self.missing)].sum())

    def _dates(self) -> Dates | Categories | None:
        column = self.column
        if column.plain > len(column.codes) or not self._often(shape_of):
            return None
        moments = read_moments(column.texts)
        real = np.isfinite(moments.seconds).any(axis=0)
        if not real.any():
            return None
        if column.counts[real & moments.has_date].sum() > column.counts[real].sum() / 2:
            real &= moments.has_date
        else:
            real &= ~moments.has_date
        blank = column.among(self.missing) if self.missing else np.zeros_like(real)
        unread = np.flatnonzero(~real)
        blank[unread] = [self._is_blank(text) for text in column.texts.take(unread).to_list()]
        stray = ~real & ~blank
        filled = column.plain + int(column.counts[~blank].sum())
        words = column.plain + int(column.counts[stray].sum())
        if not words:
            return Dates(moments, blank)
        if words < STRAY_SHARE * filled:
            raise self._strays("not_a_date", "a real date or time", stray, filled)
        return self._mixed("dates", stray) if 2 * words < filled else None

    def _units(self, numerals: list[Numeral | None]) -> Counter[str]:
        units: Counter[str] = Counter()
        for numeral, count in zip(numerals, self.column.counts.tolist(), strict=True):
            if numeral is not None and numeral.unit:
                units[numeral.unit] += count
        return units

    def _unit(self, numerals: list[Numeral | None], filled: int) -> str:
        """A currency sign may be on a few cells. Any other unit must be on most, or 5k is 5."""
        for unit, count in self._units(numerals).most_common(1):
            if is_currency(unit) or 2 * count > filled:
                return unit
        return ""

    def _check_units(self, numerals: list[Numeral | None], filled: int, distinct: int) -> None:
        units = self._units(numerals)
        measured = distinct > _FEW_NUMBERS or all(map(is_currency, units))
        if 2 <= len(units) <= 5 and measured and units.total() > (1 - STRAY_SHARE) * filled:
            rarest = units.most_common()[-1][0]
            text = next(t for t, n in enumerate(numerals) if n is not None and n.unit == rarest)
            raise InputError(
                "mixed_units",
                f"{self.where(self.column.first_row(text))}{shown(self.column.texts[text])} is "
                f"in another unit than other rows ({listed(list(units))}). Convert the column to "
                "one unit, or list it in the option categorical or ignore.",
            )

    def _strays(self, code: str, wanted: str, stray: Bools, filled: int) -> InputError:
        column = self.column
        texts = self._commonest(stray)
        count = int(column.counts[stray].sum()) + (column.plain if code == "not_a_date" else 0)
        if len(texts):
            first = int(np.argmax(stray))
            row, text = column.first_row(first), column.texts[first]
        else:
            row = int(np.argmax(column.kinds > TEXT))
            text = f"{column.values[row]:.15g}"
        return InputError(
            code,
            f"{self.where(row)}{shown(text)} is not {wanted}. {count:,} of {filled:,} values "
            f"are not ({listed(column.texts.take(texts).to_list() or [text], 5)}). Correct them, "
            "or list them in the option missing, or list the column in the option categorical or "
            "ignore.",
        )

    def _mixed(self, kind: str, stray: Bools) -> Categories:
        words = self.column.texts.take(self._commonest(stray)).to_list()
        message = (
            f"Column {shown(self.column.name)} holds mostly {kind}, but also "
            f"{listed(words, 5) or 'plain numbers'}, so it was read as a category. If those mean "
            "that the value is unknown, list them in the option missing."
        )
        return Categories(Notice("mixed_column", message))

    def _commonest(self, chosen: Bools) -> Ints:
        texts = np.flatnonzero(chosen)
        return texts[np.argsort(-self.column.counts[texts], kind="stable")[:1000]]
