"""Compiling the reader's kernels before the first request needs them."""

import io

from rarecast_models.tabular.options import Limits, TableOptions
from rarecast_models.tabular.table import read_table

_TABLE = b"""size,kind,day,label
0.12345678901234567,a,2024-01-31,yes
2.5,b,2024-02-01 10:30,no
NA,a,2024-02-02,no
"""


def warm_up() -> None:
    """Take a small table down every route. Only the first call after an install is slow."""
    encoder = read_table(io.BytesIO(_TABLE), "label").training_data().encoder
    encoder.encode_records([encoder.example()] * 2)
    list(encoder.encode_file(io.BytesIO(_TABLE), TableOptions(), Limits()))
