"""Requests that cost far more than their size suggests."""

import gzip
import io
import json
import random
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest

from rarecast.synthetic import as_csv
from rarecast_models.reading import json_parts
from tests.servers import Server
from tests.service.calls import ROWS, assert_problem, quick_version

MIB = 2**20
CSV = {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("heavy"), api_memory_bytes=1024 * MIB) as running:
        quick_version(running, "m")
        yield running


def test_a_table_that_would_not_fit_is_refused_before_memory_runs_out(server):
    row = ",".join("1" * 500) + "\n"
    table = gzip.compress(
        (",".join(f"c{n}" for n in range(500)) + "\n" + row * 100_000).encode(), 1
    )
    assert_problem(server.submit(table, "/datasets"), 413, "too_large", "API_MEMORY_BYTES")
    assert server.predict("m", ROWS[0])["predictions"]


@pytest.mark.parametrize(
    ("start", "end", "status"), [(b"[", b"]", 422), (b'{"a":[', b"]}", 413), (b"[[", b"]]", 413)]
)
def test_millions_of_numbers_are_refused_undecoded(server, start, end, status):
    body = start + b"1," * (10 * MIB) + b"1" + end
    assert_problem(server.http.post("/predict?model=m", content=body), status)
    assert server.http.post("/v2/models/m/infer", content=body).status_code == 413
    assert_problem(server.http.post("/keys", content=body), 413)


def test_a_repeated_long_text_in_parquet_is_refused_unexpanded(server):
    note = pa.DictionaryArray.from_arrays([0] * 4000, ["x" * MIB])
    file = io.BytesIO()
    pyarrow.parquet.write_table(
        pa.table({"note": note, "y": [0, 1] * 2000}), file, store_schema=False
    )
    assert_problem(server.submit(file.getvalue(), "/datasets"), 413, "file_too_large")


def test_a_repeated_long_text_in_a_workbook_is_refused_unexpanded(server):
    cells = (f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 100_000))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
        book.writestr("xl/worksheets/sheet1.xml", f"<sheetData>{''.join(cells)}</sheetData>")
    assert_problem(server.submit(file.getvalue(), "/datasets"), 413)


def test_a_batch_scored_in_parts_answers_as_its_records_do_alone(server):
    rows = [row | {"a": "bad"} if n % 97 == 0 else row for n, row in enumerate(ROWS * 8)]
    rows[2000] = rows[2000] | {"b": 1e9}
    query = {"model": "m", "explain": True, "errors": "report"}
    for content, headers in ((json.dumps(rows), {}), (as_csv(rows), CSV)):
        answers = server.http.post(
            "/predict", params=query, content=content, headers=headers
        ).json()
        answers = answers["predictions"]
        assert [n for n, answer in enumerate(answers) if "error" in answer] == [*range(0, 2400, 97)]
        assert "out_of_range" in [warning["code"] for warning in answers[2000]["warnings"]]
        alone = server.predict("m", rows[-1], explain=True)["predictions"][0]
        assert answers[-1]["probabilities"] == alone["probabilities"]


def test_a_crowd_of_heavy_requests_all_get_their_answers(server):
    found = []

    def call():
        found.append(len(server.predict("m", ROWS, explain=True)["predictions"]))

    callers = [threading.Thread(target=call) for _ in range(45)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, callers))
    assert found == [300] * 45


def test_the_parts_of_any_json_text_decode_as_the_whole_does():
    def decoded(texts):
        try:
            return [item for text in texts for item in json.loads(text)]
        except ValueError:
            return None

    rng, pieces = random.Random(0), [*'[]{},:" ', "\\", "1", '"a,]"', '{"k":"\\"}"}', "[1,2]"]
    items = ["1", '"a,]"', '{"k":"\\"},\\\\"}', "[1,[2]]"]
    for _ in range(60):
        text = " [" + ",".join(rng.choices(items, k=rng.choice([3, 2000, 2001, 4000]))) + "] "
        at = rng.choice([len(text) - 2, rng.randrange(2, len(text))])
        for own in (text, text[:at] + rng.choice(pieces) + text[at:], text[:-2] + ",]", text[:at]):
            parts = [part for _, part in json_parts.parts_of_array(own.encode())]
            assert decoded(parts) == decoded([own])
