"""Files saved in other ways read as the clean file does, for training and for scoring."""

import bz2
import csv
import gzip
import io
import unicodedata
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from rarecast_models.features.training_data import training_data
from tests.input.tables import (
    CLEAN,
    HEADER,
    ROWS,
    assert_same,
    codes,
    column,
    features_for,
    parquet,
    read,
    record_matrix,
    refused,
    score_matrix,
    values,
    warning,
    with_column,
    workbook,
    write,
)

TABLE = [HEADER, *ROWS]
LINES = CLEAN.splitlines()
QUOTED = write(TABLE, quoting=csv.QUOTE_ALL)


def zipped(data: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/table.csv", data)
    return file.getvalue()


def with_amounts(spell, delimiter=";") -> str:
    rows = [[age, amount and spell(amount), *rest] for age, amount, *rest in ROWS]
    return write([HEADER, *rows], delimiter=delimiter)


def european(text: str) -> str:
    return text.translate(str.maketrans(",.", ".,"))


DIALECTS = {
    "semicolons": write(TABLE, delimiter=";"),
    "tabs": write(TABLE, delimiter="\t"),
    "bars": write(TABLE, delimiter="|"),
    "spaces": QUOTED.replace('","', '"   "'),
    "space after separator": CLEAN.replace(",", ", "),
    "space before quote": QUOTED.replace(",", ", "),
    "padding": CLEAN.replace(",", " \t,\t "),
    "quotes everywhere": QUOTED,
    "sep line": "sep=;\r\n" + write(TABLE, delimiter=";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:99].encode()) + gzip.compress(CLEAN[99:].encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN.encode()),
    "parquet": parquet(dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))),
    "xlsx": workbook(TABLE),
    "xlsx with title": workbook([["Report"], [], *([None, *row] for row in TABLE)]),
    "xlsx after a cover sheet": workbook([["Exported today"]], TABLE),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-8 mark and quotes": QUOTED.encode("utf-8-sig"),
    "utf-16": write(TABLE, delimiter="\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": "".join(line + ["\n", "\r\n", "\r"][n % 3] for n, line in enumerate(LINES)),
    "no last line end": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("\n", "\n   \n"),
    "separators below": CLEAN + ",,,,\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in rows": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",\n",
    "trailing separator in one row": "\n".join([*LINES[:7], LINES[7] + ",", *LINES[8:]]),
    "title": "Claims, 2024\n\n" + CLEAN,
    "padded title": "Claims,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported by,Ann\nRows,40\n# filter: none\n" + CLEAN,
    "group names above header": "Person,,Place,,Outcome\n" + CLEAN,
    "totals": CLEAN + f"Total,{sum(row[1] or 0 for row in ROWS)},,,\n",
    "header case": CLEAN.replace(LINES[0], LINES[0].upper()),
    "label spellings": CLEAN.replace("fraud", "FRAUD ", 1).replace("legit", "Legit.", 2),
    "category spellings": CLEAN.replace("Oslo", "OSLO", 2).replace("New York", "new\xa0 york", 1),
    "decomposed accent": CLEAN.replace("ü", unicodedata.normalize("NFD", "ü"), 3),
    "column order": write(row[::-1] for row in TABLE),
    "whole numbers with a point": write([HEADER, *([float(r[0]), *r[1:]] for r in ROWS)]),
    "decimal commas": with_amounts(lambda amount: european(str(amount))),
    "quoted decimal commas": with_amounts(lambda amount: european(str(amount)), ","),
    "grouped": with_amounts("{:,.2f}".format, ","),
    "grouped with points": with_amounts(lambda amount: european(f"{amount:,.2f}")),
    "dollars": with_amounts("${:,.2f}".format, ","),
    "exponents": with_amounts("{:.18e}".format),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_trains_as_the_clean_file(name):
    assert_same(read(DIALECTS[name]), read(CLEAN))


@pytest.mark.parametrize("name", DIALECTS)
def test_scores_as_the_clean_file(name):
    clean = training_data(read(CLEAN))
    np.testing.assert_array_equal(score_matrix(clean.features, DIALECTS[name]), clean.sample.matrix)


@pytest.mark.parametrize("name", DIALECTS)
def test_header_is_found_without_a_target(name):
    profile = read(DIALECTS[name], target=None).profile
    assert sorted(column.name.lower() for column in profile.columns) == sorted(HEADER)
    assert profile.rows == len(ROWS)


def test_clean_file_is_read_rightly():
    table = read(CLEAN)
    for place, name in enumerate(HEADER[:-1]):
        assert values(table, name) == [row[place] for row in ROWS]
    assert table.profile.classes == {"fraud": 8, "legit": 32}
    assert table.profile.warnings == []


def test_rows_of_separators_are_no_training_rows():
    assert_same(read("\n".join([*LINES[:9], ",,,,", *LINES[9:]])), read(CLEAN))


def test_profile_gives_the_settings_and_what_was_skipped():
    table = read(gzip.compress(("Claims\n\n" + DIALECTS["decimal commas"]).encode("utf-16")))
    assert table.profile.settings.model_dump() == {
        "format": "csv",
        "compression": "gzip",
        "encoding": "utf-16",
        "delimiter": ";",
        "header_line": 3,
        "sheet": None,
    }
    assert column(table, "amount").decimal == ","
    assert "line 1" in warning(table, "lines_skipped")
    assert "line 42" in warning(read(DIALECTS["totals"]), "lines_skipped")


def test_a_shop_named_total_is_no_row_of_totals():
    assert read("shop,paid,label\nAral,5,0\nEsso,7,1\nAral,9,0\nTotal,3,1\n").profile.rows == 4


@pytest.mark.parametrize("name", ["TSH [mIU/L]", "amount, EUR", "年龄", 'size 5"', "a;b", "2019"])
def test_headers_are_returned_as_written(name):
    assert features_for(with_column([3, 9, 4, 7], name)).schema.feature_names[0] == name


def test_names_that_differ_only_in_case_stay_apart():
    features = features_for("t,T,label\n1,50,a\n5,70,b\n3,60,a\n")
    row = record_matrix(features, [{"T": 55, "t": 2}])[0]
    assert dict(zip(features.names, row, strict=True)) == {"t": 2, "T": 55}


def test_table_of_words_has_its_header_found():
    table = read("Survey\ncolour,size\nred,big\nblue,small\nred,small\n", target=None)
    assert [column.name for column in table.profile.columns] == ["colour", "size"]


def test_options_override_the_guesses():
    odd = 'a "title\nage~amount\n' + write(TABLE, delimiter="~")
    assert_same(read(odd, delimiter="~", header_line=3), read(CLEAN))
    assert column(read("1,2\n5,6\n7,9\n", None, header=True), "2").maximum == 9


def test_sheet_is_chosen_by_option_and_named():
    book = workbook(TABLE, TABLE[:11])
    assert codes(read(book).profile.warnings) == ["other_sheets"]
    assert read(book, sheet="sheet 2").profile.rows == 10
    with refused("sheet_not_found", "'Sheet 2'"):
        read(book, sheet="Shet 2")


def test_sheet_errors_name_the_row_of_the_sheet():
    rows = [
        [],
        [],
        HEADER,
        [20, 1.5, "two\nlines", "no", "legit"],
        *ROWS,
        ["ask Ann", *ROWS[1][1:]],
    ]
    with refused("not_a_number", "Row 45", "ask Ann"):
        read(workbook(rows))


def test_stored_numbers_keep_their_point_beside_text_with_commas():
    book = workbook([["x", "y", "label"], [1.234, "1,5", "a"], [2.125, "2,5", "b"]])
    for table in (read(book), read(book, decimal=",")):
        assert (values(table), values(table, "y")) == ([1.234, 2.125], [1.5, 2.5])


def test_parquet_types_read_as_their_text_would():
    stored = {
        "small": pa.array([0.1, None, 2.7], pa.float32()),
        "money": [Decimal("1.50"), Decimal("2.25"), Decimal("3.00")],
        "flag": [True, False, None],
        "kind": pa.array(["a,b", 'c"d', "a,b"]).dictionary_encode(),
        "day": [date(2024, 1, 31), date(2024, 3, 2), None],
        "at": pa.array(
            [datetime(2024, 1, 1, h) for h in (1, 5, 9)], pa.timestamp("ns", "Asia/Tokyo")
        ),
        "label": [0.0, 1.0, 0.0],
    }
    text = (
        "small,money,flag,kind,day,at,label\n"
        '0.1,1.5,true,"a,b",2024-01-31,2024-01-01 01:00,0\n'
        ',2.25,false,"c""d",2024-03-02,2024-01-01 05:00,1\n'
        '2.7,3,,"a,b",,2024-01-01 09:00,0\n'
    )
    assert_same(read(parquet(stored)), read(text))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_long_file_is_read_across_blocks_with_its_own_line_numbers(end):
    rows = [[row % 97, f'two{end}lines, "{row % 7}"' + "." * 60, row % 2] for row in range(30_000)]
    text = write([["x", "note", "label"], *rows], lineterminator=end)
    assert len(text) > 2**21
    table = read(text)
    assert values(table) == [row[0] for row in rows]
    assert column(table, "note").distinct == 7
    with refused("ragged_row", "Line 60002 "):
        read(text + "1,2" + end)


def test_rows_joined_by_two_stray_quotes_are_warned_about():
    table = read('x,note,label\n9,d,q\n1,"a,p\n5,b,q\n3,c",p\n4,"two\nlines",p\n')
    assert "line 3 runs over 3 lines" in warning(table, "joined_rows")
    assert not warning(read('x,note,label\n9,d,q\n4,"two\nlines",p\n'), "joined_rows")


def test_nulls_in_parquet_of_one_column_keep_their_place():
    matrix = score_matrix(features_for("x,label\n1,a\n5,b\n"), parquet({"x": [1, None, 3, None]}))
    np.testing.assert_array_equal(matrix[:, 0], [1, np.nan, 3, np.nan])


def test_parquet_uuids_are_ids():
    ids = pa.array([bytes([n]) * 16 for n in range(3)], pa.uuid())
    table = read(parquet({"id": ids, "x": [1, 5, 3], "label": ["a", "b", "a"]}))
    assert column(table, "id").reason == "looks like an id"
