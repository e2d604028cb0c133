"""Generated tables, cells and bytes."""

import contextlib
import csv
import gzip
import io
import math
from datetime import datetime
from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rarecast_models.cells.numbers import read_numeral
from rarecast_models.cells.plain_numbers import TEXT, UNSURE, marks_shown
from rarecast_models.errors import InputError
from rarecast_models.features.training_data import training_data
from rarecast_models.reading.tokens import split
from tests.input.tables import (
    features_for,
    read,
    record_matrix,
    score_matrix,
    values,
    write,
)

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**9), 10**9)
WORDS = st.sampled_from(["red", "NA", "a,b", "x;y", 'say "hi"', "two\nlines", "é", "北京", "a\tb"])
MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)).map(
    lambda moment: moment.replace(microsecond=0).isoformat()
)
ROWS = st.lists(st.tuples(st.none() | NUMBERS, st.none() | WORDS, st.none() | MOMENTS), max_size=12)
# These rows make each column's type certain, and show the decimal mark.
FIRST_ROWS = [(0.5, "red", "2024-01-31T10:00:00"), (2.25, "blue", "2023-05-01T00:00:00")]
NAMES = ["x", "kind, or sort", "when"]


@st.composite
def dialects(draw):
    delimiter, end = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    mark, gap = draw(st.sampled_from(".,")), draw(st.sampled_from(["", "?"]))
    title = draw(st.sampled_from(["", "Monthly report" + end * 2, f"sep={delimiter}{end}"]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    order, trailing = draw(st.permutations(range(4))), [""] * draw(st.integers(0, 1))
    pack = draw(st.sampled_from([bytes, gzip.compress]))

    def spell(cell):
        return (
            gap
            if cell is None
            else cell
            if isinstance(cell, str)
            else repr(cell).replace(".", mark)
        )

    def save(rows):
        table = [[*NAMES, "label"], *([*row, "ab"[n % 2]] for n, row in enumerate(rows))]
        cells = ([spell(row[place]) for place in order] + trailing for row in table)
        lines = (write([row], delimiter=delimiter, quoting=quoting)[:-1] + end for row in cells)
        return pack((title + "".join(lines)).encode(encoding))

    return save


@seeded
@given(ROWS, dialects())
def test_a_table_reads_back_equal_in_any_dialect(rows, save):
    rows = FIRST_ROWS + rows
    table = read(save(rows), time_column="when")
    assert values(table) == [row[0] for row in rows]
    assert values(table, NAMES[1]) == [row[1] for row in rows]
    seconds = training_data(table).times.astype("datetime64[s]")
    assert [str(second) for second in seconds] == [row[2] or "NaT" for row in rows]


@seeded
@given(ROWS, dialects(), dialects())
def test_a_record_encodes_the_same_by_every_route(rows, save, save_otherwise):
    rows = FIRST_ROWS + rows
    data = training_data(read(save(rows)))
    read_records = partial(record_matrix, data.features)
    records = [dict(zip(NAMES, row, strict=True)) for row in rows]
    as_text = [{k: "" if v is None else str(v) for k, v in record.items()} for record in records]
    for matrix in (
        read_records(records),
        read_records(as_text),
        np.vstack([read_records([record]) for record in records]),
        score_matrix(data.features, save_otherwise(rows)),
    ):
        np.testing.assert_array_equal(matrix, data.sample.matrix)


DIGITS = st.text("0123456789", max_size=4) | st.text("0123456789", max_size=20)
PLAIN_NUMBERS = st.tuples(
    st.sampled_from(["", "-", "+"]),
    DIGITS,
    st.sampled_from(["", ".", ","]),
    DIGITS,
    st.sampled_from(["", "", "e", "e5", "E-22", "e+23", "e-320", "e308", "e0001"]),
).map("".join)


@settings(seeded, max_examples=300)
@given(PLAIN_NUMBERS)
def test_the_fast_path_agrees_with_the_number_rule(text):
    tokens = split(f"{text};\n".encode(), ";")
    kind, value = int(tokens.kinds[1]), tokens.values[1]
    if kind <= TEXT:
        assert math.isnan(value)
        return
    numeral = read_numeral(text)
    assert (numeral.value, numeral.unsure) == (value, "." * (kind == UNSURE))
    assert numeral.shows == "".join(marks_shown(kind))


@seeded
@given(st.lists(st.lists(st.text('ab1., ;"\n\r', max_size=6), min_size=2, max_size=4), max_size=5))
def test_splitting_agrees_with_the_csv_module(rows):
    text = write(rows, lineterminator="\r\n")
    tokens, reader = split(text.encode(), ","), csv.reader(io.StringIO(text, newline=""))
    starts = [1, *(reader.line_num + 1 for _ in reader)]
    assert [tokens.row(n) for n in range(len(tokens.first))] == [
        [cell.strip() for cell in row] for row in rows
    ]
    assert [*tokens.lines.tolist(), tokens.next_line] == starts


@pytest.fixture(scope="module")
def features():
    return features_for("a,label\n1.5,x\n7,y\n")


PIECES = [
    *',;\t "\n\r\0?',
    "label",
    "1",
    "0.5",
    "1,234",
    "07",
    "a",
    "NA",
    "é",
    "1/2/2024",
    "9:30",
    "$",
]


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary(max_size=40))
def test_any_bytes_are_read_or_refused_clearly(features, data):
    for target in (None, "label"):
        with contextlib.suppress(InputError):
            assert read(data, target).profile.rows > 0
    with contextlib.suppress(InputError):
        assert score_matrix(features, data).shape[1] == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "c;;label\n,;no;p\n,;a;q\n",
        'column_1,\ufeff,label\n"1,5",2024-01-31,q\nno, ,p\n"1,5",2024-01-31,q\n',
        "a,b,label\n-1e308,1,0\n-1e308,2,1\n-1e308,Total,0\n",
    ],
)
def test_tables_found_by_fuzzing_score_as_they_trained(text):
    data = training_data(read(text))
    np.testing.assert_array_equal(score_matrix(data.features, text), data.sample.matrix)
