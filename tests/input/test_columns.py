"""Categories, ids, labels, the columns that options name, and what the profile finds."""

import json

import numpy as np
import pytest

from rarecast_models.features.training_data import training_data
from rarecast_models.profiling.duplicates import duplicate_groups
from rarecast_models.profiling.labels import match_label
from rarecast_models.profiling.profile import Profile
from rarecast_models.reading.options import Limits
from tests.input.tables import (
    CLEAN,
    ROWS,
    codes,
    column,
    encode,
    read,
    refused,
    values,
    warning,
    with_column,
    write,
)

RANDOM = np.random.default_rng(0)
SCATTERED = RANDOM.choice(np.arange(20_000, 200_000), 300, replace=False).tolist()


def with_labels(labels, cells=None) -> str:
    cells = [row * 7 % 11 for row in range(len(labels))] if cells is None else cells
    return write([["x", "label"], *zip(cells, labels, strict=True)])


def test_only_empty_and_question_mark_are_missing_categories():
    table = read(with_column(["NA", "DE", "None", "", "?", "NA"]))
    assert values(table) == ["NA", "DE", "None", None, None, "NA"]
    assert (column(table).missing, column(table).distinct) == (2, 3)
    assert column(table).top[0].model_dump() == {"value": "NA", "count": 2}


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("", range(30), "row index"),
        ("Unnamed: 0", [3, 8, 9, 20], "row index"),
        ("n", range(1, 31), "counts the rows"),
        ("n", RANDOM.permutation(300) + 5000, "counts the rows"),
        ("id", [1, 2, 3, 4], "id"),
        ("TransactionID", SCATTERED, "id"),
        ("policy_no", range(500, 590, 3), "id"),
        ("txn", [f"T{number:x}" for number in SCATTERED], "id"),
        ("txn", [10**18 + number for number in range(30)], "id"),
        ("InvoiceID", [*SCATTERED, "C17"], "id"),
        ("x", ["", "NA", "?"], "empty"),
        ("x", [5, "5.0", 5], "one value"),
        ("x", ["F", "f", "F"], "one value"),
    ],
)
def test_unused_columns(name, cells, reason):
    table = read(with_column(cells, name))
    found = table.profile.columns[0]
    assert found.type == "unused"
    assert reason in found.reason
    assert found.reason in warning(table, "unused_column")
    features = training_data(table).features
    assert features.schema.feature_names == ["other"]
    for record in ({"other": "a"}, {"other": "a", found.name: 1, "label": "no"}):
        assert encode(features, [record]).warnings == []


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("salary", SCATTERED),
        ("salary", sorted(SCATTERED)),
        ("amount_paid", SCATTERED),
        ("platelet_number", SCATTERED),
        ("age", range(18, 90)),
        ("year", range(1990, 2024)),
        ("lipid", RANDOM.normal(size=50)),
        ("ticked", ["x", "", "", "", ""] * 4),
    ],
)
def test_real_features_are_kept(name, cells):
    assert column(read(with_column(cells, name)), name).type != "unused"


@pytest.mark.parametrize(
    ("name", "cells"),
    [("Time", range(300)), ("timestamp", range(1_700_000_000, 1_700_003_000, 10))],
)
def test_a_time_that_counts_up_is_the_event_time_and_no_id(name, cells):
    assert read(with_column(cells, name)).profile.event_time == name


def test_a_sole_feature_is_kept_though_it_counts():
    assert values(read(with_labels(["a"] * 25 + ["b"] * 5, range(30)))) == list(range(30))


def test_keep_overrides_the_id_guess():
    assert values(read(with_column([1, 2, 3, 4], "id"), keep=["ID"]), "id") == [1, 2, 3, 4]


def test_a_repeating_patient_id_is_an_entity():
    text = with_column([row // 5 for row in range(200)], "patient_id")
    assert read(text).profile.entities == ["patient_id"]
    assert "'patient_id'" in warning(read(text), "unused_column")


@pytest.mark.parametrize(
    "cells", [["0742", "5411", "742"], ["01", "12"], [str(10**18 + 1), str(10**18 + 2)]]
)
def test_codes_are_kept_as_text(cells):
    table = read(with_column(cells * 5))
    assert values(table) == cells * 5
    assert repr(cells[0]) in warning(table, "codes_as_text")


def test_numeric_overrides_codes():
    assert values(read(with_column(["0742", "0010"]), numeric=["x"])) == [742, 10]


def test_one_padded_age_makes_no_codes():
    assert values(read(with_column(["05", *[20, 31, 47] * 10])))[:2] == [5, 20]


def test_many_merchants_are_a_bounded_category():
    names = [f"Shop {row}" for row in range(50_000)] + ["Shop 7"] * 10_000
    table = read(with_column(names))
    assert (column(table).type, column(table).distinct) == ("category", 50_000)
    assert "50,000" in warning(table, "many_categories")
    data = training_data(table)
    place = data.features.names.index("x")
    assert data.sample.matrix[:, place].max() == 10_000
    assert len(data.features.category_names[place]) == 10_001
    encoded = encode(data.features, [{"x": x, "other": "a"} for x in ("Shop 7", "SHOP 49999")])
    assert (encoded.values[:, place].tolist(), encoded.row_warnings) == ([0, 10_000], {})


def test_labels_take_their_commonest_spelling():
    table = read(with_labels(["ok", "Fraud", "fraud ", "FRAUD", "Fraud", "OK", "ok"]), "LABEL")
    assert (table.profile.target, table.profile.classes) == ("label", {"Fraud": 4, "ok": 3})
    assert training_data(table).sample.labels.tolist() == [1, 0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "3", "3.0", "3", "0"], ("0", "3")),
        (["0.0", "1.0", "1.0"], ("0.0", "1.0")),
        (["01", "1", "None"], ("01", "1", "None")),
        (["=cmd()", "<script>"], ("<script>", "=cmd()")),
    ],
)
def test_labels_are_spelt_as_written(labels, classes):
    assert training_data(read(with_labels(labels))).sample.classes == classes


def test_rows_without_a_label_are_left_out():
    table = read(
        with_labels(["a", "", "b", "?", "NA", "null", "NaN", "a"], [5, 1, 7, 2, 3, 4, 9, 8])
    )
    assert (table.profile.rows, table.profile.unlabelled) == (8, 5)
    assert values(table) == [5, 7, 8]
    assert "5 rows" in warning(table, "unlabelled_rows")
    assert "line 3, 5, 6, 7, 8" in warning(table, "unlabelled_rows")


def test_tiny_class_is_kept_and_named():
    table = read(with_labels(["a", "b"] * 5 + ["c", "c"]))
    assert training_data(table).sample.counts_by_class() == {"a": 5, "b": 5, "c": 2}
    assert "'c' has only 2 rows (line 12, 13)" in warning(table, "tiny_class")


@pytest.mark.parametrize(
    ("label", "classes", "position"),
    [
        (" FRAUD", ["fraud", "ok"], 0),
        (1, ["0.0", "1.0"], 1),
        (3.0, ["0", "3"], 1),
        (True, ["no", "yes"], 1),
    ],
)
def test_match_label(label, classes, position):
    assert match_label(label, classes) == position


def test_unknown_label_lists_near_names():
    with refused("unknown_label", "Did you mean 'fraud'?"):
        match_label("frad", ["fraud", "ok"])


def test_duplicate_groups():
    matrix = np.array([[1, np.nan], [0.0, 2], [1, -np.nan], [-0.0, 2], [np.nan, 1], [1, 0]])
    assert duplicate_groups(matrix).tolist() == [0, 1, 0, 1, 2, 3]


def test_duplicates_are_counted_and_kept():
    cells = RANDOM.integers(2, size=(3000, 13))
    table = read(write([[*"abcdefghijkl", "label"], *cells.tolist()]))
    assert table.profile.duplicates == 3000 - len(np.unique(cells[:, :12], axis=0))
    assert "duplicate_rows" in codes(table.profile.warnings)
    assert len(training_data(table).sample) == 3000


def test_leaks_are_named_and_other_columns_are_not():
    rare = RANDOM.random(6000) < 0.01
    columns = {
        "noise": RANDOM.normal(size=6000),
        "strong": RANDOM.normal(size=6000) + 3 * rare,
        "shop": [f"s{number}" for number in RANDOM.integers(4000, size=6000)],
        "score": RANDOM.random(6000) + rare,
        "status": np.where(rare, "blocked", RANDOM.choice(["open", "new"], 6000)),
        "refund": np.where(rare, RANDOM.random(6000), np.nan),
        "label": rare,
    }
    table = read(write([columns, *zip(*columns.values(), strict=True)]))
    assert table.profile.suspected_leaks == ["score", "status", "refund"]
    assert "'score'" in warning(table, "suspected_leak")
    assert "'status'" in warning(table, "leak_left_out")


def test_columns_with_a_role():
    table = read(
        CLEAN,
        group_column="city",
        time_column="age",
        amount_column="Amount",
        subgroup_column="member",
    )
    data = training_data(table)
    assert data.features.schema.feature_names == ["amount", "member"]
    (groups,) = data.entities
    assert groups.tolist() == (groups[:3].tolist() * 14)[:40]
    assert len(set(groups)) == 3
    assert data.times.tolist() == [row[0] for row in ROWS]
    np.testing.assert_array_equal(data.amounts, np.array([row[1] for row in ROWS], dtype=float))
    assert [data.subgroups[0].names[code] for code in data.subgroups[0].codes] == [
        row[3] for row in ROWS
    ]


def test_ignored_columns_keep_their_role():
    options = {"time_column": "age", "subgroup_column": "member", "id_column": "amount"}
    table = read(CLEAN, ignore=["age", "member"], **options)
    data = training_data(table)
    assert data.features.names == ("city",)
    assert (data.times[1], data.subgroups[0].names[:2]) == (27, ("no", "yes"))
    assert (column(table, "amount").reason, column(table, "amount").missing) == (
        "is the id_column",
        1,
    )


def test_rows_without_a_group_stand_alone():
    groups = training_data(read(with_column(["p", "", "q", "P", ""]), group_column="x")).entities[0]
    assert groups.tolist() == [0, 2, 1, 0, 3]


def test_too_many_subgroups():
    with refused("wrong_column_type", "'age'"):
        read(CLEAN, subgroup_column="age", categorical=["age"], limits=Limits(max_classes=10))


def test_profile_survives_json():
    profile = read(with_column(["1.7e308", "-1.7e308", "", "<5"])).profile
    text = json.dumps(profile.model_dump(mode="json"), allow_nan=False)
    assert Profile.model_validate_json(text) == profile
