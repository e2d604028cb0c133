"""Encoding the rows of a file by a model's rules, batch by batch."""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.errors import InputError, Notice
from rarecast_models.tabular.ambiguity import Evidence, ambiguous_number, located
from rarecast_models.tabular.batches import Batch, Reader
from rarecast_models.tabular.dates import ORDERS, read_moments
from rarecast_models.tabular.encoded import Encoded, MatrixPlan, absent_features
from rarecast_models.tabular.numerals import missing_numbers, read_numeral
from rarecast_models.tabular.options import TableOptions
from rarecast_models.tabular.plain_numbers import TEXT, UNSURE, marks_shown
from rarecast_models.tabular.rules import CategoryRule, DateRule, NumberRule, Rule
from rarecast_models.tabular.text import keys_of, match_names

# Up to this many rows, looking each cell up is quicker than finding the distinct ones first.
_FEW_ROWS = 100
_NINES = bytes.maketrans(b"12345678", b"99999999")
_EMPTY_ROW = Notice("empty_row", "This row is empty. It was scored with every value missing.")


class FileEncoder:
    def __init__(
        self,
        plan: MatrixPlan,
        reader: Reader,
        missing: Sequence[str],
        options: TableOptions,
        lenient: bool = False,
    ) -> None:
        self._plan, self._reader, self._lenient = plan, reader, lenient
        names = [rule.name for rule in plan.rules]
        self.positions = match_names(names, reader.names)
        if absent := [name for name in names if name not in self.positions]:
            taken = set(self.positions.values())
            spare = [name for at, name in enumerate(reader.names) if at not in taken]
            raise absent_features("The file's header", absent, spare)
        self._number_columns = [self.positions[rule.name] for rule in plan.numbers]
        words = (*missing, *options.missing)
        self._missing, self._missing_numbers = keys_of(words), missing_numbers(words)
        self._evidence = Evidence(options, reader.delimiter, typed=reader.format != "csv")

    def batches(self, keep_empty_rows: bool) -> Iterator[tuple[Batch, Encoded]]:
        """Survey the whole file first, since its last row may show what 1.234 or 01/02 means."""
        batches = self._reader.batches(keep_empty_rows)
        start = list(islice(batches, 2))
        for batch in chain(start, batches):
            self._survey(batch)
        for batch in start if len(start) == 1 else self._reader.batches(keep_empty_rows):
            yield batch, self.encode(batch)

    def _survey(self, batch: Batch) -> None:
        kinds = batch.seen.tolist()
        for rule, column in zip(self._plan.numbers, self._number_columns, strict=True):
            if marks := marks_shown(kinds[column]):
                self._evidence.add_marks(rule.name, marks)
            if kinds[column] & TEXT:
                # What a cell shows of its marks is the same with other digits, zeros aside.
                cells = batch.strings(column, _text_rows(batch, column))
                _, texts = cells.translate(_NINES).distinct()
                numerals = filter(None, map(read_numeral, texts.to_list()))
                self._evidence.add_marks(rule.name, (numeral.shows for numeral in numerals))
        for date in self._plan.dates:
            moments = read_moments(batch.strings(self.positions[date.name]))
            if moments.needs_order.any():
                self._evidence.add_orders(date.name, moments.possible_orders())

    def encode(self, batch: Batch) -> Encoded:
        plan = self._plan
        encoded = Encoded(np.empty((len(batch), plan.width)))
        encoded.sent = lambda row, name: (
            batch.strings(self.positions[name], np.array([row]))[0] or None
        )
        encoded.matrix[:, : len(plan.numbers)] = batch.values[self._number_columns].T
        kinds = batch.seen.tolist()
        for place, column in enumerate(self._number_columns):
            if kinds[column] & UNSURE:
                self._settle_points(batch, plan.numbers[place], encoded)
            if kinds[column] & TEXT:
                rows = _text_rows(batch, column)
                encoded.matrix[rows, place] = self._read(batch, plan.numbers[place], rows, encoded)
        if plan.categories:
            self._put_categories(batch, encoded)
        plan.put_dates(encoded.matrix, [self._seconds(batch, rule, encoded) for rule in plan.dates])
        plan.check_numbers(encoded, self._missing_numbers)
        for row in np.flatnonzero(batch.first == 0).tolist():
            encoded.warn(row, _EMPTY_ROW)
        return encoded

    def _settle_points(self, batch: Batch, rule: NumberRule, encoded: Encoded) -> None:
        decimal = self._evidence.decimal(rule.name, ".", rule.decimal, rule.grouped)
        if decimal == ".":
            return
        rows = np.flatnonzero(batch.kinds[self.positions[rule.name]] == UNSURE)
        if not decimal:
            for row, text in zip(
                rows.tolist(), batch.strings(self.positions[rule.name], rows).to_list(), strict=True
            ):
                self._refuse(batch, rule, row, ambiguous_number(text), encoded)
        values = encoded.matrix[:, self._plan.positions[rule.name]]
        values[rows] = np.round(values[rows] * 1000)

    def _refuse(
        self, batch: Batch, rule: Rule, row: int, error: InputError, encoded: Encoded
    ) -> None:
        placed = located(self._reader.where(batch.lines[row], rule.name), error)
        if not self._lenient:
            raise placed from None
        encoded.errors.setdefault(int(row), Notice(placed.code, placed.message))

    def _put_categories(self, batch: Batch, encoded: Encoded) -> None:
        rules, start = self._plan.categories, len(self._plan.numbers)
        block = encoded.matrix[:, start : start + len(rules)]
        places: Sequence[int] = range(len(rules))
        if len(batch) <= _FEW_ROWS and not self._evidence.options.missing:
            texts = batch.texts([self.positions[rule.name] for rule in rules])
            codes = map(dict.get, cycle([rule.quick for rule in rules]), texts, cycle([-1.0]))
            block[:] = np.fromiter(codes, np.float64).reshape(block.shape)
            places = np.flatnonzero((block < 0).any(axis=0)).tolist()
        for place in places:
            block[:, place] = self._read(batch, rules[place], np.arange(len(batch)), encoded)

    def _seconds(self, batch: Batch, rule: DateRule, encoded: Encoded) -> Floats:
        """Read at once the cells that have one meaning, and leave the others to the rule."""
        moments = read_moments(batch.strings(self.positions[rule.name]))
        orders = self._evidence.date_orders(rule.name, rule.order)
        seconds: Floats = moments.seconds[min(map(ORDERS.index, orders))].copy()
        doubtful: Bools = np.isnan(seconds) | (~moments.has_date & rule.has_date)
        doubtful |= (moments.needs_order & (len(orders) > 1)) | bool(self._missing)
        if len(rows := np.flatnonzero(doubtful)):
            seconds[rows] = self._read(batch, rule, rows, encoded)
        return seconds

    def _read(self, batch: Batch, rule: Rule, rows: Ints, encoded: Encoded) -> Floats:
        """Apply the rule to each distinct text in some rows."""
        codes, texts = batch.strings(self.positions[rule.name], rows).distinct()
        quick = rule.quick if isinstance(rule, CategoryRule) else {}
        values, notices = np.empty(len(texts)), {}
        for code, text in enumerate(texts.to_list()):
            if text in quick and not self._evidence.options.missing:
                values[code] = quick[text]
                continue
            try:
                values[code], notice = rule.read(text, self._missing, self._evidence)
            except InputError as error:
                values[code], notice = np.nan, None
                for row in rows[codes == code]:
                    self._refuse(batch, rule, row, error, encoded)
            if notice is not None:
                notices[code] = notice
        if notices:
            flagged = np.isin(codes, list(notices))
            for row, code in zip(rows[flagged].tolist(), codes[flagged].tolist(), strict=True):
                encoded.warn(row, notices[code], self._plan.positions[rule.name])
        return values[codes]


def _text_rows(batch: Batch, column: int) -> Ints:
    return np.flatnonzero(batch.kinds[column] == TEXT)
