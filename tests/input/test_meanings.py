"""Zones, centuries, nothing, labels and codes: what a cell means beyond its characters."""

from datetime import UTC, datetime

import numpy as np
import pytest

from tests.input.tables import (
    column,
    encode,
    features_for,
    read,
    refused,
    score_matrix,
    values,
    with_column,
    write,
)


def moments(cells, name="x", **options):
    return read(with_column(cells, name), **options).columns[name].values.tolist()


def sent(features, value, name="x", **options):
    rows = encode(features, [{name: value, "other": "a"}], **options)
    return rows.values[0, features.schema.positions[name]]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        "2024-07-09 14:30:00 UTC",
        "2024-07-09 10:30:00 EDT",
        "2024-07-09 16:30:00 CEST",
        "2024-07-09 10:30:00-04",
        "2024-07-09 16:30:00.000 +0200",
        "2024-07-09 15:30:00 Europe/London",
        "2024-07-09T16:30:00+02:00[Europe/Paris]",
        "Tue Jul 09 07:30:00 PDT 2024",
        "Tue, 09 Jul 2024 14:30:00 GMT",
        "Tue Jul 09 2024 16:30:00 GMT+0200 (Central European Summer Time)",
        "2024-07-09 14:30:00 +0000 UTC",
        "09-JUL-24 10.30.00.000000 AM -04:00",
        "09-JUL-24 02.30.00.000000000 PM",
        "2024-07-09-14.30.00.000000",
        "09JUL2024:14:30:00",
        "Jul  9 2024  2:30PM",
    ],
)
def test_zone_names_and_database_exports_are_times(text):
    assert moments([text, text.replace("30", "45", 1)] * 2)[:2] == [
        utc(2024, 7, 9, 14, 30),
        utc(2024, 7, 9, 14, 45),
    ]


@pytest.mark.parametrize(
    ("name", "zone", "hour"), [("CST", "America/Chicago", 15), ("BST", "Europe/London", 9)]
)
def test_a_name_that_several_zones_have_is_refused_until_the_zone_is_given(name, zone, hour):
    cells = [f"2024-01-0{day} 09:00 {name}" for day in (5, 6, 7)]
    with refused("ambiguous_zone", name, "time_zone"):
        read(with_column(cells))
    assert moments(cells, time_zone=zone)[0] == utc(2024, 1, 5, hour)
    with refused("ambiguous_zone", name):
        read(with_column(cells), time_zone="Asia/Tokyo")


WITH_OFFSETS = with_column(["2024-01-05T09:00:00+01:00", "2024-07-05T09:00:00+02:00"] * 2)
LOCAL = with_column(["2024-01-05 09:00:00", "2024-07-05 09:00:00"] * 2)


def test_a_time_with_no_offset_is_refused_where_training_had_them():
    features = features_for(WITH_OFFSETS)
    with refused("ambiguous_zone", "no offset", "time_zone"):
        sent(features, "2024-07-05 09:00")
    with refused("ambiguous_zone", "Line 2"):
        score_matrix(features, LOCAL)
    expected = score_matrix(features, WITH_OFFSETS)
    np.testing.assert_array_equal(score_matrix(features, LOCAL, time_zone="Europe/Oslo"), expected)
    remembering = features_for(LOCAL, time_zone="Europe/Oslo")
    for file in (LOCAL, WITH_OFFSETS):
        np.testing.assert_array_equal(score_matrix(remembering, file), expected)


def test_an_offset_is_refused_where_training_had_local_times():
    features, nine = features_for(LOCAL), utc(2024, 7, 5, 9)
    with refused("ambiguous_zone", "has an offset"):
        sent(features, "2024-07-05T09:00:00+02:00")
    assert sent(features, "2024-07-05T07:00:00Z", time_zone="Europe/Oslo") == nine
    assert sent(features, "2024-07-05T09:00:00Z") == nine


def test_a_column_with_and_without_offsets_needs_the_zone():
    cells = ["2024-01-05T09:00:00-05:00", "2024-01-05 09:00:00", "2024-01-06 09:00:00"]
    with refused("ambiguous_zone", "Line 3"):
        read(with_column(cells))
    assert moments(cells, time_zone="America/New_York")[:2] == [utc(2024, 1, 5, 14)] * 2


@pytest.mark.parametrize("name", ["DOB", "birth_date", "Date of Birth", "since"])
@pytest.mark.parametrize("form", ["%d/%m/%y", "%d-%b-%y"])
def test_nobody_is_born_after_today(name, form):
    born = [datetime(year, 3, 25, tzinfo=UTC) for year in (1935, 1939, 1962, 1999, 2004, 2021)]
    cells = [day.strftime(form) for day in born]
    assert moments(cells, name) == [day.timestamp() for day in born]
    features = features_for(with_column(cells, name))
    assert sent(features, born[0].replace(year=1938).strftime(form), name) == utc(1938, 3, 25)


def test_dates_that_are_due_keep_their_century():
    assert moments(["25/03/24", "25/03/31", "25/03/45"], "matures")[1:] == [
        *(utc(year, 3, 25) for year in (2031, 2045))
    ]


NOTHING = ["NA", "NULL", "null", "NaN", "\\N", "None", "N/A", "<NA>"]


@pytest.mark.parametrize("trained", [*NOTHING, ""])
def test_every_way_to_say_nothing_in_a_category_is_one_value(trained):
    features = features_for(with_column(["phone", trained, "tablet"] * 4))
    ways = [*NOTHING, "", "?", None]
    from_file = score_matrix(features, with_column(ways))[:, features.names.index("x")]
    found = {repr(float(value)) for value in (*from_file, *(sent(features, way) for way in ways))}
    assert len(found) == 1
    assert found.isdisjoint(repr(float(sent(features, name))) for name in ("phone", "tablet"))


def test_a_word_stays_a_category_beside_real_gaps():
    assert values(read(with_column(["NA", "ZA", "", "BW"] * 3)))[:3] == ["NA", "ZA", None]


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "FALSE", "TRUE", "0.0", "1.0"],
        ["No", "Yes", "n", "y", "NO", "yes."],
        ["f", "t", "false", "true", "0", "1"],
    ],
)
def test_spellings_of_yes_and_no_are_two_classes(labels):
    table = read(write([["x", "label"], *([n % 5, labels[n % 6]] for n in range(24))]))
    assert table.labels.codes.tolist() == [0, 1] * 12


@pytest.mark.parametrize("labels", [["0", "1", "2"], ["F", "M", "0"], ["N", "S", "V", "F"]])
def test_grades_and_letters_stay_apart(labels):
    table = read(write([["x", "label"], *enumerate(labels * 4)]), keep=["x"])
    assert sorted(table.labels.names) == sorted(labels)


@pytest.mark.parametrize("cells", [["038.11", "250.00", "428.0"], ["008.45", "099.5", "410.71"]])
def test_a_padded_code_with_a_point_is_a_code(cells):
    table = read(with_column(cells * 4))
    assert (column(table).type, values(table)[0]) == ("category", cells[0])
    features = features_for(with_column(cells * 4))
    assert sent(features, float(cells[0])) == sent(features, cells[0])


def test_a_refusal_says_what_would_be_taken():
    binary = features_for(with_column([0, 1, 1, 0]))
    for sex in "FM":
        with refused("not_a_number", "0 or 1"):
            sent(binary, sex)
    assert score_matrix(binary, with_column(["T", "F"]))[:, 0].tolist() == [1, 0]
    with refused("not_a_number", "in kg", "60 to 80 kg"):
        sent(features_for(with_column(["60 kg", "80 kg"] * 2)), "150 lb")
    rows = encode(features_for(with_column(["male", "female"] * 2)), [{"x": "M", "other": "a"}])
    assert "'female', 'male'" in rows.row_warnings[0][0].message
