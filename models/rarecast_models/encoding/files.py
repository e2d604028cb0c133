"""A file as `Rows`, batch by batch."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress, cycle, islice, repeat
from typing import BinaryIO

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells import zones
from rarecast_models.cells.dates import ORDERS, read_moments
from rarecast_models.cells.numbers import missing_numbers, read_numeral
from rarecast_models.cells.plain_numbers import TEXT, UNSURE, marks_shown
from rarecast_models.cells.text import keys_of, match_names
from rarecast_models.encoding.columns import CategoryColumn, NumberColumn
from rarecast_models.encoding.conventions import Conventions
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.rows import Rows, absent_features, unknown_fields
from rarecast_models.encoding.schema import Schema
from rarecast_models.errors import InputError, Notice
from rarecast_models.reading.archives import open_reader
from rarecast_models.reading.options import Limits, TableOptions
from rarecast_models.reading.reader import Batch
from rarecast_models.reading.totals import Totals

# Up to this many rows, looking each cell up is quicker than finding the distinct ones first.
_FEW_ROWS = 100
_NINES = bytes.maketrans(b"12345678", b"99999999")
_EMPTY_ROW = Notice("empty_row", "This row is empty. It was scored with every value missing.")


class FileReader:
    """`options` describe this file, which need not be written as the training file was.

    With a `target`, the rows are to be evaluated, so those of bare separators are passed over.
    `also` names further columns for `Rows.sent`.
    """

    def __init__(
        self,
        schema: Schema,
        source: BinaryIO,
        options: TableOptions,
        limits: Limits,
        target: str | None = None,
        also: Sequence[str] = (),
    ) -> None:
        expected = [*schema.needed_names, *filter(None, [target])]
        self.reader = reader = open_reader(source, expected, options, limits)
        self.positions = match_names([*schema.feature_names, *schema.others], reader.names)
        for name in filter(None, (target, *also)):
            self.positions |= match_names([name], reader.names)
        taken = {*self.positions.values(), *reader.header.unnamed}
        self._spare = [name for at, name in enumerate(reader.names) if at not in taken]
        if absent := [name for name in schema.needed_names if name not in self.positions]:
            raise absent_features(absent, self._spare).after("The file's header ")
        self._schema, self._keep_empty_rows = schema, target is None
        self._columns = {
            self.positions[c.name]: c for c in schema.inputs if c.name in self.positions
        }
        words = (*schema.missing, *options.missing)
        self._missing, self._missing_numbers = keys_of(words), missing_numbers(words)
        self._conventions = Conventions(options, is_workbook=reader.format in ("xlsx", "xls"))

    def rows(self, lenient: bool = False) -> Iterator[Rows]:
        """Survey the whole file first, since its last row may put 1.234 or 01/02 in doubt."""
        read = partial(self.reader.batches, self._keep_empty_rows, self._is_totals)
        batches = read()
        start = list(islice(batches, 2))
        for batch in chain(start, batches):
            self._survey(batch)
        self._conventions.delimiter = self.reader.text_delimiter
        self.reader.require(self.reader.names[at] for at in self._columns)
        warnings = self.reader.warnings + unknown_fields(self._schema, self._spare)
        for batch in start if len(start) == 1 else read():
            rows = self._rows(batch).checked(
                self._missing_numbers, partial(self._place, batch), lenient
            )
            rows.warnings, warnings = warnings, []
            yield rows

    def _place(self, batch: Batch, row: int, name: str) -> str:
        return self.reader.where(batch.lines[row], name)

    def _is_totals(self, row: Totals) -> bool:
        """Dropping a record loses its answer, so a row that could be one must also add up."""
        column = self._columns.get(row.column)
        if isinstance(column, NumberColumn | DateColumn):
            return True
        return row.adds_up and not (
            isinstance(column, CategoryColumn) and column.find(row.word) is not None
        )

    def _survey(self, batch: Batch) -> None:
        kinds = batch.seen.tolist()
        for at, column in self._columns.items():
            if isinstance(column, DateColumn):
                orders = read_moments(batch.strings(at)).orders_that_fit()
                self._conventions.add_orders(column.name, orders)
            elif isinstance(column, NumberColumn):
                marks = marks_shown(kinds[at])
                if kinds[at] & TEXT:
                    # What a cell shows of its marks is the same with other digits, zeros aside.
                    cells = batch.strings(at, np.flatnonzero(batch.kinds[at] == TEXT))
                    texts = cells.translate(_NINES).distinct()[1].to_list()
                    marks += [numeral.shows for numeral in map(read_numeral, texts) if numeral]
                    if {"t", "T"}.intersection(texts):
                        self._conventions.with_t.add(column.name)
                self._conventions.add_marks(column.name, marks)

    def _rows(self, batch: Batch) -> Rows:
        def sent(name: str) -> list[str | None]:
            if name not in self.positions:
                return [None] * len(batch)
            return [text or None for text in batch.texts([self.positions[name]])]

        schema = self._schema
        rows = Rows(schema, np.full((len(batch), len(schema.inputs)), np.nan), sent, batch.lines)
        places = [schema.positions[column.name] for column in self._columns.values()]
        rows.values[:, places] = batch.values[list(self._columns)].T
        kinds, looked_up = batch.seen.tolist(), self._look_up_categories(batch, rows)
        for place, (at, column) in zip(places, self._columns.items(), strict=True):
            if isinstance(column, NumberColumn):
                in_doubt = kinds[at] & UNSURE and column.decimal_for(".", self._conventions) != "."
                if doubtful := kinds[at] & TEXT | (UNSURE if in_doubt else 0):
                    self._read(batch, at, np.flatnonzero(batch.kinds[at] & doubtful), rows)
            elif isinstance(column, DateColumn):
                rows.values[:, place] = seconds = self._certain_seconds(batch, at, column)
                self._read(batch, at, np.flatnonzero(np.isnan(seconds)), rows)
            elif at not in looked_up:
                self._read(batch, at, np.arange(len(batch)), rows)
        for row in np.flatnonzero(batch.first == 0).tolist():
            rows.warn(row, _EMPTY_ROW)
        return rows

    def _look_up_categories(self, batch: Batch, rows: Rows) -> set[int]:
        """Fill in a small batch's categories. Return the columns that had only known spellings."""
        known = {at: c.codes for at, c in self._columns.items() if isinstance(c, CategoryColumn)}
        if not known or len(batch) > _FEW_ROWS or self._conventions.options.missing:
            return set()
        found = map(dict.get, cycle(known.values()), batch.texts(list(known)), repeat(-1))
        start, codes = self._schema.number_count, np.fromiter(found, float).reshape(len(batch), -1)
        rows.values[:, start : start + len(known)] = codes
        return set(compress(known, np.count_nonzero(codes < 0, axis=0) == 0))

    def _certain_seconds(self, batch: Batch, at: int, column: DateColumn) -> Floats:
        """Read at once the cells that have one meaning. The others are NaN."""
        moments = read_moments(batch.strings(at))
        orders = self._conventions.date_orders(column.name, column.order)
        doubtful = moments.needs_order & (len(orders) > 1) | (~moments.has_date & column.has_date)
        zone = self._conventions.options.time_zone or column.zone
        if not all(zone and zones.goes_by(zone, name) for name in moments.unsure_zones):
            doubtful |= moments.stamps == zones.UNSURE
        seconds = moments.seconds[min(map(ORDERS.index, orders))]
        seconds = column.settled(seconds, moments.short_years, moments.stamps, zone)
        return np.where(doubtful | bool(self._missing), np.nan, seconds)

    def _read(self, batch: Batch, at: int, chosen: Ints, rows: Rows) -> None:
        """Have the column read each distinct text in some rows."""
        column = self._columns[at]
        codes, texts = batch.strings(at, chosen).distinct()
        more_missing, values = self._conventions.options.missing, np.full(len(texts), np.nan)
        known = column.codes if isinstance(column, CategoryColumn) and not more_missing else {}
        remarks: dict[int, Notice | InputError] = {}
        for code, text in enumerate(texts.to_list()):
            if text in known:
                values[code] = known[text]
                continue
            try:
                values[code], notice = column.read(text, self._missing, self._conventions)
                if notice:
                    remarks[code] = notice
            except InputError as error:
                remarks[code] = error
        rows.values[chosen, self._schema.positions[column.name]] = values[codes]
        for place in np.flatnonzero(np.isin(codes, list(remarks))).tolist() if remarks else ():
            row, remark = int(chosen[place]), remarks[codes[place]]
            if isinstance(remark, Notice):
                rows.warn(row, remark, column.name)
            else:
                rows.refuse(row, remark.after(self._place(batch, row, column.name)))
