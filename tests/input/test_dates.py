from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from rarecast_models.cells.dates import calendar
from rarecast_models.features.training_data import training_data
from tests.input.tables import (
    column,
    encode,
    features_for,
    read,
    record_matrix,
    refused,
    score_matrix,
    values,
    warning,
    with_column,
    write,
)

MOMENTS = [datetime(2023, 12, 25) + timedelta(days=17 * n, minutes=215 * n) for n in range(30)]
DAYS = [datetime(moment.year, moment.month, moment.day) for moment in MOMENTS]


def times(text, **options) -> list[datetime]:
    seconds = training_data(read(text, time_column="x", **options)).times
    return [datetime(1970, 1, 1) + timedelta(seconds=second) for second in seconds]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y"),
        *(
            "%d.%m.%y",
            "%d %b %Y",
            "%d-%b-%y",
            "%d%b%Y",
            "%B %d, %Y",
            "%A, %d %B %Y",
            "%Y年%m月%d日",
        ),
    ],
)
def test_date_spellings(form):
    assert times(with_column([day.strftime(form) for day in DAYS])) == DAYS


@pytest.mark.parametrize(
    ("form", "shift"),
    [
        ("%Y-%m-%dT%H:%M:%S", 0),
        ("%Y-%m-%d %H:%M", 0),
        ("%Y-%m-%dT%H:%M:%S.000Z", 0),
        ("%Y-%m-%d %H:%M:%S UTC", 0),
        ("%Y%m%dT%H%M%SZ", 0),
        ("%m/%d/%Y %I:%M %p", 0),
        ("%d.%m.%Y, %H:%M:%S", 0),
        ("%a, %d %b %Y %H:%M:%S GMT", 0),
        ("%a %b %d %H:%M:%S %Y", 0),
        ("%Y-%m-%dT%H:%M:%S+05:30", 5.5),
        ("%Y-%m-%d %H:%M:%S -0400", -4),
        ("%Y-%m-%d %H:%M:%S+01", 1),
    ],
)
def test_time_spellings(form, shift):
    cells = [(moment + timedelta(hours=shift)).strftime(form) for moment in MOMENTS]
    assert times(with_column(cells)) == MOMENTS


def test_features_of_a_datetime():
    table = read(with_column([*MOMENTS, "", "NaT"]), keep=["x"])
    assert (column(table).type, column(table).minimum) == ("datetime", "2023-12-25")
    assert "'x'" in warning(table, "datetime_column")
    assert values(table, "x (weekday)") == [*(moment.weekday() for moment in MOMENTS), None, None]
    hours = [moment.hour + moment.minute / 60 for moment in MOMENTS]
    assert values(table, "x (hour)")[:-2] == pytest.approx(hours)
    features = training_data(table).features
    assert [features.schema.feature_names[f] for f in features.owners] == ["other", *"xxxxx"]


def test_calendar_agrees_with_the_standard_library():
    start = datetime(1, 1, 1, tzinfo=UTC)
    days = [
        start + timedelta(days=n) for n in (*range(0, 3_652_000, 997), *range(737_000, 739_000))
    ]
    parts = calendar(np.array([day.timestamp() for day in days]))
    assert parts[:, 1:4].tolist() == [[day.month, day.day, day.weekday()] for day in days]


def test_clock_times_give_the_hour():
    assert values(read(with_column(["13:45", "1:30 am", "00:00:00"])), "x (hour)") == [
        13.75,
        1.5,
        0,
    ]


def test_day_or_month_first_is_refused_until_an_option_decides():
    text = with_column(["01/01/2024", "01/02/2024", "03/04/2024"])
    with refused("ambiguous_date", "Line 3, column 'x'", "'01/02/2024'", "date_order"):
        read(text)
    assert times(text, date_order="dmy")[1] == datetime(2024, 2, 1)
    assert times(text, date_order="mdy")[1] == datetime(2024, 1, 2)


def test_short_year_may_come_first():
    text = with_column(["24-01-15", "24-02-20"])
    with refused("ambiguous_date"):
        read(text)
    assert times(text, date_order="ymd")[0] == datetime(2024, 1, 15)


def test_another_column_settles_the_order():
    rows = [["x", "y", "label"], ["01/02/2024", "01/30/2024", "a"], ["03/04/2024", "", "b"]]
    assert times(write(rows))[0] == datetime(2024, 1, 2)


def test_both_orders_in_one_column():
    with refused("not_a_date", "Line 4", "'01/30/2024'"):
        read(with_column(["30/01/2024", "25/02/2024", "01/30/2024"]))


@pytest.mark.parametrize("stray", ["soon", "2023-02-29", "2024-01-01 25:00", "450", "10:30"])
def test_stray_among_dates(stray):
    text = with_column([*MOMENTS, stray])
    with refused("not_a_date", "Line 32", repr(stray)):
        read(text)
    assert column(read(text, missing=[stray])).missing == 1


def test_version_numbers_are_no_dates():
    assert column(read(with_column(["1.2.10", "2.0.11"] * 3))).type == "category"


def test_days_that_are_counted_from_an_unknown_start_are_warned_about():
    table = read(with_column([22000, 22100, 22020], "visit_date"))
    assert "'visit_date'" in warning(table, "dates_as_numbers")


def test_scoring_follows_the_training_order_or_refuses():
    features = features_for(with_column([day.strftime("%d/%m/%Y") for day in DAYS]))

    def first(*cells):
        return score_matrix(features, with_column(cells))[0].tolist()

    def record(cell):
        return record_matrix(features, [{"x": cell, "other": "a"}])[0].tolist()

    assert first("01/02/2024") == record("01/02/2024") == record("2024-02-01") == record(20240201)
    assert first("01/30/2024", "02/25/2024") == record("2024-01-30")
    for others in (["01/30/2024"], ["01/30/2024", "30/01/2024", "29/01/2024"]):
        with refused("ambiguous_date", "Line 2", "date_order"):
            first("01/02/2024", *others)
    month_first = score_matrix(features, with_column(["01/02/2024"]), date_order="mdy")
    assert month_first[0].tolist() == record("2024-01-02")
    assert record("01/30/2024") == record("2024-01-30") != record("2024-02-01")


def test_scoring_refuses_an_order_that_training_never_showed():
    features = features_for(with_column(DAYS))
    day_first = score_matrix(features, with_column(["01/02/2024", "30/01/2024"]))
    assert (day_first == score_matrix(features, with_column(["2024-02-01", "2024-01-30"]))).all()
    with refused("ambiguous_date", "Line 2, column 'x'"):
        score_matrix(features, with_column(["01/02/2024"]))
    with refused("ambiguous_date", "Record 1, field 'x'"):
        encode(features, [{"x": "01/02/2024", "other": "a"}])
    with refused("not_a_date", "Record 1, field 'x'"):
        encode(features, [{"x": 450, "other": "a"}])
