"""Scoring and evaluating: records and files by a trained model's schema."""

import json
import subprocess
import sys
from dataclasses import astuple
from decimal import Decimal

import numpy as np
import pytest

from rarecast_models.encoding.records import RecordReader
from rarecast_models.features.training_data import training_data
from tests.input.tables import (
    CLEAN,
    HEADER,
    ROWS,
    codes,
    encode,
    features_for,
    parquet,
    read,
    record_matrix,
    refused,
    score,
    score_matrix,
    with_column,
    workbook,
    write,
)

RECORD = {"age": 41, "amount": 1500.5, "city": "Oslo", "member": "no"}


@pytest.fixture(scope="module")
def features():
    return features_for(CLEAN)


def cell(features, value):
    """Encode a value of the column x, and return what the model sees."""
    place = features.names.index("x")
    found = record_matrix(features, [{"x": value, "other": "a"}])[0, place]
    names = features.category_names[place]
    return None if np.isnan(found) else names[int(found)] if names else found


def test_records_encode_as_the_training_rows_alone_or_together():
    data = training_data(read(CLEAN))
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    together = encode(data.features, records)
    alone = np.vstack([record_matrix(data.features, [record]) for record in records])
    np.testing.assert_array_equal(together.values, data.sample.matrix)
    np.testing.assert_array_equal(alone, data.sample.matrix)
    assert (together.ids, together.row_warnings, together.warnings) == (None, {}, [])
    assert together.values.flags.c_contiguous
    assert data.sample.categorical.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    "change",
    [{"age": 41.0}, {"age": " 41 "}, {"amount": "1,500.50"}, {"city": "OSLO "}, {"member": False}],
)
def test_spellings_of_a_record(features, change):
    first, second = record_matrix(features, [RECORD, RECORD | change]).tolist()
    assert first == second


def test_fields_match_in_any_order_and_case(features):
    other = {f" {name.upper()}": value for name, value in reversed(RECORD.items())}
    encoded = encode(features, [RECORD, other])
    assert (encoded.values[0].tolist(), encoded.warnings) == (encoded.values[1].tolist(), [])


@pytest.mark.parametrize("gap", [None, "", "?", float("nan")])
def test_gaps(features, gap):
    encoded = encode(features, [dict.fromkeys(RECORD, gap)])
    assert np.isnan(encoded.values).all()
    assert encoded.row_warnings == {}


def test_no_records(features):
    assert record_matrix(features, []).shape == (0, 4)


@pytest.mark.parametrize("pair", [("t", "f"), ("TRUE", "FALSE"), ("yes", "no"), ("Y", "N"), (1, 0)])
def test_booleans(pair):
    features = features_for(with_column([*pair, "", *pair]))
    assert [cell(features, value) for value in (True, False, "true", 0)] == [*pair, *pair]


@pytest.mark.parametrize("cells", [["F", ""], ["F", "M"], ["0", "1", "many"]])
def test_not_booleans(cells):
    assert cell(features_for(with_column(cells * 3)), False) is None


def test_numbers_find_their_category():
    features = features_for(with_column(["0742", "2", "0.50", "more", str(10**18 + 1)] * 2))
    found = [cell(features, value) for value in (742, 2.0, "2.0", 0.5, 10**18 + 1, 10**18 + 2)]
    assert found == ["0742", "2", "2", "0.50", str(10**18 + 1), None]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"age": "old"}, "not_a_number"),
        ({"age": True}, "not_a_number"),
        ({"age": "41%"}, "not_a_number"),
        ({"age": float("inf")}, "not_a_number"),
        ({"age": 10**5000}, "not_a_number"),
        ({"amount": "1,500"}, "ambiguous_number"),
        ({"age": [41]}, "nested_value"),
        ({"city": {"name": "Oslo"}}, "nested_value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_value_names_its_record_and_field(features, change, code):
    for before in (0, 2):
        with refused(code, f"Record {before + 1}, field {next(iter(change))!r}"):
            encode(features, [RECORD] * before + [RECORD | change])


@pytest.mark.parametrize("item", [None, 5, "text", [1, 2]])
def test_not_an_object(features, item):
    with refused("not_an_object", "Record 2"):
        encode(features, [RECORD, item])


def test_absent_feature(features):
    record = {name.replace("city", "citty"): value for name, value in RECORD.items()}
    with refused("missing_feature", "Record 2 lacks 'city'", "'citty'"):
        encode(features, [RECORD, record])
    with refused("missing_feature", "header lacks 'city'", "'citty'"):
        score(features, write([record, record.values()]))


def test_unknown_fields_are_listed_once_and_briefly(features):
    record = RECORD | {"LABEL": "x"} | {f"extra {n:03}" + "x" * 99: [n] for n in range(500)}
    from_file = score(features, write([record, record.values()]))[0]
    for encoded in (encode(features, [record] * 3), from_file):
        assert codes(encoded.warnings) == ["unknown_fields"]
        assert "490 more" in encoded.warnings[0].message
        assert len(encoded.warnings[0].message) < 1000


def test_warnings_go_on_their_own_rows(features):
    changes = [{"age": 80}, {"city": "Rome"}, {"age": 455}, {"amount": "<1000"}]
    records = [RECORD | change for change in changes]
    from_file = score(features, write([RECORD, *(record.values() for record in records)]))[0]
    for encoded in (encode(features, records), from_file):
        found = {row: codes(notices) for row, notices in encoded.row_warnings.items()}
        assert found == {1: ["unseen_category"], 2: ["out_of_range"], 3: ["limit_values"]}
        assert np.isnan(encoded.values[1, 2])
        assert encoded.values[2, 0] == 455


def test_later_times_are_not_out_of_range():
    features = features_for(CLEAN, time_column="age")
    assert encode(features, [RECORD | {"age": 9999}]).row_warnings == {}


def test_ids_are_returned_as_sent():
    features = features_for(with_column("pqrs", "ref"), id_column="ref")
    ids = [10**19 + 1, "007", "=cmd()", None]
    records = [{"other": "a", "ref": ref} for ref in ids] + [
        {"other": "a"},
        {"other": "a", "REF": 1},
    ]
    assert encode(features, records).ids == [*ids, None, 1]
    assert score(features, with_column(ids, "ref"))[0].ids == [str(10**19 + 1), *ids[1:]]
    assert score(features, "other\na\nb\n")[0].ids == [None, None]
    with refused("nested_value", "'ref'"):
        encode(features, [{"other": "a", "ref": [1]}])


def test_missing_words_are_remembered():
    features = features_for(with_column([3, "refused", -999, 9]), missing=["refused", "-999"])
    assert [cell(features, value) for value in ("Refused", -999, 4)] == [None, None, 4]
    assert np.isnan(score_matrix(features, with_column(["refused", -999]))[:, 0]).all()


def test_another_currency_is_refused():
    features = features_for(with_column(["$5", "$9"]))
    assert (cell(features, "USD 7"), cell(features, 7)) == (7, 7)
    with refused("not_a_number", "in $"):
        cell(features, "7 €")


def test_model_trained_on_decimal_commas_reads_points():
    features = features_for(with_column(["1234,5", "2,25", "7"], delimiter=";"))
    assert [cell(features, text) for text in ("2.5", "1.234", "2,5", "1,234")] == [2.5, 1.234] * 2
    assert score_matrix(features, with_column(["1.234"]))[0, 0] == 1.234
    assert score_matrix(features, with_column(["1.234", "2.5"], delimiter=";"))[0, 0] == 1.234
    with refused("ambiguous_number", "Line 2"):
        score(features, with_column(["1,234"]))


def test_a_point_that_grouped_thousands_in_training_is_never_read_as_decimal_unasked():
    features = features_for(with_column(["1.234,5", "2,25", "7"], delimiter=";"))
    assert score_matrix(features, with_column(["1.234"], delimiter=";"))[0, 0] == 1234
    assert score_matrix(features, with_column(["1.234", "2.5"]))[0, 0] == 1.234
    assert cell(features, 1.234) == 1.234
    with refused("ambiguous_number", "Record 1"):
        cell(features, "1.234")
    with refused("ambiguous_number", "Line 2"):
        score(features, with_column(["1.234", "2.5"], delimiter=";"))


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("between", [0, 200_000])
def test_another_row_never_changes_a_number(delimiter, between):
    features = features_for(with_column([1.5, 2000]))
    assert score_matrix(features, with_column(["2.900"], delimiter=delimiter))[0, 0] == 2.9
    conflict = with_column(["2.900", *[7] * between, "12,5"], delimiter=delimiter)
    with refused("ambiguous_number", "Line 2", "'2.900'", "decimal"):
        score(features, conflict)
    assert score_matrix(features, conflict, decimal=",")[[0, -1], 0].tolist() == [2900, 12.5]


def test_a_file_in_another_convention_throughout_reads():
    features = features_for(with_column([1.5, 2000]))
    text = with_column(["1,234"] * 200_000 + ["1.234,5"], delimiter=";")
    assert score_matrix(features, text)[[0, -1], 0].tolist() == [1.234, 1234.5]


def test_stored_numbers_are_never_in_doubt():
    features = features_for(with_column(["1.234,5", "2,25", "7"], delimiter=";"))
    book = workbook([["x", "other"], [1.234, "a"], ["2.900", "a"], ["12,5", "a"]])
    assert score_matrix(features, book, decimal=",")[:, 0].tolist() == [1.234, 2900, 12.5]
    table = parquet({"x": [Decimal("1.234")], "other": ["a"]})
    assert score_matrix(features, table, decimal=",")[0, 0] == 1.234


SALES = "shop,paid,tip\nAral,5,1\nEsso,7,2\nAral,9,1\n"


@pytest.mark.parametrize(
    ("trained", "last", "is_record"),
    [
        ("Total", "Total,2900.00,", True),
        ("Total", "TOTAL,21,4", True),
        ("Shell", "Total,2900.00,", True),
        ("Shell", "Total,21,4", False),
        ("Total", ",Total,4", False),
    ],
)
def test_a_last_row_is_totals_only_if_it_cannot_be_a_record(trained, last, is_record):
    features = features_for(f"shop,paid,tip,label\n{trained},3,1,a\nAral,5,2,b\nEsso,9,4,a\n")
    (rows,) = score(features, f"{SALES}{last}\n")
    assert (len(rows), codes(rows.warnings)) == ((4, []) if is_record else (3, ["lines_skipped"]))


def test_totals_of_a_long_file_add_up_all_of_it():
    features = features_for("shop,paid,label\nAral,5,b\nEsso,9,a\n")
    text = "shop,paid\n" + "Aral,5\n" * 400_000 + "Total,2000000\n"
    assert sum(map(len, score(features, text))) == 400_000


def test_rows_of_separators_between_records_keep_their_place(features):
    encoded = score(
        features, "age,amount,city,member\n41,1500,Oslo,no\n,,,\n\n42,1500,Oslo,no\n,,,\n"
    )[0]
    np.testing.assert_array_equal(encoded.values[:, 0], [41, np.nan, 42])
    assert codes(encoded.row_warnings[1]) == ["empty_row"]


def test_rows_of_separators_keep_their_place_across_blocks():
    text = "x,other\n1,a\n" + ("," + " " * 30 + "\n") * 80_000 + "2,b\n"
    matrix = score_matrix(features_for(with_column([1, 5])), text)
    assert (len(matrix), matrix[0, 0], matrix[-1, 0]) == (80_002, 1, 2)


def test_file_of_one_column():
    features = features_for("net weight,label\n1.5,a\n7,b\n")
    assert score_matrix(features, "net weight\n1,5\n2,5\n").tolist() == [[1.5], [2.5]]


def test_bad_cell_names_its_line(features):
    with refused("not_a_number", "Line 4, column 'age'", "'old'"):
        score(features, "age,amount,city,member\n41,1,Oslo,no\n\nold,1,Oslo,no\n")


def test_the_schema_learns_nothing_from_labels(features):
    swapped = write([HEADER, *([*row[:-1], "ab"[n % 7 == 0]] for n, row in enumerate(ROWS))])
    assert astuple(features_for(swapped).schema) == astuple(features.schema)


def test_rows_carry_their_id_entities_and_time():
    header = ["ref", "card", "at", "paid", "label"]
    cells = [[f"r{n}", f"c{n % 3}", f"2024-01-{n + 1:02}", n * 7 % 5, n % 2] for n in range(9)]
    text = write([header, *cells])
    table = read(text, id_column="ref", group_column="card", time_column="at", ignore=["at"])
    features, records = (
        training_data(table).features,
        [dict(zip(header, c, strict=True)) for c in cells],
    )
    assert features.names == ("paid",)
    scored = [
        encode(features, records),
        RecordReader(features.schema).from_json(json.dumps(records).encode()),
        *score(features, text),
    ]
    for rows in (*scored, table.rows(np.arange(9))):
        assert rows.entities == {"card": [row[1] for row in cells]}
        assert rows.times.tolist() == [1704067200 + 86400 * n for n in range(9)]
    assert [rows.ids for rows in scored] == [[row[0] for row in cells]] * 3
    for bare in (encode(features, [{"paid": 1}]), *score(features, "paid\n1\n")):
        assert (bare.ids, bare.entities, np.isnan(bare.times[0])) == (
            [None],
            {"card": [None]},
            True,
        )


def test_reading_loads_no_training_library(tmp_path):
    (tmp_path / "table").write_bytes(parquet({"x": [1.5, 7], "label": ["a", "b"]}))
    script = (
        "import sys; from rarecast_models import read_table\n"
        "print(read_table(open(sys.argv[1], 'rb'), 'label').profile.rows)\n"
        "print(*{'pandas', 'sklearn', 'lightgbm'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "table"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == [
        "2"
    ]
