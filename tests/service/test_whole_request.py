"""No part of a request is silently dropped."""

import json

import pytest

from rarecast.synthetic import as_csv
from tests.service.calls import QUICK, ROWS, TABLE, assert_problem, ended, quick_version

PEOPLE = [row | {"Gender": "FM"[n % 2], "site": "xyz"[n % 3]} for n, row in enumerate(ROWS)]
FORM = {"name": "whole", "target": "y", "method": "none"}


@pytest.fixture(scope="module", autouse=True)
def model(server):
    quick_version(server, "whole", as_csv(PEOPLE), ignore=["Gender"])


@pytest.mark.parametrize("path", ["/train", "/datasets", "/evaluate?model=whole"])
def test_a_second_file_is_part_of_the_table(server, path):
    files = [("file", ("a.csv", as_csv(PEOPLE))), ("file", ("b.csv", as_csv(PEOPLE[:7])))]
    answer = server.http.post(path, files=files, data=FORM if path == "/train" else {}).json()
    table = server.get(f"/datasets/{answer['dataset']}") if path == "/train" else answer
    assert table["rows"] == len(ROWS) + 7


@pytest.mark.parametrize(
    ("form", "says"),
    [({"target": ["a", "y"]}, "'target'"), ({"options": '{"seed": 1, "seed": 2}'}, "'seed'")],
)
def test_a_repeated_field_or_option_is_refused(server, form, says):
    assert_problem(server.submit(TABLE, **FORM | form), 422, says=says)


def test_a_repeated_key_in_a_json_body_is_refused(server):
    body, kind = '{"goal": "f1", "goal": "native"}', {"Content-Type": "application/json"}
    response = server.http.post("/models/whole/versions/1/threshold", content=body, headers=kind)
    assert_problem(response, 422, says="'goal'")


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("model=other&model=whole", "'model' is given 2"),
        ("model=whole&explian=true", "explain"),
        ("model=whole&reasons=3", "explain=true"),
        ('model=whole&options={"ignore":["a"]}', "options.ignore"),
    ],
)
def test_predict_refuses_what_it_would_not_use(server, query, says):
    assert_problem(server.http.post(f"/predict?{query}", json=PEOPLE[0]), 422, says=says)


def test_predict_takes_the_models_own_options_and_names_those_for_files(server):
    options = json.dumps({"ignore": ["Gender"], "delimiter": ";"})
    (warning,) = server.predict("whole", PEOPLE[0], options=options)["warnings"]
    assert (warning["code"], "delimiter" in warning["message"]) == ("unused_options", True)


def test_other_routes_refuse_unknown_and_repeated_parameters(server):
    assert_problem(server.submit(TABLE, params={"promote": True}, **FORM), 422, says="'promote'")
    assert_problem(server.http.get("/jobs?stauts=failed"), 422, says="'status'")
    assert_problem(server.http.get("/jobs?limit=1&limit=2"), 422, says="'limit'")
    assert server.client(None).get("/health?probe=1").status_code == 200


def evaluate(server, rows, **options):
    return server.submit(as_csv(rows), "/evaluate", params={"model": "whole"}, options=options)


def test_evaluate_honours_or_refuses_each_option(server):
    for column, values in (("gender", {"F", "M"}), ("site", {"x", "y", "z"})):
        assert set(evaluate(server, PEOPLE, subgroup_column=column).json()["subgroups"]) == values
    assert_problem(evaluate(server, PEOPLE, subgroup_column="ward"), 422, "column_not_found")
    assert_problem(evaluate(server, PEOPLE, goal="native"), 422, says="options.goal")


def test_evaluate_counts_the_rows_that_were_trained_on(server):
    new = [row | {"a": row["a"] + 1e-5} for row in PEOPLE]
    for rows, count in ((new, 0), (new[:200] + PEOPLE[:70], 70), (PEOPLE[::-1], 300)):
        found = evaluate(server, rows).json()
        warned = "evaluated_on_training_data" in [warning["code"] for warning in found["warnings"]]
        assert (found["rows_trained_on"], warned) == (count, count > 0)


def test_lists_of_columns_add_up_from_upload_to_retraining(server):
    def features(job):
        report = server.get(f"/models/lists/versions/{ended(server, job.json())['version']}")
        return {feature["name"] for feature in report["features"]}

    dataset = server.submit(as_csv(PEOPLE), "/datasets", target="y", options={"ignore": ["Gender"]})
    form = {"dataset": dataset.json()["id"], "name": "lists", "method": "none"}
    first = server.submit(None, options=QUICK | {"ignore": ["site"]}, **form)
    assert features(first) == {"a", "b", "noise"}
    again = "/models/lists/versions/1/retrain"
    assert features(server.submit(as_csv(PEOPLE), again, options={"ignore": ["b"]})) == {
        "a",
        "noise",
    }
    restored = server.submit(None, options=QUICK | {"keep": ["gender"]}, **form)
    assert features(restored) == {"a", "b", "noise", "Gender", "site"}
