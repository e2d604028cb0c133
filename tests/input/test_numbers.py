import numpy as np
import pytest

from rarecast_models.cells.numbers import read_numeral
from rarecast_models.reading.tokens import split
from tests.input.tables import (
    codes,
    column,
    read,
    refused,
    values,
    warning,
    with_column,
    write,
)

MANY = [row * 7 % 61 + 0.5 for row in range(60)]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1,234.50", 1234.5),
        ("1.234,50", 1234.5),
        ("1,234,567", 1234567),
        ("1.234.567", 1234567),
        ("12,34,567.5", 1234567.5),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("$1,200", 1200),
        ("-$1,200.50", -1200.5),
        ("$-5", -5),
        ("($5.25)", -5.25),
        ("12,50 €", 12.5),
        ("EUR 12.50", 12.5),
        ("1e-3", 0.001),
        ("1,5E+3", 1500),
        ("+.5", 0.5),
        ("\u22127.5", -7.5),
        ("7.5-", -7.5),
        ("１２．５", 12.5),
        ("0012.50", 12.5),
        ("0.1234567890123456789", 0.1234567890123456789),
        ("1.7976931348623157e308", 1.7976931348623157e308),
        ("<0.01", 0.01),
        (">= 60", 60),
    ],
)
def test_spellings(text, number):
    assert values(read(with_column([text, 3, 9, 4]))) == [number, 3, 9, 4]


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3",
        "1.2.3",
        "1,23.4",
        "1_000",
        "0x10",
        "--5",
        "(5",
        "1-2",
        "1+",
        "1e",
        "1e999",
        "5,",
        "1.234.56",
    ],
)
def test_not_numbers(text):
    assert read_numeral(text) is None


@pytest.mark.parametrize("word", ["", "?", "NA", "n/a", "null", "NULL", "NaN", "#N/A", "None", " "])
def test_missing_numbers(word):
    table = read(with_column([3, word, 9, word]))
    assert values(table) == [3, None, 9, None]
    assert column(table).missing == 2


def test_first_decimal_far_down():
    cells = [row % 49 for row in range(55_000)] + [7.25]
    assert values(read(with_column(cells))) == cells


@pytest.mark.parametrize("word", ["pending", "inf", "-Infinity", "1e999", "5k", "12 kg"])
def test_stray_is_refused_until_named_as_missing(word):
    text = with_column([*MANY[:10], word, *MANY[10:]])
    with refused("not_a_number", "Line 12, column 'x'", repr(word), "missing"):
        read(text)
    assert values(read(text, missing=[word.upper()])) == [*MANY[:10], None, *MANY[10:]]
    assert column(read(text, categorical=["x"])).type == "category"
    assert column(read(text, ignore=["x"])).type == "unused"


def test_a_number_can_mean_missing():
    assert values(read(with_column([3, -999, "-999.0", 4]), missing=["-999"])) == [3, None, None, 4]


def test_common_words_make_a_category():
    table = read(with_column(["2", "4", "more"] * 10))
    assert values(table) == ["2", "4", "more"] * 10
    assert "mixed_column" not in codes(table.profile.warnings)


def test_measurements_with_many_words_are_warned_about():
    table = read(with_column(MANY[:20] * 3 + ["refused"] * 6))
    assert column(table).type == "category"
    assert "'refused'" in warning(table, "mixed_column")


def test_categories_that_look_like_numbers_keep_their_spelling():
    cells = ["1.1", "1.10", "1,2", "V45", "E8"] * 4
    assert values(read(with_column(cells))) == cells


def test_limits_are_warned_about():
    message = warning(read(with_column([3, "<0.01", 9, "<0.01"])), "limit_values")
    assert "Line 3" in message
    assert "2 such values" in message


@pytest.mark.parametrize("unit", ["%", " kg", " mIU/L", "°C"])
def test_one_unit_throughout_is_removed(unit):
    table = read(with_column([f"{number}{unit}" for number in MANY]))
    assert values(table) == MANY
    assert "'x'" in warning(table, "unit_removed")


@pytest.mark.parametrize("units", [("kg", "lb"), ("€", "$")])
def test_mixed_units(units):
    with refused("mixed_units", "column 'x'", *units):
        read(with_column([f"{number} {units[row % 2]}" for row, number in enumerate(MANY)]))


def test_bands_with_units_are_categories():
    cells = ["2 years"] * 30 + ["3 years"] * 30 + ["new"]
    assert values(read(with_column(cells))) == cells


@pytest.mark.parametrize(("cell", "delimiter"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_unsettled_mark_is_refused_until_an_option_decides(cell, delimiter):
    text = with_column([7, cell, 30], delimiter=delimiter)
    with refused("ambiguous_number", "Line 3, column 'x'", repr(cell), "decimal"):
        read(text)
    assert values(read(text, decimal=cell[1])) == [7, 1.234, 30]
    assert values(read(text, decimal={".": ",", ",": "."}[cell[1]])) == [7, 1234, 30]


@pytest.mark.parametrize(
    ("cell", "witness", "number"),
    [
        ("1,234", "2,5", 1.234),
        ("1,234", "2.5", 1234),
        ("1.234", "2,5", 1234),
        ("1.234", "2.5", 1.234),
    ],
)
def test_the_column_or_the_file_settles_the_mark(cell, witness, number):
    assert values(read(with_column([cell, witness], delimiter=";"))) == [number, 2.5]
    other_column = write([["x", "y", "label"], [cell, 1, "a"], [7, witness, "b"]], delimiter=";")
    assert values(read(other_column)) == [number, 7]


def test_a_point_between_commas_is_decimal():
    assert values(read(with_column(["1.020", "1.005"]))) == [1.02, 1.005]


def test_profile_gives_the_range():
    found = column(read(with_column([5, None, -2.5, 40, 7, 9])))
    assert (found.missing, found.minimum, found.median, found.maximum) == (1, -2.5, 7, 40)


@pytest.mark.parametrize("word", ["inf", "-∞"])
def test_failed_sums_are_no_category_however_common(word):
    with refused("not_a_number", "Line 3", repr(word)):
        read(with_column([1, word, 3, word]))


def test_decimals_of_every_length_are_read_exactly_whatever_follows():
    rng = np.random.default_rng(0)
    texts = [
        f"{rng.choice(['', '-'])}{rng.integers(100)}.{''.join(map(str, rng.integers(10, size=n)))}"
        for n in list(range(26)) * 20
    ]
    assert split(f"{';'.join(texts)}\n".encode(), ";").values[1:].tolist() == [*map(float, texts)]
    spoilt = [text + rng.choice(list("/:é°ÿ")) for text in texts]
    assert np.isnan(split(f"{';'.join(spoilt)}\n".encode(), ";").values).all()
