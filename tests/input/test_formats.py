"""JSON, ARFF and Parquet tables, exports joined end to end, and several files as one."""

import codecs
import gzip
import io
import json
import uuid
import zipfile
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarecast_models.features.training_data import training_data
from rarecast_models.reading.archives import pack
from tests.input.tables import (
    CLEAN,
    HEADER,
    ROWS,
    as_file,
    assert_same,
    column,
    features_for,
    parquet,
    read,
    record_matrix,
    refused,
    score_matrix,
    values,
    warning,
    workbook,
    write,
)
from tests.input.test_properties import seeded


def records(header, rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


def as_json(header, rows, **layout):
    return json.dumps(records(header, rows), default=datetime.isoformat, **layout)


def as_lines(header, rows):
    """As many programs do, it leaves out the fields that have no value."""
    filled = ({k: v for k, v in r.items() if v is not None} for r in records(header, rows))
    return "".join(json.dumps(record, default=datetime.isoformat) + "\n" for record in filled)


WRITERS = {
    "csv": lambda header, rows: write([header, *rows]),
    "xlsx": lambda header, rows: workbook([header, *rows]),
    "parquet": lambda header, rows: parquet(
        dict(zip(header, zip(*rows, strict=True), strict=True))
    ),
    "json": as_json,
    "jsonl": as_lines,
}
NAMES = ["amount", "count", "kind", "code", "member", "seen", "label"]
FIRST_ROWS = [
    (0.5, 3, "red", "007", True, datetime(2024, 1, 31, 10), "a"),
    (2.25, 3, "blue", "12", False, datetime(2023, 5, 1), "b"),
] * 3
ROW = st.tuples(
    st.none() | st.decimals(-1e6, 1e6, places=3).map(float),
    st.none() | st.integers(-5, 5),
    st.sampled_from([None, "red", "NA", "null", "a,b", 'say "hi"', "two\nlines", "北京", "1.234"]),
    st.sampled_from([None, "007", "12", "0012", "038.10"]),
    st.none() | st.booleans(),
    st.none()
    | st.datetimes(datetime(1950, 1, 1), datetime(2026, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    st.sampled_from("ab"),
)


@settings(seeded, max_examples=25)
@given(st.lists(ROW, max_size=10))
def test_a_table_trains_in_any_format_and_scores_alike_from_any_other(drawn):
    rows = FIRST_ROWS + drawn
    files, keep = [writer(NAMES, rows) for writer in WRITERS.values()], NAMES[:-1]
    expected = score_matrix(features_for(files[0], keep=keep), files[0])
    for trained in files:
        data = training_data(read(trained, keep=keep))
        sent = record_matrix(data.features, json.loads(as_json(NAMES, rows)))
        for found in (data.sample.matrix, sent, *(score_matrix(data.features, f) for f in files)):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "file",
    [
        as_json(HEADER, ROWS, indent=2, ensure_ascii=False),
        codecs.BOM_UTF8 + as_lines(HEADER, ROWS).replace("\n", "\r\n\r\n").encode(),
        gzip.compress(as_lines(HEADER, ROWS).encode()),
        as_json(HEADER, ROWS).replace("null", "NaN"),
        as_lines(HEADER, ROWS[:9]) + as_lines([name.upper() for name in HEADER], ROWS[9:]),
    ],
    ids=["indented", "windows", "gzip", "nan", "case"],
)
def test_json_as_programs_write_it(file):
    assert_same(read(file), read(CLEAN))


def test_json_that_is_no_table_is_refused():
    with refused("damaged_file", "Record 40"):
        read(as_json(HEADER, ROWS)[:-9])
    with refused("damaged_file", "not closed"):
        read(as_json(HEADER, ROWS)[:-1])
    with refused("nested_value", "records"):
        read(json.dumps({"age": {"0": 41}, "label": {"0": "fraud"}}))


ARFF = """% Made up for this test.
@RELATION 'a b'
@attribute 'age' INTEGER
@ATTRIBUTE amount real
% A comment, in between
@attribute city {Zürich, 'New York', Oslo}
@attribute "member" {yes,no}
@attribute label\t{fraud,legit}

@DATA
"""


@pytest.mark.parametrize(("between", "end"), [(",", "\n"), (", ", ",\r\n"), (",\t", " \n%\n")])
def test_arff_gives_the_table_of_its_csv(between, end):
    def cell(value):
        return "?" if value is None else f"'{value}'" if " " in str(value) else str(value)

    table = read(ARFF + "".join(between.join(map(cell, row)) + end for row in ROWS))
    assert_same(table, read(CLEAN))
    assert table.profile.settings.format == "arff"


def test_arff_says_which_numbers_are_categories_and_what_sparse_rows_leave_out():
    head = "@relation r\n@attribute x {7,8}\n@attribute n numeric\n@attribute label {a,b}\n@data\n"
    table = read(head + "{1 2.5}\n{0 8, 2 b}\n{}\n" * 2)
    assert (values(table)[:3], values(table, "n")[:3]) == (["7", "8", "7"], [2.5, 0, 0])
    with refused("ragged_row", "Line 7"):
        read(head + "7,1,a\n8,2\n")


def test_a_parquet_column_that_cannot_be_a_feature_is_unused():
    columns, count = dict(zip(HEADER, zip(*ROWS, strict=True), strict=True)), len(ROWS)
    odd = {
        "photo": [bytes([255, n]) for n in range(count)],
        "tags": [["a", "b"]] * count,
        "address": [{"street": "High"}] * count,
        "guid": pa.array([uuid.UUID(int=n).bytes for n in range(count)], pa.uuid()),
    }
    table = read(parquet(columns | odd | {"city": [city.encode() for city in columns["city"]]}))
    assert_same(table, read(CLEAN))
    assert "bytes" in column(table, "photo").reason
    assert "lists" in column(table, "tags").reason
    with refused("nested_value", "'tags'"):
        read(parquet(columns | odd), "tags")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("again", [HEADER, [name.upper() for name in HEADER]])
@pytest.mark.parametrize("quoting", [0, 1])
def test_the_header_of_a_second_export_is_skipped_and_named(mark, again, quoting):
    parts = ([HEADER, *ROWS[:25]], [again, *ROWS[25:]])
    joined = "".join(mark + write(part, quoting=quoting) for part in parts)
    table = read(joined)
    assert_same(table, read(CLEAN))
    assert "line 27" in warning(table, "lines_skipped")
    assert len(score_matrix(features_for(CLEAN), joined)) == len(ROWS)


def test_a_second_export_in_another_order_is_refused():
    with refused("columns_differ", "Line 42"):
        read(CLEAN + write([HEADER[::-1], ROWS[0][::-1]]))


def test_a_row_of_ticks_that_repeat_the_names_is_a_row():
    rows = [["fever", "cough"], ["fever", ""], ["", "cough"], ["fever", "cough"], ["fever", ""]]
    assert read(write(rows), None, header=True).profile.rows == 4


def packed(*files):
    with pack([(f"part {n}", as_file(file)) for n, file in enumerate(files, 1)]) as archive:
        archive.seek(0)
        return archive.read()


def test_files_with_the_same_columns_make_one_table():
    backwards = [row[::-1] for row in [[name.title() for name in HEADER], *ROWS[10:20]]]
    parts = [
        write([HEADER, *ROWS[:10]]),
        "Export of May\n\n" + write(backwards, delimiter="\t"),
        workbook([HEADER, *ROWS[20:30]]),
        gzip.compress(as_lines(HEADER, ROWS[30:]).encode()),
    ]
    table = read(packed(*parts))
    assert_same(table, read(CLEAN))
    assert "'part 4'" in warning(table, "files_joined")
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._1", b"\0\5")
        for number, part in enumerate(parts):
            archive.writestr(f"2024/{number}", part)
    assert_same(read(file.getvalue()), read(CLEAN))


def test_a_fault_in_one_of_several_files_names_that_file_and_its_line():
    with refused("columns_differ", "'part 2'", "lacks 'age'", "adds 'years'"):
        read(packed(CLEAN, CLEAN.replace("age", "years", 1)))
    with refused("not_a_number", "File 'part 2': Line 3, column 'age'"):
        read(packed(CLEAN, write([HEADER, ROWS[0], ["old", *ROWS[1][1:]]])))
