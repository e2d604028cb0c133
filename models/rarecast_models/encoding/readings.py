"""What a column makes of one cell: a value, and perhaps a warning."""

import math
from typing import Literal

from rarecast_models.cells.text import is_error_cell, shown
from rarecast_models.errors import Notice

FeatureType = Literal["number", "category", "text", "datetime"]
Reading = tuple[float, Notice | None]

MISSING: Reading = (math.nan, None)


def gap(name: str, text: str, value: float = math.nan) -> Reading:
    """Read a cell that says nothing. A failed formula did not mean to."""
    if not (text and is_error_cell(text)):
        return value, None
    message = f"{shown(name)} is the spreadsheet error {shown(text)}, which was scored as missing."
    return value, Notice("error_cells", message)
