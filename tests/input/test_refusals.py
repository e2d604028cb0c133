"""What cannot be read safely is refused, with the cause, the line and the remedy."""

import gzip
import io
import zipfile

import openpyxl
import pytest
from pydantic import ValidationError

from rarecast_models.errors import LimitError
from rarecast_models.features.training_data import training_data
from rarecast_models.profiling.table import read_table
from rarecast_models.reading.options import Limits, TableOptions
from tests.input.tables import (
    CLEAN,
    HEADER,
    ROWS,
    assert_same,
    parquet,
    read,
    refused,
    values,
    with_column,
    workbook,
    write,
)

LINES = CLEAN.splitlines()


def with_line(number: int, text: str, lines=LINES) -> str:
    return "\n".join([*lines[: number - 1], text, *lines[number:]]) + "\n"


@pytest.mark.parametrize("line", [2, 17, 41])
@pytest.mark.parametrize("text", ["30,5,Oslo,no", "30,5,Oslo,Norway,no,legit", "30"])
def test_ragged_row(line, text):
    with refused("ragged_row", f"Line {line} has {text.count(',') + 1} fields", "5 columns"):
        read(with_line(line, text))


def test_line_numbers_count_titles_and_blank_lines():
    with refused("ragged_row", "Line 11 "):
        read("sep=,\nTitle\n\n" + with_line(7, "\n30,5"))


def test_a_shift_into_an_empty_last_cell_is_no_trailing_separator():
    with refused("ragged_row", "Line 4 "):
        read("label,name,note\na,Ann,\nb,Bo,x\na,Smith, J,\nb,Cy,\n")


def test_short_row_among_trailing_separators():
    with refused("ragged_row", "Line 9 "):
        read(with_line(9, "30,Oslo,no,legit,", [line + "," for line in LINES]))


def test_header_with_a_name_too_few():
    with refused("ragged_row", "Line 2 "):
        read(with_line(1, "amount,city,member,label"))


@pytest.mark.parametrize("text", ['30,5,Oslo,no,"legit', '30,5,"Oslo,no,legit'])
@pytest.mark.parametrize("later", ["30,5,Oslo,no,legit", '30,5,"Oslo",no,"legit"'])
def test_unclosed_quote(text, later):
    with refused("unclosed_quote", "line 6"):
        read(with_line(6, text) + later)


def test_quotes_inside_a_value_are_plain_characters():
    table = read('x,label\n5" pipe,a\n"Big" Joe,b\n5" pipe,b\n')
    assert values(table) == ['5" pipe', '"Big" Joe', '5" pipe']


@pytest.mark.parametrize(("city", "encoding"), [("Zürich", "cp1252"), ("北京", "gb18030")])
def test_other_encodings_are_refused_until_named(city, encoding):
    text = "\r\n" + CLEAN.replace("Zürich", city)
    with refused("wrong_encoding", "Line 3 ", "encoding", encoding):
        read(text.encode(encoding))
    assert_same(read(text.encode(encoding), encoding=encoding), read(text))


def test_bad_byte_far_down_has_its_line():
    with refused("wrong_encoding", "Line 300002 "):
        read(b"x,label\n" + b"1,a\n2,b\n" * 150_000 + b"3,\xe9t\xe9\n")


def test_utf16_without_a_mark():
    plain = CLEAN.replace("ü", "u")
    with refused("wrong_encoding", "utf-16-le"):
        read(plain.encode("utf-16-le"))
    assert_same(read(plain.encode("utf-16-le"), encoding="utf-16-le"), read(plain))


@pytest.mark.parametrize("delimiter", [",", " "])
def test_no_header_until_the_option_says_so(delimiter):
    text = write([[row[0], row[3], row[4]] for row in ROWS], delimiter=delimiter)
    for target in (None, "label"):
        with refused("no_header", "Line 1", "header to false"):
            read(text, target)
    assert values(read(text, "column_3", header=False), "column_1") == [row[0] for row in ROWS]


def test_no_header_in_a_table_of_words():
    with refused("no_header"):
        read(write(row[2:] for row in ROWS), target=None)


def test_row_of_units():
    with refused("second_header", "Line 2", "'years'"):
        read(write([HEADER, ["years", "EUR", "", "", ""], *ROWS[:10]]))


def test_duplicate_names():
    with refused("duplicate_columns", "line 1", "'age'"):
        read(with_line(1, "age,amount, age ,member,label"))


@pytest.mark.parametrize(
    "data", ["", "\n \n", "x,label", "x,label\n,\n", gzip.compress(b"", mtime=0), workbook([])]
)
def test_no_rows(data):
    with refused("no_rows"):
        read(data)


@pytest.mark.parametrize("data", [b"%PDF-1.7", b"\xd0\xcf\x11\xe0\xa1\xb1", "<!DOCTYPE html><p>"])
def test_other_formats(data):
    with refused("unsupported_format", "CSV"):
        read(data)


@pytest.mark.parametrize(
    "whole",
    [gzip.compress(CLEAN.encode()), workbook([HEADER, *ROWS]), parquet({"label": ["a", "b"]})],
    ids=["gzip", "xlsx", "parquet"],
)
def test_file_cut_short(whole):
    with refused("damaged_file"):
        read(whole[:-9])


def test_a_table_of_nested_columns_has_nothing_to_learn_from():
    with refused("no_features", "'x' holds lists"):
        read(parquet({"x": [[1], [2]], "label": ["a", "b"]}))


def test_target_not_found_lists_near_names():
    with refused("target_not_found", "Did you mean 'label'?"):
        read(CLEAN, "lable")


def test_one_class():
    with refused("one_class", "'legit'"):
        read(CLEAN.replace("fraud", "LEGIT"))


def test_no_labels():
    with refused("no_labels", "'label'"):
        read("x,label\n1,\n5,NA\n")


def test_continuous_target_unless_declared_categorical():
    for name in ("amount", "age"):
        with refused("continuous_target", repr(name)):
            read(CLEAN, name)
    assert len(read(CLEAN, "age", categorical=["age"]).profile.classes) == 40


def test_no_feature():
    with refused("no_features", "'id' looks like an id", "'site' has one value"):
        read("id,site,label\n1,x,a\n2,x,b\n3,x,a\n")


def test_training_needs_a_target():
    with refused("no_target"):
        training_data(read(CLEAN, target=None))


@pytest.mark.parametrize(
    ("options", "code", "word"),
    [
        ({"ignore": ["citty"]}, "column_not_found", "'city'"),
        ({"group_column": "zzz"}, "column_not_found", "'member'"),
        ({"ignore": ["Label"]}, "conflicting_options", "'label'"),
        ({"numeric": ["age"], "categorical": ["age"]}, "conflicting_options", "'age'"),
        ({"amount_column": "city"}, "not_a_number", "Line 2, column 'city'"),
        ({"time_column": "city"}, "wrong_column_type", "time_column"),
        ({"header_line": 99}, "no_rows", "no data rows"),
    ],
)
def test_bad_options(options, code, word):
    with refused(code, word):
        read(CLEAN, **options)


@pytest.mark.parametrize(
    "options", [{"encoding": "klingon"}, {"encoding": "hex"}, {"delimiter": "ab"}, {"colour": 1}]
)
def test_invalid_options(options):
    with pytest.raises(ValidationError, match=next(iter(options))):
        TableOptions(**options)


def test_too_many_columns():
    with refused("too_many_columns", "2,001", "2,000"):
        read(write([[f"c{n}" for n in range(2001)], range(2001)]), "c0")
    assert len(read(CLEAN, limits=Limits(max_columns=5)).profile.columns) == 5
    for data in (CLEAN, workbook([HEADER, *ROWS]), parquet({name: [1] for name in HEADER})):
        with refused("too_many_columns"):
            read(data, limits=Limits(max_columns=4))


def test_too_many_classes():
    text = write([["x", "label"], *([row % 9, f"c{row % 101}"] for row in range(505))])
    with pytest.raises(LimitError, match="101 classes, over the limit of 100"):
        read(text)
    assert len(read(text, limits=Limits(max_classes=101)).profile.classes) == 101


def test_too_many_classes_are_refused_before_the_end():
    rows = "".join(f"1,class {row}\n" for row in range(1000))
    with refused("too_many_classes"):
        read("x,label\n" + rows * 400 + "a ragged row\n")


class CountedReads(io.BytesIO):
    taken = 0

    def read(self, size=-1):
        data = super().read(size)
        self.taken += len(data)
        return data


def test_large_file_is_refused_unread():
    file = CountedReads(CLEAN.encode())
    with refused("file_too_large", "100 bytes"):
        read_table(file, limits=Limits(max_bytes=100))
    assert file.taken == 0


def test_expanding_file_is_refused_before_its_rows_are_read():
    # The ragged second row would be reported if any row were read.
    text = b"x,label\n1,2,3\n" + b"1,a\n" * 2**22
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("table.csv", text)
    for data in (gzip.compress(text, 6), archive.getvalue()):
        with refused("file_too_large", "after decompression"):
            read(data, limits=Limits(max_bytes=len(text) - 1))
        with refused("ragged_row"):
            read(data, limits=Limits(max_bytes=len(text)))


def test_parquet_that_expands_is_refused():
    with refused("file_too_large"):
        read(parquet({"x": [1] * 10**5, "label": ["a"] * 10**5}), limits=Limits(max_bytes=10**5))


def test_far_off_cell_in_a_workbook_is_refused_before_loading():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ALL1000000"] = "x", 1
    book.save(file := io.BytesIO())
    with refused("file_too_large"):
        read(file.getvalue())


def test_endless_line():
    with refused("row_too_long", "Line 6 "):
        read(with_column([3, 9, 4, 7]) + "x" * 11 * 2**20)
