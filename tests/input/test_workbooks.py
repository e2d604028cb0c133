"""Workbooks, read as their owners see them."""

import io
from datetime import date, datetime

import openpyxl
import pytest
import xlwt

from tests.input.tables import (
    CLEAN,
    HEADER,
    ROWS,
    assert_same,
    codes,
    column,
    features_for,
    read,
    refused,
    score,
    score_matrix,
    values,
    warning,
    with_column,
    workbook,
    write,
)


def xlsx(rows, formats=(), merges=(), at=(0, 0)):
    """`formats` has one for each column, and a merge is a column with its first and last row."""
    book = openpyxl.Workbook()
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            cell = book.active.cell(at[0] + r + 1, at[1] + c + 1, value)
            cell.number_format = formats[c] if c < len(formats) else cell.number_format
    for c, first, last in merges:
        top, left = at[0] + 1, at[1] + c + 1
        book.active.merge_cells(None, top + first, left, top + last, left)
    book.save(file := io.BytesIO())
    return file.getvalue()


def xls(rows, formats=(), merges=(), at=(0, 0)):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    styles = [xlwt.easyxf(num_format_str=text) for text in formats]
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            sheet.write(at[0] + r, at[1] + c, value, *styles[c : c + 1])
    for c, first, last in merges:
        sheet.merge(at[0] + first, at[0] + last, at[1] + c, at[1] + c)
    book.save(file := io.BytesIO())
    return file.getvalue()


def labelled(cells, name="x"):
    rows = [[cell, "abc"[n % 3], ["no", "yes"][n % 2]] for n, cell in enumerate(cells)]
    return [[name, "other", "label"], *rows]


both_formats = pytest.mark.parametrize("book", [xlsx, xls])
anywhere = pytest.mark.parametrize("at", [(0, 0), (3, 2)])


@both_formats
@anywhere
def test_a_workbook_gives_the_table_of_its_csv(book, at):
    assert_same(read(book([HEADER, *ROWS], at=at)), read(CLEAN))


@both_formats
@anywhere
@pytest.mark.parametrize("form", ["0%", "0.00%", "#,##0.0 %;[Red]-0.0 %"])
def test_a_percentage_is_the_number_that_is_shown(book, at, form):
    shares = [0.07, 0.125, -0.3, 0.12345, 1.5] * 2
    shown = with_column(["7%", "12.5%", "-30%", "12.345%", "150%"] * 2)
    saved = book(labelled(shares), [form], at=at)
    assert values(read(saved)) == values(read(shown)) == [7, 12.5, -30, 12.345, 150] * 2
    for trained, scored in ((shown, saved), (saved, shown)):
        assert score_matrix(features_for(trained), scored)[:, 0].tolist() == values(read(shown))


@both_formats
def test_a_model_of_fractions_takes_cells_that_only_look_like_percentages(book):
    shares = [0.07, 0.125, 0.3, 0.9] * 2
    found = score_matrix(features_for(with_column(shares)), book(labelled(shares), ["0%"]))
    assert found[:, 0].tolist() == shares


@both_formats
@pytest.mark.parametrize("form", ['0.0"%"', "0.0", "#,##0.00 [$€-407]", "0.00E+00"])
def test_a_format_that_only_rounds_or_decorates_leaves_the_number(book, form):
    numbers = [7.25, 12.5, 1234.567, 0.001] * 2
    assert values(read(book(labelled(numbers), [form]))) == numbers


@both_formats
def test_codes_keep_the_zeros_that_their_format_pads_them_with(book):
    assert values(read(book(labelled([501, 2134, 90210] * 3), ["00000"]))) == [
        *["00501", "02134", "90210"] * 3
    ]
    assert values(read(book(labelled([38.1, 250, 8.45] * 3), ["000.00"])))[:3] == [
        *["038.10", "250.00", "008.45"]
    ]


@both_formats
def test_dates_and_truth_values_read_as_in_text(book):
    days = [date(2024, 1, 31), datetime(1999, 12, 5, 13, 45), date(2024, 3, 1)] * 2
    assert_same(read(book(labelled(days), ["dd/mm/yy hh:mm"])), read(with_column(days)))
    assert values(read(book(labelled([True, False, False] * 2))))[:2] == ["true", "false"]


@both_formats
@anywhere
def test_a_merged_cell_holds_for_each_of_its_rows(book, at):
    wards = [f"ward {n // 4}" for n in range(16)]
    sparse = [ward if n % 4 == 0 else None for n, ward in enumerate(wards)]
    merges = [(0, first, first + 3) for first in range(1, 17, 4)]
    assert values(read(book(labelled(sparse), merges=merges, at=at))) == wards


@pytest.mark.parametrize(("name", "options"), [("patient_id", {}), ("x", {"group_column": "x"})])
def test_an_id_that_an_export_left_on_its_first_row_only_is_filled_in(name, options):
    table = read(with_column([f"P{n}" * (n % 3 == 0) for n in range(120)], name), **options)
    assert table.structure.entities[name].counts.tolist() == [3] * 40
    assert name in warning(table, "blank_groups")


def test_other_blank_groups_are_named():
    table = read(with_column([f"P{n // 3}" * (n != 7) for n in range(120)]), group_column="x")
    assert "'x' is blank in 1 rows" in warning(table, "blank_groups")


DICTIONARY = [["Field", "Meaning", "Unit"], *([name, f"the {name}", "-"] for name in HEADER)]
TRANSPOSED = [HEADER, [f"the {name} of the row" for name in HEADER]]
SUMMARY = [["label", "rows"], ["fraud", 8], ["legit", 32]]


@pytest.mark.parametrize("first", [DICTIONARY, SUMMARY, TRANSPOSED, [["Exported on Monday"]], []])
@pytest.mark.parametrize("target", ["label", None])
def test_a_sheet_about_the_table_is_not_taken_for_it(first, target):
    table = read(workbook(first, [HEADER, *ROWS]), target)
    assert (table.profile.settings.sheet, table.profile.rows) == ("Sheet 2", len(ROWS))
    assert "'Sheet 1'" in warning(table, "other_sheets")


@pytest.mark.parametrize("error", ["#NAME?", "#DIV/0!", "#WERT!", "#¡VALOR!", "Err:502", "#####"])
@pytest.mark.parametrize("spoilt", [1, 30])
def test_failed_formulas_are_gaps_in_a_column_of_numbers(error, spoilt):
    cells = [error] * spoilt + [n + 0.5 for n in range(10)]
    for file in (with_column(cells), xlsx(labelled(cells))):
        table = read(file)
        assert values(table) == [None] * spoilt + cells[spoilt:]
        assert f"'x' has {spoilt} spreadsheet errors" in warning(table, "error_cells")


def test_a_failed_formula_in_a_scored_file_is_named():
    (rows,) = score(features_for(with_column([1.5, 2, 3])), with_column([2, "#REF!"]))
    assert codes(rows.row_warnings[1]) == ["error_cells"]
    assert 0 not in rows.row_warnings


def test_serial_dates_are_dates_in_a_column_of_dates():
    days = ["2024-01-31", "2024-02-09T12:00:00", "2023-12-25", "2024-03-01"] * 3
    serials = [45322, 45331.5, 45285, 45352] * 3
    digits = [20240131, 20240209120000, 20231225, 20240301] * 3
    clean = read(with_column(days, "visit_date"))
    for cells in (serials, digits, [*days[:6], *serials[6:]], [*days[:6], *digits[6:]]):
        assert_same(read(with_column(cells, "visit_date")), clean)
    features = features_for(with_column(days, "visit_date"))
    scored = (score_matrix(features, with_column(c, "visit_date")) for c in (serials, days))
    assert next(scored).tolist() == next(scored).tolist()


def test_other_numbers_of_that_size_stay_numbers():
    serials = [45322, 45331, 45285, 45352] * 3
    unsure = read(with_column(serials, "seen"))
    assert column(unsure, "seen").type == "number"
    assert "'seen'" in warning(unsure, "dates_as_numbers")
    assert not warning(read(with_column([21000, 45322, 61000] * 3, "salary")), "dates_as_numbers")
    assert column(read(with_column(serials, "date"), numeric=["date"]), "date").type == "number"
    with refused("not_a_date", "9999"):
        score_matrix(
            features_for(with_column(["2024-01-31", "2024-02-09"])),
            write([["x", "other"], [9999, "a"]]),
        )


def test_a_damaged_xls_file_is_refused_by_name():
    with refused("damaged_file", "xls"):
        read(xls([HEADER, *ROWS])[:2000])
