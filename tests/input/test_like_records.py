"""The short cut for long JSON arrays gives what the general reader does, or stands back."""

import json
import random

import msgspec
import numpy as np
import pytest

from rarecast_models.errors import InputError
from tests.made_tables import blobs, fit

VALUES = r"""
0 -0 12 1.234 -1.5e-3 1E5 1e400 0.1234567890123456789 12345678901234567890123 null true false
01 1. .5 +1 - 1e nul NaN [1] {} "red" "RED" "grün" "gr\u00fcn" "7" 7 7.0 "" "\x" "}"
"""


@pytest.fixture(scope="module")
def table():
    colours = ["red", "grün", "7"]
    rows = [
        {"id": f"T{n}", "colour": colours[n % 3], "day": f"2024-01-{n % 28 + 1:02}", **row}
        for n, row in enumerate(blobs(180, 20))
    ]
    model = fit(rows, id_column="id", folds=2, validation="stratified", keep=["day"]).model
    return model.records, rows


def outcome(read):
    try:
        rows = read()
    except InputError as error:
        return error.message
    names = ("id", "colour", "a", "y")
    found = np.nan_to_num(rows.values, nan=-7).tolist(), rows.row_warnings, rows.errors
    return *found, [rows.sent(name) for name in names]


def test_it_agrees_with_the_general_reader_on_any_change(table):
    (reader, rows), rng, scanned = table, random.Random(0), 0
    for _ in range(400):
        changed, at = list(rows), rng.choice([0, 77, 199])
        changed[at] = rows[at] | {rng.choice(list(rows[0])): "@"}
        style = rng.choice([{}, {"indent": 1}, {"separators": (",", ":")}])
        text = json.dumps(changed, ensure_ascii=False, **style).replace(
            '"@"', rng.choice(VALUES.split())
        )
        if rng.random() < 0.2:
            at = rng.choice([0, 1, len(text) - 2, len(text) - 1, rng.randrange(len(text))])
            text = text[:at] + rng.choice(["", ",", "]", "{", " ", '"']) + text[at + 1 :]
        if (quick := reader._scan(text.encode(), 0)) is None:
            continue
        scanned += 1
        # A number too large for a float is well-formed JSON, and only a field in use is decoded.
        records = msgspec.json.Decoder(float_hook=float).decode(text)
        if "1e400" not in text:
            expected = outcome(lambda: reader.from_records(records, lenient=True))  # noqa: B023
            assert outcome(lambda: quick.checked([], None, True)) == expected
    assert 100 < scanned < 350
