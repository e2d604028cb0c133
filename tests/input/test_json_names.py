import json
import random

import pytest

from rarecast_models.errors import InputError
from rarecast_models.reading.json_names import check_names
from tests.input.tables import read, refused

NAMES = ["", "a", "b", "ab", "ba", 'a"', "a\\", "{", "}:", "é", "\n"]
VALUES = [1.5, None, "a", '"a":', "{", "\\", ["a", {"a": 1}], {"a": {"b": 1}, "b": 2}]


def test_only_a_name_that_one_record_has_twice_is_refused():
    rng, refusals = random.Random(0), 0
    for _ in range(500):
        records = [rng.choices(NAMES, k=rng.randint(0, 4)) for _ in range(rng.randint(1, 3))]
        fields = (
            [f"{json.dumps(n)} :{json.dumps(rng.choice(VALUES))}" for n in r] for r in records
        )
        text = f"[{','.join('{' + ','.join(own) + '}' for own in fields)}]".encode()
        repeats = [n for n, names in enumerate(records, 11) if len(set(names)) < len(names)]
        if repeats:
            refusals += 1
            with pytest.raises(InputError, match=f"Record {repeats[0]} has"):
                check_names(text, 10)
        else:
            check_names(text, 10)
    assert 100 < refusals < 400


def test_a_file_names_the_record_and_the_field():
    lines = [json.dumps({"x": n, "label": n % 2}) for n in range(50_000)]
    lines[49_000] = '{"x": 1, "label": 0, "x": 2}'
    with refused("duplicate_columns", "Record 49,001", "'x'"):
        read("\n".join(lines))
