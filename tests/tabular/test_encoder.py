"""Scoring and evaluating: records and files through a trained model's encoder."""

import ast
import subprocess
import sys

import numpy as np
import pytest

from rarecast_models.tabular.encoder import Encoder
from rarecast_models.tabular.labelled import read_labelled
from rarecast_models.tabular.options import Limits, TableOptions
from tests.tabular.tables import (
    CLEAN,
    HEADER,
    ROWS,
    as_file,
    codes,
    encoder_for,
    parquet,
    read,
    refused,
    score,
    score_matrix,
    with_column,
    write,
)

RECORD = {"age": 41, "amount": 1500.5, "city": "Oslo", "member": "no"}


@pytest.fixture(scope="module")
def encoder():
    return encoder_for(CLEAN)


def cell(encoder, value):
    """Encode a value of the column x, and return what the model sees."""
    place = encoder.column_names.index("x")
    found = encoder.encode_records([{"x": value, "other": "a"}]).matrix[0, place]
    names = encoder.category_names[place]
    return None if np.isnan(found) else names[int(found)] if names else found


def evaluate(encoder, data, classes=("fraud", "legit"), **more):
    return read_labelled(encoder, as_file(data), classes, TableOptions(), Limits(), **more)


def test_records_encode_as_the_training_rows_alone_or_together():
    data = read(CLEAN).training_data()
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    together = data.encoder.encode_records(records)
    alone = np.vstack([data.encoder.encode_records([record]).matrix for record in records])
    np.testing.assert_array_equal(together.matrix, data.sample.matrix)
    np.testing.assert_array_equal(alone, data.sample.matrix)
    assert (together.ids, together.row_warnings, together.warnings) == (None, {}, [])
    assert together.matrix.flags.c_contiguous
    assert data.sample.categorical.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    "change",
    [{"age": 41.0}, {"age": " 41 "}, {"amount": "1,500.50"}, {"city": "OSLO "}, {"member": False}],
)
def test_spellings_of_a_record(encoder, change):
    first, second = encoder.encode_records([RECORD, RECORD | change]).matrix.tolist()
    assert first == second


def test_fields_match_in_any_order_and_case(encoder):
    other = {f" {name.upper()}": value for name, value in reversed(RECORD.items())}
    encoded = encoder.encode_records([RECORD, other])
    assert (encoded.matrix[0].tolist(), encoded.warnings) == (encoded.matrix[1].tolist(), [])


@pytest.mark.parametrize("gap", [None, "", "?", float("nan")])
def test_gaps(encoder, gap):
    encoded = encoder.encode_records([dict.fromkeys(RECORD, gap)])
    assert np.isnan(encoded.matrix).all()
    assert encoded.row_warnings == {}


def test_no_records(encoder):
    assert encoder.encode_records([]).matrix.shape == (0, 4)


@pytest.mark.parametrize("pair", [("t", "f"), ("TRUE", "FALSE"), ("yes", "no"), ("Y", "N"), (1, 0)])
def test_booleans(pair):
    encoder = encoder_for(with_column([*pair, "", *pair]))
    assert [cell(encoder, value) for value in (True, False, "true", 0)] == [*pair, *pair]


@pytest.mark.parametrize("cells", [["F", ""], ["F", "M"], ["0", "1", "many"]])
def test_not_booleans(cells):
    assert cell(encoder_for(with_column(cells * 3)), False) is None


def test_numbers_find_their_category():
    encoder = encoder_for(with_column(["0742", "2", "0.50", "more", str(10**18 + 1)] * 2))
    found = [cell(encoder, value) for value in (742, 2.0, "2.0", 0.5, 10**18 + 1, 10**18 + 2)]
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
def test_bad_value_names_its_record_and_field(encoder, change, code):
    for before in (0, 2):
        with refused(code, f"Record {before + 1}, field {next(iter(change))!r}"):
            encoder.encode_records([RECORD] * before + [RECORD | change])


@pytest.mark.parametrize("item", [None, 5, "text", [1, 2]])
def test_not_an_object(encoder, item):
    with refused("not_an_object", "Record 2"):
        encoder.encode_records([RECORD, item])


def test_absent_feature(encoder):
    record = {name.replace("city", "citty"): value for name, value in RECORD.items()}
    with refused("missing_feature", "Record 2 lacks 'city'", "'citty'"):
        encoder.encode_records([RECORD, record])
    with refused("missing_feature", "header lacks 'city'", "'citty'"):
        score(encoder, write([record, record.values()]))


def test_unknown_fields_are_listed_once_and_briefly(encoder):
    record = RECORD | {"LABEL": "x"} | {f"extra {n:03}" + "x" * 99: [n] for n in range(500)}
    from_file = score(encoder, write([record, record.values()]))[0]
    for encoded in (encoder.encode_records([record] * 3), from_file):
        assert codes(encoded.warnings) == ["unknown_fields"]
        assert "490 more" in encoded.warnings[0].message
        assert len(encoded.warnings[0].message) < 1000


def test_warnings_go_on_their_own_rows(encoder):
    changes = [{"age": 80}, {"city": "Rome"}, {"age": 455}, {"amount": "<1000"}]
    records = [RECORD | change for change in changes]
    from_file = score(encoder, write([RECORD, *(record.values() for record in records)]))[0]
    for encoded in (encoder.encode_records(records), from_file):
        found = {row: codes(notices) for row, notices in encoded.row_warnings.items()}
        assert found == {1: ["unseen_category"], 2: ["out_of_range"], 3: ["limit_values"]}
        assert np.isnan(encoded.matrix[1, 2])
        assert encoded.matrix[2, 0] == 455


def test_later_times_are_not_out_of_range():
    encoder = encoder_for(CLEAN, time_column="age")
    assert encoder.encode_records([RECORD | {"age": 9999}]).row_warnings == {}


def test_ids_are_returned_as_sent():
    encoder = encoder_for(with_column("pqrs", "ref"), id_column="ref")
    ids = [10**19 + 1, "007", "=cmd()", None]
    records = [{"other": "a", "ref": ref} for ref in ids] + [
        {"other": "a"},
        {"other": "a", "REF": 1},
    ]
    assert encoder.encode_records(records).ids == [*ids, None, 1]
    assert score(encoder, with_column(ids, "ref"))[0].ids == [str(10**19 + 1), *ids[1:]]
    assert score(encoder, "other\na\nb\n")[0].ids == [None, None]
    with refused("nested_value", "'ref'"):
        encoder.encode_records([{"other": "a", "ref": [1]}])


def test_missing_words_are_remembered():
    encoder = encoder_for(with_column([3, "refused", -999, 9]), missing=["refused", "-999"])
    assert [cell(encoder, value) for value in ("Refused", -999, 4)] == [None, None, 4]
    assert np.isnan(score_matrix(encoder, with_column(["refused", -999]))[:, 0]).all()


def test_another_currency_is_refused():
    encoder = encoder_for(with_column(["$5", "$9"]))
    assert (cell(encoder, "USD 7"), cell(encoder, 7)) == (7, 7)
    with refused("not_a_number", "in $"):
        cell(encoder, "7 €")


def test_model_trained_on_decimal_commas_reads_points():
    encoder = encoder_for(with_column(["1.234,5", "2,25", "7"], delimiter=";"))
    assert [cell(encoder, text) for text in ("2.5", "1.234", "2,5", "1,234")] == [2.5, 1.234] * 2
    assert score_matrix(encoder, with_column(["1.234"]))[0, 0] == 1.234
    assert score_matrix(encoder, with_column(["1.234"], delimiter=";"))[0, 0] == 1234
    assert score_matrix(encoder, with_column(["1.234", "2.5"], delimiter=";"))[0, 0] == 1.234
    with refused("ambiguous_number", "Line 2"):
        score(encoder, with_column(["1,234"]))


def test_last_row_of_a_long_file_settles_the_first():
    encoder = encoder_for(with_column([1.5, 2000]))
    batches = score(encoder, with_column(["1.234"] * 200_000 + ["2,5"], delimiter=";"))
    assert len(batches) > 1
    assert sum(len(batch.matrix) for batch in batches) == 200_001
    assert (batches[0].matrix[0, 0], batches[-1].matrix[-1, 0]) == (1234, 2.5)


def test_rows_of_separators_between_records_keep_their_place(encoder):
    encoded = score(
        encoder, "age,amount,city,member\n41,1500,Oslo,no\n,,,\n\n42,1500,Oslo,no\n,,,\n"
    )[0]
    np.testing.assert_array_equal(encoded.matrix[:, 0], [41, np.nan, 42])
    assert codes(encoded.row_warnings[1]) == ["empty_row"]


def test_rows_of_separators_keep_their_place_across_blocks():
    text = "x,other\n1,a\n" + ("," + " " * 30 + "\n") * 80_000 + "2,b\n"
    matrix = score_matrix(encoder_for(with_column([1, 5])), text)
    assert (len(matrix), matrix[0, 0], matrix[-1, 0]) == (80_002, 1, 2)


def test_file_of_one_column():
    encoder = encoder_for("net weight,label\n1.5,a\n7,b\n")
    assert score_matrix(encoder, "net weight\n1,5\n2,5\n").tolist() == [[1.5], [2.5]]


def test_bad_cell_names_its_line(encoder):
    with refused("not_a_number", "Line 4, column 'age'", "'old'"):
        score(encoder, "age,amount,city,member\n41,1,Oslo,no\n\nold,1,Oslo,no\n")


def test_saved_encoder_is_plain_data_and_reads_the_same():
    rows = [[f"2024-0{n}-15 1{n}:00", f"{n * n},5 kg", "ab"[n % 2], n, n % 2] for n in range(1, 9)]
    text = write([["day", "weight", "kind", "ref", "label"], *rows], delimiter=";")
    data = read(text, id_column="ref", amount_column="weight").training_data()
    saved = data.encoder.to_data()
    assert ast.literal_eval(repr(saved)) == saved
    rebuilt = Encoder.from_data(saved)
    np.testing.assert_array_equal(score_matrix(rebuilt, text), data.sample.matrix)
    assert rebuilt.features == data.encoder.features
    assert rebuilt.example() == {"day": "2024-04-15T14:00:00", "weight": 16.5, "kind": "a"}
    example = rebuilt.encode_records([rebuilt.example()])
    assert (example.row_warnings, example.warnings, example.ids) == ({}, [], [None])


def test_encoder_learns_nothing_from_labels(encoder):
    swapped = write([HEADER, *([*row[:-1], "ab"[n % 7 == 0]] for n, row in enumerate(ROWS))])
    assert encoder_for(swapped).to_data() == encoder.to_data()


@pytest.mark.parametrize("ignore", [[], ["amount", "member"]])
def test_labelled_rows_match_the_training_rows(ignore):
    data = read(
        CLEAN, amount_column="amount", subgroup_column="member", ignore=ignore
    ).training_data()
    found = evaluate(data.encoder, CLEAN.upper().replace(",", ";").replace(".", ","))
    np.testing.assert_array_equal(found.matrix, data.sample.matrix)
    np.testing.assert_array_equal(found.labels, data.sample.labels)
    np.testing.assert_array_equal(found.amounts, data.amounts)
    np.testing.assert_array_equal(found.subgroups[0], data.subgroups[0])
    assert found.warnings == []


def test_labelled_rows_of_one_class(encoder):
    text = "age,amount,city,member,truth\n41,1500,Rome,no,Legit\n42,1500,Oslo,no,\n"
    found = evaluate(encoder, text, target="truth")
    assert (found.labels.tolist(), len(found.matrix)) == ([1], 1)
    assert codes(found.warnings) == ["unlabelled_rows", "unseen_category"]


def test_labelled_rows_without_the_amount():
    encoder = encoder_for(CLEAN, amount_column="amount", ignore=["amount"])
    found = evaluate(encoder, "age,city,member,label\n41,Oslo,no,legit\n")
    assert (found.amounts, codes(found.warnings)) == (None, ["column_absent"])


def test_labelled_faults(encoder):
    with refused("unknown_label", "Line 2, column 'label'", "'fraud'"):
        evaluate(encoder, CLEAN.replace("fraud", "frad", 1))
    with refused("target_not_found", "'label'"):
        evaluate(encoder, write([RECORD, RECORD.values()]))


def test_reading_loads_no_training_library(tmp_path):
    (tmp_path / "table").write_bytes(parquet({"x": [1.5, 7], "label": ["a", "b"]}))
    script = (
        "import sys; from rarecast_models.tabular.warm_up import read_table, warm_up; warm_up()\n"
        "print(read_table(open(sys.argv[1], 'rb'), 'label').profile.rows)\n"
        "print(*{'pandas', 'sklearn', 'lightgbm', 'python_calamine'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "table"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == [
        "2"
    ]
