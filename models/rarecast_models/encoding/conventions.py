"""Deciding what 1,234 and 01/02/2024 mean, or refusing to.

An option always decides. In training, the file's other cells come next. In scoring, the trained
schema does, and other cells can only contradict it: a value never has two meanings.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rarecast_models.cells import zones
from rarecast_models.cells.dates import ORDERS
from rarecast_models.cells.text import DateOrder, shown
from rarecast_models.errors import InputError
from rarecast_models.reading.options import TableOptions


@dataclass(eq=False)
class Conventions:
    """What the cells of one file show, by column name. Only separated text has a `delimiter`.

    `with_t` are the columns of 0 and 1 in which a cell is the letter t.
    """

    options: TableOptions
    delimiter: str | None = None
    is_workbook: bool = False
    with_t: set[str] = field(default_factory=set)
    marks: dict[str, set[str]] = field(default_factory=dict)
    orders: dict[str, set[DateOrder]] = field(default_factory=dict)

    def add_marks(self, column: str, marks: Iterable[str]) -> None:
        self.marks.setdefault(column, set()).update(filter(None, marks))

    def add_orders(self, column: str, orders: set[DateOrder]) -> None:
        self.orders[column] = self.orders.get(column, orders) & orders

    def guess_decimal(self, column: str, unsure: str) -> str:
        """Return the decimal mark for a training cell such as 1,234, or "" if in doubt."""
        marks = self.marks.get(column) or set().union(*self.marks.values())
        if self.options.decimal or len(marks) != 1:
            return self.options.decimal or self._expected(unsure, "", False)
        # Between commas, one quoted 1,5 elsewhere is too little to turn 1.234 into 1234.
        weak = not self.marks.get(column) and (unsure, marks, self.delimiter) == (".", {","}, ",")
        return "" if weak else min(marks)

    def decimal(self, column: str, unsure: str, trained: str, grouped: bool) -> str:
        """The same for a scored cell, whose column had the mark `trained` in the training file."""
        if self.options.decimal:
            return self.options.decimal
        everywhere = set[str]().union(*self.marks.values())
        if expected := self._expected(unsure, trained, grouped):
            # Other columns that use both marks say nothing about this one.
            marks = self.marks.get(column) or (everywhere if len(everywhere) == 1 else set())
            return expected if marks <= {expected} else ""
        # Only a file of one convention throughout decides, so that a further row cannot flip it.
        return self.guess_decimal(column, unsure) if len(everywhere) == 1 else ""

    def _expected(self, unsure: str, trained: str, grouped: bool) -> str:
        """Follow training, unless the delimiter makes the other reading just as likely."""
        # Semicolons are the sign of a country that writes 1.234 for 1234.
        semicolons = self.delimiter == ";"
        if trained != ",":
            trusted = (trained or not semicolons) if unsure == "." else grouped and not semicolons
            return "." if trusted else ""
        if unsure == ",":
            return "" if self.delimiter == "," else ","
        if self.delimiter in (None, ","):
            return "" if grouped else "."
        return "," if grouped else ""

    def guess_date_orders(self, column: str) -> set[DateOrder]:
        """Return the orders that a training column may be in."""
        if self.options.date_order:
            return {self.options.date_order}
        own = self.orders.get(column, set(ORDERS))
        return own.intersection(*self.orders.values()) or own

    def date_orders(self, column: str, trained: DateOrder | None) -> set[DateOrder]:
        """The same for a scored column. A cell that differs between the orders is refused."""
        if self.options.date_order:
            return {self.options.date_order}
        if trained:
            return {trained} if trained in self.guess_date_orders(column) else set(ORDERS)
        return set(ORDERS).intersection(*self.orders.values()) or set(ORDERS)


def ambiguous_number(text: str) -> InputError:
    return InputError(
        "ambiguous_number",
        f"the mark in {shown(text)} could be decimal or could group thousands. Write the number "
        'without grouping and with a decimal point, or set the option decimal to "." or ",".',
    )


def ambiguous_date(text: str) -> InputError:
    return InputError(
        "ambiguous_date",
        f"either part of {shown(text)} could be the day. Write dates as 2024-01-31, or set the "
        'option date_order to "dmy", "mdy" or "ymd".',
    )


def ambiguous_zone(text: str, stamp: int, abbreviation: str) -> InputError:
    problem = {
        zones.LOCAL: "has no offset from UTC, unlike times in training. Add one, as in -05:00",
        zones.OFFSET: "has an offset from UTC, and the times in training had none. Send local time",
        zones.UNSURE: f"is in {abbreviation.upper()}, which names several zones. Use an offset",
    }[stamp]
    return InputError(
        "ambiguous_zone",
        f"{shown(text)} {problem}, or set the option time_zone to the zone of the local times, "
        "such as America/Chicago or UTC.",
    )
