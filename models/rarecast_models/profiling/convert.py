"""Turning a raw column of a known type into values, its column of the schema, and its profile."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.numbers import Numeral, missing_numbers
from rarecast_models.cells.odd_dates import FIRST_SERIAL, LAST_SERIAL, are_recent_serials
from rarecast_models.cells.plain_numbers import UNSURE, marks_shown
from rarecast_models.cells.text import NOTHING_WORDS, key_of, shown
from rarecast_models.encoding.columns import CategoryColumn, Column, NumberColumn, TextColumn
from rarecast_models.encoding.conventions import (
    Conventions,
    ambiguous_number,
)
from rarecast_models.errors import Notice
from rarecast_models.profiling.guesses import Dates, Guess, Numbers
from rarecast_models.profiling.names import named_as_date
from rarecast_models.profiling.profile import ColumnProfile, ValueCount
from rarecast_models.profiling.raw_columns import RawColumn

EMPTY_COLUMN, CONSTANT = "is empty", "has one value throughout"
# Categories past the first bound share one code. Past the second they count as unseen.
MOST_CODES, MOST_NAMES = 10_000, 100_000
_MEDIAN_ROWS = 20_000


@dataclass(eq=False)
class TypedColumn:
    """`spec` is its entry in the schema. With one, it is a feature unless it is `unused`."""

    profile: ColumnProfile
    spec: Column | None = None
    values: Floats = field(default_factory=lambda: np.empty(0))
    warnings: list[Notice] = field(default_factory=list)
    levels: Levels | None = None
    texts: Levels | None = None

    @property
    def is_feature(self) -> bool:
        return self.spec is not None and self.profile.type != "unused"

    def set_aside(self, reason: str) -> None:
        self.profile.type, self.profile.reason = "unused", reason


def unused(name: str, missing: int, reason: str) -> TypedColumn:
    return TypedColumn(ColumnProfile(name=name, type="unused", missing=missing, reason=reason))


def note_conventions(conventions: Conventions, raw: RawColumn, guess: Guess) -> None:
    if isinstance(guess, Numbers):
        conventions.add_marks(raw.name, marks_shown(raw.seen))
        conventions.add_marks(raw.name, {numeral.shows for numeral in guess.numerals if numeral})
    elif isinstance(guess, Dates) and guess.moments.needs_order.any():
        conventions.add_orders(raw.name, guess.moments.possible_orders())


def number_column(
    raw: RawColumn, guess: Numbers, conventions: Conventions, where: Callable[[int], str]
) -> TypedColumn:
    decimals = _settle_marks(raw, guess, conventions, where)
    of_texts = [n.under(decimals.get(n.unsure, "")) if n else np.nan for n in guess.numerals]
    values = raw.filled_with(np.array(of_texts))
    if decimals.get(".") == ",":
        unsure = raw.kinds == UNSURE
        values[unsure] = np.round(values[unsure] * 1000)
    if len(codes := missing_numbers(conventions.options.missing)):
        values[np.isin(values, codes)] = np.nan
    missing, low, median, high = summary(values)
    if missing == len(values):
        return unused(raw.name, missing, EMPTY_COLUMN)
    marks = set(decimals.values()) or conventions.marks[raw.name]
    decimal = next(iter(marks)) if len(marks) == 1 else ""
    grouped = any(n.grouped for n in guess.numerals if n) or any(
        m != d for m, d in decimals.items()
    )
    binary = {low, high} <= {0, 1} and not ((values > 0) & (values < 1)).any()
    spec = NumberColumn(raw.name, low, high, median, decimal, grouped, guess.unit, binary)
    profile = ColumnProfile.model_validate(
        {"name": raw.name, "type": "number", "missing": missing, "decimal": decimal or None}
        | {"minimum": low, "median": median, "maximum": high}
    )
    column = TypedColumn(profile, spec, values, _number_warnings(raw, guess, spec, where))
    if low == high and not missing:
        column.set_aside(CONSTANT)
    return column


def _settle_marks(
    raw: RawColumn, guess: Numbers, conventions: Conventions, where: Callable[[int], str]
) -> dict[str, str]:
    """Return the decimal mark that goes with each doubtful mark in the column."""
    texts = {n.unsure: text for text, n in reversed([*enumerate(guess.numerals)]) if n and n.unsure}
    decimals = {mark: conventions.guess_decimal(raw.name, mark) for mark in texts}
    if raw.seen & UNSURE:
        decimals["."] = conventions.guess_decimal(raw.name, ".")
    for mark in (mark for mark, decimal in decimals.items() if not decimal):
        if mark in texts:
            row, text = raw.first_row(texts[mark]), raw.texts[texts[mark]]
        else:
            row = int(np.argmax(raw.kinds == UNSURE))
            text = f"{raw.values[row]:.3f}"
        raise ambiguous_number(text).after(where(row))
    return decimals


def _number_warnings(
    raw: RawColumn, guess: Numbers, spec: NumberColumn, where: Callable[[int], str]
) -> list[Notice]:
    warnings, name = [], shown(raw.name)
    if limits := [text for text, n in enumerate(guess.numerals) if _is_limit(n)]:
        message = (
            f"{where(raw.first_row(limits[0]))}{shown(raw.texts[limits[0]])} was read as the "
            f"number at the limit. The column has {raw.counts[limits].sum():,} such values."
        )
        warnings.append(Notice("limit_values", message))
    if guess.unit:
        message = f"Column {name} was read as numbers, without the unit {shown(guess.unit)}."
        warnings.append(Notice("unit_removed", message))
    # Such as a count of days from SAS or R, or 20240131 beside a code for a gap.
    serial = spec.low > FIRST_SERIAL and spec.high < LAST_SERIAL
    by_name = named_as_date(raw.name) and (serial or 19e6 < spec.median < 22e6)
    if by_name or are_recent_serials(spec.low, spec.high):
        message = (
            f"Column {name} was read as numbers, though they look like dates. Write them as "
            "2024-01-31 for the weekday and the month to become features."
        )
        warnings.append(Notice("dates_as_numbers", message))
    return warnings


def _is_limit(numeral: Numeral | None) -> bool:
    return numeral is not None and numeral.limit


def category_profile(name: str, levels: Levels) -> ColumnProfile:
    top = np.argsort(-levels.counts, kind="stable")[:10].tolist()
    return ColumnProfile(
        name=name,
        type="category",
        missing=len(levels.codes) - int(levels.counts.sum()),
        distinct=len(levels.names),
        top=[ValueCount(value=levels.names[c][:200], count=int(levels.counts[c])) for c in top],
    )


def category_column(name: str, levels: Levels, values: Floats) -> TypedColumn:
    """`values` is overwritten, to save memory."""
    profile = category_profile(name, levels)
    if not levels.names:
        return unused(name, profile.missing, EMPTY_COLUMN)
    values[:] = np.minimum(levels.codes, MOST_CODES)
    values[(levels.codes < 0) | (levels.codes >= MOST_NAMES)] = np.nan
    spec = CategoryColumn(name, levels.names[:MOST_CODES], levels.names[MOST_CODES:MOST_NAMES])
    column = TypedColumn(profile, spec, values, levels=levels)
    if spec.rare:
        message = (
            f"Column {shown(name)} has {len(levels.names):,} categories. The {MOST_CODES:,} "
            "commonest are told apart, and the rest are treated as one."
        )
        column.warnings.append(Notice("many_categories", message))
    if len(levels.names) == 1 and not profile.missing:
        column.set_aside(CONSTANT)
    return column


def note_nothing(column: TypedColumn) -> None:
    """If a word such as NA is the column's only way to say nothing, let it stand for them all."""
    if isinstance(spec := column.spec, CategoryColumn) and not column.profile.missing:
        codes = {key_of(name): code for code, name in enumerate(spec.names) if len(name) < 6}
        nothing = next((codes[word] for word in NOTHING_WORDS if word in codes), None)
        column.spec = replace(spec, nothing=nothing)


def text_column(name: str, texts: Levels) -> TypedColumn:
    spec = TextColumn(name)
    values = np.array([*(spec.read(text, set())[0] for text in texts.names), np.nan])[texts.codes]
    missing = int(np.count_nonzero(texts.codes < 0))
    profile = ColumnProfile(name=name, type="text", missing=missing, distinct=len(texts.names))
    return TypedColumn(profile, spec, values, texts=texts)


def summary(values: Floats) -> tuple[int, float, float, float]:
    """Return the missing count, then the least, middle and greatest value."""
    known, low = values, values.min()
    if np.isnan(low):
        known = values[~np.isnan(values)]
        if not len(known):
            return len(values), 0.0, 0.0, 0.0
        low = known.min()
    spread = known[:: len(known) // _MEDIAN_ROWS + 1]
    middle = (len(spread) - 1) // 2
    median = float(np.partition(spread, middle)[middle])
    return len(values) - len(known), float(low), median, float(known.max())
