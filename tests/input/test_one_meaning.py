"""A value has one meaning, whatever rows come with it and whichever way it is sent."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rarecast_models.encoding.files import FileReader
from rarecast_models.encoding.records import RecordReader
from rarecast_models.reading.options import Limits, TableOptions
from tests.input.tables import as_file, features_for, parquet, workbook, write
from tests.input.test_properties import seeded

HEADER = ["shop", "paid", "tip", "day", "ref"]
TRAINED = [
    features_for(
        write(
            [[*HEADER, "label"], ["Total", paid, 3, day, 1, "a"], ["7", 8, 0, "", 2, "b"]],
            delimiter=delimiter,
        ),
        id_column="ref",
    ).schema
    for paid, delimiter in [
        ("2", ","),
        ("2.5", ","),
        ("1,200.5", ","),
        ("2,5", ";"),
        ("1.200,5", ";"),
    ]
    for day in ("2024-01-30", "30/01/2024", "01/30/2024")
]
NUMBERS = ["2.900", "2,900", "12,5", "12.5", "1.234,50", "1,234.50", "7", "", "NA", "$5", "x"]
DAYS = ["01/02/2024", "30/01/2024", "01/30/2024", "2024-02-01", "03/03/2024", "01/02/03", ""]
SHOPS = ["Total", "total", "7", "7.0", "Aral", "?"]
ROW = st.tuples(*map(st.sampled_from, (SHOPS, NUMBERS, NUMBERS[:-1], DAYS, ["r1"])))


def meanings(rows):
    """Return each row's values, or None for one that is refused."""
    return [None if n in rows.errors else repr(row) for n, row in enumerate(rows.values.tolist())]


def by_every_route(schema, cells):
    records = [dict(zip(HEADER, row, strict=True)) for row in cells]
    files = [write([HEADER, *cells], delimiter=delimiter) for delimiter in ",;\t"]
    files += [workbook([HEADER, *cells]), parquet({n: [r[n] for r in records] for n in HEADER})]
    readers = (FileReader(schema, as_file(file), TableOptions(), Limits()) for file in files)
    found = [RecordReader(schema).from_records(records, lenient=True)]
    return [meanings(rows) for rows in found + [next(r.rows(lenient=True)) for r in readers]]


@settings(seeded, max_examples=300)
@given(st.sampled_from(TRAINED), st.lists(ROW, min_size=2, max_size=4))
def test_a_row_that_reads_alone_reads_the_same_beside_others_or_is_refused(schema, cells):
    together = by_every_route(schema, cells)
    assert {len(route) for route in together} == {len(cells)}
    for number, row in enumerate(cells):
        alone = [route[0] for route in by_every_route(schema, [row])]
        for by_itself, route in zip(alone, together, strict=True):
            assert by_itself is None or route[number] in (by_itself, None)
        assert together[0][number] == alone[0]
        # A delimiter can put 2.900 in doubt, for the convention of the whole file to settle.
        undeclared = [alone[0], *alone[4:]] if {"2.900", "2,900"} & set(row) else alone
        assert alone[0] is None or set(undeclared) <= {alone[0], None}


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([10**400, *NUMBERS, *DAYS, *SHOPS])
)
NUMBER = st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
RECORD = st.fixed_dictionaries(
    {"shop": SCALARS, "paid": NUMBER | st.just(10**400), "tip": NUMBER, "day": SCALARS},
    optional={"ref": SCALARS, "label": SCALARS},
)


@settings(seeded, max_examples=300)
@given(st.sampled_from(TRAINED), RECORD | st.lists(RECORD, max_size=3))
def test_the_json_short_cut_agrees_with_reading_dictionaries(schema, body):
    reader, records = RecordReader(schema), body if isinstance(body, list) else [body]
    quick = reader.from_json(json.dumps(body).encode(), lenient=True)
    plain = reader.from_records(records, lenient=True)
    np.testing.assert_array_equal(quick.values, plain.values)
    for part in ("ids", "warnings", "row_warnings", "errors", "unseen"):
        assert getattr(quick, part) == getattr(plain, part)
    assert repr([quick.sent(name) for name in HEADER]) == repr(
        [plain.sent(name) for name in HEADER]
    )


def test_the_json_short_cut_declines_what_it_cannot_vouch_for():
    record = {"shop": "7", "paid": 1, "tip": 2, "day": None}
    odd = [{"paid": True}, {"paid": "1"}, {"shop": []}, {"more": 1}, {"REF": 1}]
    bodies = [*(record | change for change in odd), {"shop": "7"}, [record, 5], None]
    assert {RecordReader(TRAINED[0]).from_json(json.dumps(body).encode()) for body in bodies} == {
        None
    }
    quoted = features_for('"size 5""",label\n1.5,a\n7,b\n').schema
    assert RecordReader(quoted).from_json(json.dumps({'size 5"': 2}).encode()) is None
