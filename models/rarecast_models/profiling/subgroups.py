"""The column whose values get metrics of their own."""

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.text import shown
from rarecast_models.errors import InputError
from rarecast_models.reading.options import Limits

# Each row's subgroup, and the subgroups' names.
Subgroups = tuple[Ints, tuple[str, ...]]

NO_SUBGROUP = "(missing)"


def checked_subgroups(levels: Levels, name: str, limits: Limits) -> Levels:
    if len(levels.names) > limits.max_classes:
        raise InputError(
            "wrong_column_type",
            f"The subgroup_column {shown(name)} has {len(levels.names):,} values, over the "
            f"limit of {limits.max_classes:,}. Band the values, or name another column.",
        )
    return levels.sorted()


def subgroups_of(levels: Levels, rows: Ints) -> Subgroups:
    """Number the subgroups that occur in some rows. Rows with no value form one more."""
    names = (*levels.names, NO_SUBGROUP)
    present, codes = np.unique(levels.codes[rows] % len(names), return_inverse=True)
    return codes, tuple(names[code] for code in present)
