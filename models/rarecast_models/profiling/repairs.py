"""What a spreadsheet does to a column on its way out, and undoing it before the column is typed."""

import numpy as np

from rarecast_models.cells.categories import Levels
from rarecast_models.cells.dates import shape_of
from rarecast_models.cells.odd_dates import FIRST_SERIAL, LAST_SERIAL, number_as_date
from rarecast_models.cells.plain_numbers import EMPTY, TEXT
from rarecast_models.cells.text import NO_NUMBER, is_error_cell, listed, shown
from rarecast_models.errors import Notice
from rarecast_models.profiling.names import named_as_birth, named_as_date, named_as_subject
from rarecast_models.profiling.raw_columns import RawColumn
from rarecast_models.profiling.roles import Roles

# 1982. SAS and R count days too, from later years, which puts recent dates below this.
_FIRST_EVENT_SERIAL = 30_000
_SOME_TEXTS = 200


def with_serial_dates(raw: RawColumn, roles: Roles, counts_in_days: bool) -> RawColumn:
    """Write out the numbers in a column that its name or its other cells show to hold dates."""
    if not raw.plain or roles.has(raw.name, "numeric", "categorical", "amount_column"):
        return raw
    some = np.flatnonzero(~raw.among(NO_NUMBER))[:_SOME_TEXTS].tolist() if len(raw.texts) else []
    shapes = [shape_of(raw.texts[text]) for text in some]
    dated = sum(bool(shape and shape.has_date) for shape in shapes) / max(1, len(shapes))
    if dated > 0.5:
        is_date = named_as_date(raw.name) or dated * len(raw.codes) > raw.plain / 4
    else:
        is_date = not (shapes or counts_in_days) and named_as_date(raw.name) and _all_dates(raw)
    return raw.with_numbers_as(number_as_date) if is_date else raw


def _all_dates(raw: RawColumn) -> bool:
    numbers = raw.values[raw.kinds > TEXT]
    low, high = numbers.min(), numbers.max()
    first = FIRST_SERIAL if named_as_birth(raw.name) else _FIRST_EVENT_SERIAL
    if low < LAST_SERIAL:
        return bool(first <= low and high <= LAST_SERIAL)
    days = np.unique(numbers // np.where(numbers > 1e12, 1e6, 1))
    month, day = days // 100 % 100, days % 100
    is_real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (numbers % 1 == 0).all()
    return bool(days[0] > 19e6 and days[-1] < 22e6 and is_real.all())


def fill_groups(raws: dict[str, RawColumn], roles: Roles) -> list[Notice]:
    """Fill in an id that stands only on the first of its rows, as a merged cell is exported."""
    warnings = []
    for name, raw in raws.items():
        is_chosen = roles.has(name, "target", "keep", "categorical", "numeric", "entity_columns")
        is_group = roles.has(name, "group_column") or (named_as_subject(name) and not is_chosen)
        if is_group and raw.empty > len(raw.kinds) / 4 and raw.kinds[0] != EMPTY:
            levels = raw.levels(frozenset())
            if len(levels.names) > 1 and levels.counts.max() == 1:
                raws[name] = raw.filled_down()
                message = (
                    f"Column {shown(name)} has each value once, and {raw.empty:,} blank cells. "
                    "They were taken to repeat the value above, as merged cells do."
                )
                warnings.append(Notice("blank_groups", message))
    return warnings


def blank_group_warnings(entities: dict[str, Levels]) -> list[Notice]:
    blanks = {name: np.count_nonzero(levels.codes < 0) for name, levels in entities.items()}
    return [
        Notice(
            "blank_groups",
            f"Column {shown(name)} is blank in {count:,} rows, and each counts as a group of its "
            "own. If they belong with other rows, fill them in, or the metrics may be too good.",
        )
        for name, count in blanks.items()
        if count
    ]


def error_cell_warnings(raw: RawColumn) -> list[Notice]:
    errors = [t for t in np.flatnonzero(raw.may_be_errors)[:1000] if is_error_cell(raw.texts[t])]
    if not errors:
        return []
    message = (
        f"Column {shown(raw.name)} has {raw.counts[errors].sum():,} spreadsheet errors "
        f"({listed([raw.texts[text] for text in errors], 3)}), which were read as missing."
    )
    return [Notice("error_cells", message)]
