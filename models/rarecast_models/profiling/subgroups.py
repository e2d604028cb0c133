"""The columns whose values, or bands of values, get metrics of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.text import fold, shown, spell
from rarecast_models.encoding.schema import Subgroup
from rarecast_models.errors import InputError
from rarecast_models.reading.options import Limits, TableOptions

NO_SUBGROUP = "(missing)"
# A column of more numbers than this is cut at its quartiles.
_FEW_NUMBERS = 10


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's position among the `names` of one column's subgroups."""

    column: str
    codes: Ints
    names: tuple[str, ...]

    def take(self, rows: Ints | Bools) -> Grouping:
        return replace(self, codes=self.codes[rows])


def find_subgroup(
    name: str, numbers: Floats | None, options: TableOptions, limits: Limits
) -> Subgroup:
    """`numbers` are the column's values, if it is one of numbers."""
    given = next((cuts for own, cuts in options.bands.items() if fold(own) == fold(name)), None)
    if given and numbers is None:
        message = f"The option bands cuts {shown(name)}, which is not a column of numbers."
        raise InputError("wrong_column_type", message)
    if given or numbers is None:
        return Subgroup(name, tuple(sorted(set(given or ()))))
    known = numbers[~np.isnan(numbers)]
    is_single = fold(name) == fold(options.subgroup_column or "")
    if len(np.unique(known)) <= (limits.max_classes if is_single else _FEW_NUMBERS):
        return Subgroup(name)
    quartiles = np.quantile(known, [0.25, 0.5, 0.75], method="lower")
    rounded = (cut if cut.is_integer() else float(f"{cut:.3g}") for cut in quartiles)
    return Subgroup(name, tuple(sorted(set(map(float, rounded)))))


def by_band(subgroup: Subgroup, numbers: Floats) -> Grouping:
    cuts: Sequence[str] = [spell(cut) for cut in subgroup.cuts]
    inner = (f"{low} to under {high}" for low, high in pairwise(cuts))
    names = (f"under {cuts[0]}", *inner, f"{cuts[-1]} and over", NO_SUBGROUP)
    codes = np.where(np.isnan(numbers), len(names) - 1, np.digitize(numbers, subgroup.cuts))
    return Grouping(subgroup.column, codes, names)


def by_value(name: str, levels: Levels, limits: Limits) -> Grouping:
    if len(levels.names) > limits.max_classes:
        raise InputError(
            "wrong_column_type",
            f"The subgroup column {shown(name)} has {len(levels.names):,} values, over the "
            f"limit of {limits.max_classes:,}. Merge some, or name another column.",
        )
    levels = levels.sorted()
    return Grouping(name, levels.codes % (len(levels.names) + 1), (*levels.names, NO_SUBGROUP))
