"""Typing every column of a file, as the options and the cells say."""

from collections.abc import Callable
from functools import partial

from rarecast_models.arrays import Ints
from rarecast_models.cells.numbers import missing_numbers
from rarecast_models.cells.text import NO_CATEGORY, NO_TEXT, keys_of
from rarecast_models.encoding.conventions import Conventions
from rarecast_models.errors import InputError
from rarecast_models.profiling import convert
from rarecast_models.profiling.convert import TypedColumn
from rarecast_models.profiling.date_typing import date_column
from rarecast_models.profiling.guesses import Categories, Dates, Guess, Guesser, Numbers
from rarecast_models.profiling.identifiers import (
    FREE_TEXT,
    ROW_NUMBER,
    why_numbers_identify,
    why_texts_identify,
)
from rarecast_models.profiling.raw_columns import Collector, RawColumn
from rarecast_models.profiling.repairs import error_cell_warnings, with_serial_dates
from rarecast_models.profiling.roles import Roles
from rarecast_models.reading.options import TableOptions
from rarecast_models.reading.reader import Reader

IGNORED = "is listed in ignore"
NEEDED = ("time_column", "amount_column", "subgroup_column")
CHOSEN = ("keep", "numeric", "categorical", "required", *NEEDED)


def type_columns(
    raws: list[RawColumn], lines: Ints, reader: Reader, roles: Roles, options: TableOptions
) -> dict[str, TypedColumn]:
    for raw in raws:
        raw.blank(missing_numbers(options.missing))
    raws = [with_serial_dates(raw, roles, options.counts_in_days) for raw in raws]
    typer = _ColumnTyper(lines, reader, roles, options)
    guesses = [typer.guess(raw) for raw in raws]
    # 1.10 and 1.1 may be different categories, so such columns are read again as text.
    again = [
        reader.names.index(raw.name)
        for raw, guess in zip(raws, guesses, strict=True)
        if isinstance(guess, Categories) and raw.lost_spelling
    ]
    if again:
        texts = Collector(reader, again, set(again)).read_all()
        raws = [texts.get(raw.name, raw) for raw in raws]
    columns = {
        raw.name: typer.convert(raw, guess) for raw, guess in zip(raws, guesses, strict=True)
    }
    typer.restore_sole_feature(columns)
    return columns


class _ColumnTyper:
    def __init__(self, lines: Ints, reader: Reader, roles: Roles, options: TableOptions) -> None:
        self._lines, self._reader, self._roles = lines, reader, roles
        self._missing = keys_of(options.missing)
        self._conventions = Conventions(options, reader.text_delimiter)
        self._unnamed = {reader.names[position] for position in reader.header.unnamed}

    def guess(self, raw: RawColumn) -> Guess:
        roles, guesser = self._roles, Guesser(raw, self._missing, self._where(raw))
        forced = roles.has(raw.name, "numeric", "amount_column")
        is_declared = raw.name in self._reader.categories and not roles.has(raw.name, "time_column")
        if roles.has(raw.name, "categorical") or (is_declared and not forced):
            return Categories()
        guess = guesser.numbers(forced=True) if forced else guesser.guess()
        if isinstance(guess, Categories) and roles.has(raw.name, "time_column"):
            guess = self._forced_time(guesser)
        convert.note_conventions(self._conventions, raw, guess)
        return guess

    def _forced_time(self, guesser: Guesser) -> Guess:
        try:
            return guesser.numbers(forced=True)
        except InputError as error:
            message = f"The time_column must hold only dates or only numbers. {error.message}"
            raise InputError("wrong_column_type", message) from None

    def convert(self, raw: RawColumn, guess: Guess) -> TypedColumn:
        name, chosen = raw.name, self._roles.has(raw.name, *CHOSEN)
        if isinstance(guess, Numbers):
            column = convert.number_column(raw, guess, self._conventions, self._where(raw))
            if column.is_feature and not chosen:
                first, unnamed = name == self._reader.names[0], name in self._unnamed
                if reason := why_numbers_identify(name, column.values, unnamed, first):
                    column.set_aside(reason)
        elif isinstance(guess, Dates):
            column = date_column(raw, guess, self._conventions, self._where(raw))
        else:
            column = self._category(raw, guess, chosen)
        column.warnings += error_cell_warnings(raw)
        if self._roles.has(name, "ignore"):
            column.set_aside(IGNORED)
        return column

    def _category(self, raw: RawColumn, guess: Categories, chosen: bool) -> TypedColumn:
        words = NO_CATEGORY | self._missing
        missing = raw.empty + int(raw.counts[raw.among(words)].sum())
        is_named = self._roles.has(raw.name, "categorical", *NEEDED)
        reason = None if is_named else why_texts_identify(raw, missing)
        if reason == FREE_TEXT:
            return convert.text_column(raw.name, raw.levels(NO_TEXT | words))
        if reason is None or chosen:
            column = convert.category_column(raw.name, raw.levels(words), raw.values)
            if not self._roles.has(raw.name, "required"):
                convert.note_nothing(column)
        else:
            column = convert.unused(raw.name, missing, reason)
        if guess.warning and (column.is_feature or guess.warning.code != "codes_as_text"):
            column.warnings.append(guess.warning)
        return column

    def restore_sole_feature(self, columns: dict[str, TypedColumn]) -> None:
        """A named column that happens to run 1, 2, 3 is the feature, if there is no other."""
        if any(column.is_feature for column in columns.values()):
            return
        for column in columns.values():
            if column.profile.reason == ROW_NUMBER:
                column.profile.type, column.profile.reason = "number", None

    def _where(self, raw: RawColumn) -> Callable[[int], str]:
        return partial(self._place, raw.name)

    def _place(self, name: str, row: int) -> str:
        return self._reader.where(int(self._lines[row]), name)
