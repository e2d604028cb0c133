"""Deciding what 1,234 and 01/02/2024 mean, or refusing to.

The option decides first, then the column's other cells, then the file's other columns, and last,
when scoring, what the training file did.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rarecast_models.errors import InputError
from rarecast_models.tabular.dates import ORDERS
from rarecast_models.tabular.options import DateOrder, TableOptions
from rarecast_models.tabular.text import shown


@dataclass(eq=False)
class Evidence:
    """What the cells of one file show, by column name.

    `delimiter` is None for JSON. In a `typed` file (xlsx, Parquet) a stored number always comes
    with a decimal point, whatever the file's text cells use.
    """

    options: TableOptions
    delimiter: str | None = None
    typed: bool = False
    marks: dict[str, set[str]] = field(default_factory=dict)
    orders: dict[str, set[DateOrder]] = field(default_factory=dict)

    def add_marks(self, column: str, marks: Iterable[str]) -> None:
        self.marks.setdefault(column, set()).update(filter(None, marks))

    def add_orders(self, column: str, orders: set[DateOrder]) -> None:
        before = self.orders.get(column, orders)
        self.orders[column] = before & orders or before

    def decimal(self, column: str, unsure: str, trained: str = "", grouped: bool = False) -> str:
        """Return the decimal mark for a cell such as 1,234 that holds `unsure`, or "" if in doubt.

        `trained` is the column's mark in the training file, where thousands were `grouped` or not.
        """
        own = self.marks.get(column, set())
        if self.typed and unsure == ".":
            return "," if "," in own and (self.options.decimal == "," or own == {","}) else "."
        if self.options.decimal:
            return self.options.decimal
        marks = own or set().union(*self.marks.values()) - ({"."} if self.typed else set())
        if len(marks) != 1:
            by_habit = self._point if unsure == "." else self._comma
            return by_habit(trained, grouped)
        # Between commas, one quoted 1,5 elsewhere is too little to turn 1.234 into 1234.
        weak = not own and unsure == "." and marks == {","} and self.delimiter == ","
        return "" if weak else next(iter(marks))

    def _point(self, trained: str, grouped: bool) -> str:
        if self.delimiter in (None, ","):
            return "."
        if trained == ",":
            return "," if grouped else ""
        # Semicolons are the sign of a country that writes 1.234 for 1234.
        return trained if self.delimiter == ";" else "."

    def _comma(self, trained: str, grouped: bool) -> str:
        if trained == ",":
            return "" if self.delimiter == "," and not self.typed else ","
        return trained if grouped and self.delimiter != ";" else ""

    def date_orders(self, column: str, trained: DateOrder | None = None) -> set[DateOrder]:
        """Return the orders that the column may be in."""
        if self.options.date_order:
            return {self.options.date_order}
        own = self.orders.get(column, set(ORDERS))
        agreed = own.intersection(*self.orders.values()) or own
        if trained is not None and (trained in agreed or (trained == "ymd" and len(agreed) > 1)):
            return {trained}
        return agreed


def ambiguous_number(text: str) -> InputError:
    return InputError(
        "ambiguous_number",
        f"the mark in {shown(text)} could be decimal or could group thousands. Write the number "
        'without grouping and with a decimal point, or set the option decimal to "." or ",".',
    )


def ambiguous_date(text: str) -> InputError:
    return InputError(
        "ambiguous_date",
        f"nothing shows which part of {shown(text)} is the day and which the month. Write dates "
        'as 2024-01-31, or set the option date_order to "dmy", "mdy" or "ymd".',
    )


def located(where: str, error: InputError) -> InputError:
    """Put the place in front of an error about one cell."""
    return InputError(error.code, f"{where}: {error.message}")
