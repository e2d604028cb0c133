"""The column whose values get metrics of their own."""

from collections.abc import Set

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.errors import InputError
from rarecast_models.tabular.columns import RawColumn
from rarecast_models.tabular.options import Limits
from rarecast_models.tabular.text import NO_CATEGORY, shown
from rarecast_models.tabular.vocabulary import Levels

# Each row's subgroup, and the subgroups' names.
Subgroups = tuple[Ints, tuple[str, ...]]

NO_SUBGROUP = "(missing)"


def read_subgroups(column: RawColumn, missing: Set[str], limits: Limits) -> Levels:
    levels = column.levels(NO_CATEGORY | missing)
    if len(levels.names) > limits.max_classes:
        raise InputError(
            "wrong_column_type",
            f"The subgroup_column {shown(column.name)} has {len(levels.names):,} values, over the "
            f"limit of {limits.max_classes:,}. Band the values, or name another column.",
        )
    return levels.sorted()


def subgroups_of(levels: Levels, rows: Ints) -> Subgroups:
    """Number the subgroups that occur in some rows. Rows with no value form one more."""
    names = (*levels.names, NO_SUBGROUP)
    present, codes = np.unique(levels.codes[rows] % len(names), return_inverse=True)
    return codes, tuple(names[code] for code in present)
