import csv
import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from rarecast import synthetic
from tests.made_tables import blobs
from tests.service.calls import assert_problem, quick_version

PATIENTS = synthetic.thyroid(60, seed=3)
CSV = {"Content-Type": "text/csv"}

pytestmark = pytest.mark.usefixtures("thyroid")


def post(server, body, headers=None, **params):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return server.http.post(
        "/predict", params={"model": "thyroid"} | params, content=content, headers=headers
    )


def read_csv(response):
    assert response.headers["content-type"] == "text/csv; charset=utf-8", response.text
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def test_a_record_scores_the_same_by_every_route(server):
    batch = server.predict("thyroid", PATIENTS)["predictions"]
    assert [p["id"] for p in batch] == [p["patient_id"] for p in PATIENTS]
    assert [server.predict("thyroid:1", p)["predictions"][0] for p in PATIENTS] == batch
    as_text = [{k: v if v is None else str(v) for k, v in reversed(p.items())} for p in PATIENTS]
    as_floats = [p | {"age": float(p["age"])} for p in PATIENTS]
    table = synthetic.as_csv(PATIENTS)
    for body, headers in [
        (as_text, None),
        (as_floats, None),
        (json.dumps(PATIENTS).encode("utf-8-sig"), None),
        (table, CSV),
        (gzip.compress(table), CSV),
        (table.replace(b",", b";").replace(b".", b","), CSV),
    ]:
        assert post(server, body, headers).json()["predictions"] == batch
    wide = json.dumps(PATIENTS).encode("utf-16")
    assert_problem(post(server, wide), 400, "invalid_json", "UTF-8")
    assert post(server, wide, options='{"encoding": "utf-16"}').json()["predictions"] == batch
    for body, headers in [(table, CSV), (PATIENTS, {})]:
        rows = read_csv(post(server, body, headers | {"Accept": "text/csv"}))
        assert [(r["id"], r["label"], float(r["probability_negative"])) for r in rows] == [
            (p["id"], p["label"], p["probabilities"]["negative"]) for p in batch
        ]


@pytest.mark.parametrize("as_table", [False, True])
def test_a_large_body_is_scored_whole_or_refused_whole(server, as_table):
    def send(records):
        return post(server, synthetic.as_csv(records), CSV) if as_table else post(server, records)

    expected = server.predict("thyroid", PATIENTS)["predictions"]
    assert send(PATIENTS * 1000).json()["predictions"] == expected * 1000
    refused = send([*PATIENTS * 1000, PATIENTS[0] | {"TSH": "high"}])
    assert_problem(refused, 422, "not_a_number", "60002" if as_table else "Record 60001")


def test_odd_values_are_scored_and_warned_about(server):
    first = PATIENTS[0]
    answer = server.predict(
        "thyroid", [first | {"ward": 3}, first | {"sex": "X", "ward": 4}, first | {"age": 455}]
    )
    assert [[w["code"] for w in p.get("warnings", [])] for p in answer["predictions"]] == [
        [],
        ["unseen_category"],
        ["out_of_range"],
    ]
    assert [(w["code"], "ward" in w["message"]) for w in answer["warnings"]] == [
        ("unknown_fields", True)
    ]


def test_an_empty_batch_has_an_empty_answer(server):
    assert server.predict("thyroid", [])["predictions"] == []


@pytest.mark.parametrize(
    ("body", "params", "status", "says"),
    [
        ({k: v for k, v in PATIENTS[0].items() if k != "T3"}, {}, 422, "T3"),
        ([PATIENTS[0], PATIENTS[0] | {"age": "old"}], {}, 422, "Record 2, field 'age'"),
        (PATIENTS[0] | {"age": {"years": 4}}, {}, 422, "age"),
        ([[1, 2, 3]], {}, 422, "not a JSON object"),
        (7, {}, 422, "not a JSON object"),
        (b"", {}, 400, "JSON"),
        (b'{"age": NaN}', {}, 400, "null for a missing value"),
        (b'{"sex": "\xe9"}', {}, 400, "UTF-8"),
        (b"[" * 100_000, {}, 400, "JSON"),
        (b"age,sex\n1,F\n", {}, 400, "Content-Type: text/csv"),
        (PATIENTS[0], {"model": "absent"}, 404, "no model 'absent'"),
        (PATIENTS[0], {"model": "thyroid@next"}, 404, "no alias"),
        (PATIENTS[0], {"model": "thyroid:9"}, 404, "no version"),
        (PATIENTS[0], {"model": "thyroid:x"}, 422, "NAME:VERSION"),
        (PATIENTS[0], {"model": ""}, 422, "model"),
        (PATIENTS[0], {"explain": "perhaps"}, 422, "explain"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_names_its_cause(server, body, params, status, says):
    assert_problem(post(server, body, **params), status, says=says)


@pytest.mark.parametrize("as_table", [False, True])
def test_bad_records_can_be_reported_while_the_rest_are_scored(server, as_table):
    records = [
        PATIENTS[0],
        PATIENTS[1] | {"TSH": "high"},
        PATIENTS[2],
        PATIENTS[3] | {"age": "inf"},
    ]
    body, headers = (synthetic.as_csv(records), CSV) if as_table else (records, {})
    answers = post(server, body, headers, errors="report").json()["predictions"]
    assert answers[::2] == server.predict("thyroid", records[::2])["predictions"]
    assert [(a["id"], a["label"], a["error"]["code"]) for a in answers[1::2]] == [
        (record["patient_id"], None, "not_a_number") for record in records[1::2]
    ]
    rows = read_csv(post(server, body, headers | {"Accept": "text/csv"}, errors="report"))
    assert [("high" in r["error"], r["label"] == "") for r in rows[:2]] == [
        (False, False),
        (True, True),
    ]


def test_records_of_the_wrong_shape_can_be_reported_too(server):
    answers = server.predict("thyroid", [7, PATIENTS[0], {"patient_id": "p"}], errors="report")[
        "predictions"
    ]
    assert [a.get("error", {}).get("code") for a in answers] == [
        "not_an_object",
        None,
        "missing_feature",
    ]
    assert answers[2]["id"] == "p"


def test_reasons_are_in_the_users_own_words(server):
    patient = PATIENTS[0] | {"TSH": 90.5, "T3": 1.4, "TT4": 50, "sex": "unknown"}
    (plain,) = server.predict("thyroid", patient)["predictions"]
    (answer,) = server.predict("thyroid", patient, explain=True, reasons=6)["predictions"]
    assert (answer["label"], answer["probabilities"]) == ("hypothyroid", plain["probabilities"])
    assert answer["reasons"][0]["feature"] == "TSH"
    assert answer["reasons"][0]["contribution"] > 0
    assert all(reason["value"] == patient[reason["feature"]] for reason in answer["reasons"])
    (row,) = read_csv(
        post(server, synthetic.as_csv([patient]), CSV | {"Accept": "text/csv"}, explain=True)
    )
    assert row["reasons"].startswith("TSH=90.5 (+")


def test_labels_and_ids_stay_text_in_a_spreadsheet(server):
    rows = [
        row | {"ref": f"r{n}"}
        for n, row in enumerate(blobs(90, 30, 9, labels=("-1", "=cmd|' /C calc'!A0")))
    ]
    quick_version(server, "formulas", synthetic.as_csv(rows), id_column="ref")
    records = [
        {"a": 0, "b": 0, "noise": 0, "ref": "@SUM(A1)"},
        {"a": 9, "b": -9, "noise": 0, "ref": 'a,"b"\n年'},
    ]
    answers = read_csv(post(server, records, {"Accept": "text/csv"}, model="formulas"))
    assert [(a["id"], a["label"]) for a in answers] == [
        ("'@SUM(A1)", "-1"),
        ('a,"b"\n年', "'=cmd|' /C calc'!A0"),
    ]
    assert server.predict("formulas", records)["predictions"][1]["label"] == "=cmd|' /C calc'!A0"


def test_reading_options_apply_to_json_too(server):
    written = PATIENTS[0] | {"TSH": "1,234", "T3": "pending", "sex": "pending"}
    assert_problem(post(server, written), 422)
    options = json.dumps({"decimal": ",", "missing": ["pending"]})
    plain = PATIENTS[0] | {"TSH": 1.234, "T3": None, "sex": None}
    assert server.predict("thyroid", written, options=options) == server.predict("thyroid", plain)


def test_records_of_plain_numbers_score_as_they_do_with_an_extra_field(server):
    quick_version(server, "numbers", missing=["-999"])
    records = [{"a": 1, "b": -2.5, "noise": 1e6}, {"noise": 0, "b": -999, "a": 10**30}]
    for body in (records, records[0], records * 3000):
        labelled = [r | {"y": "x"} for r in body] if isinstance(body, list) else body | {"y": "x"}
        assert server.predict("numbers", body) == server.predict("numbers", labelled)
    assert_problem(post(server, records[0] | {"a": True}, model="numbers"), 422, "not_a_number")


def test_requests_that_arrive_together_each_get_their_own_answer(server):
    batches = [PATIENTS[at : at + 1 + at % 3] for at in range(48)]
    expected = [server.predict("thyroid", batch) for batch in batches]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(partial(server.predict, "thyroid"), batches * 4)) == expected * 4


@pytest.mark.parametrize("before", [0, 300])
def test_a_field_that_is_sent_twice_is_refused(server, before):
    twice = json.dumps(PATIENTS[0]).replace("{", '{"age": 3, ')
    body = f"[{','.join([json.dumps(PATIENTS[1])] * before + [twice])}]"
    refused = post(server, body.encode())
    assert_problem(refused, 422, "duplicate_columns")
    assert f"Record {before + 1} has the field 'age' twice" in refused.json()["detail"]
