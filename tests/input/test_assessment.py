"""Testing a model on a labelled file, and saving it."""

import numpy as np
import pytest

from rarecast_models import TrainOptions, artifact, train
from rarecast_models.assessment import assess
from rarecast_models.features.training_data import training_data
from rarecast_models.model import Model
from rarecast_models.reading.options import Limits, TableOptions
from tests.input.tables import CLEAN, as_file, codes, read, refused, score_matrix, write


def trained(data, **options):
    settings = TrainOptions(parameters={"estimator": "logistic"}, folds=2, **options)
    return train(read(data, **options), "none", settings).model


def evaluate(model, data, **more):
    return assess(model, "f1", as_file(data), TableOptions(), Limits(), **more)


@pytest.fixture(scope="module")
def model():
    return trained(CLEAN)


@pytest.mark.parametrize("ignore", [[], ["amount", "member"]])
def test_labelled_rows_match_the_training_rows(ignore):
    options = {"amount_column": "amount", "subgroup_column": "member", "ignore": ignore}
    table, model = read(CLEAN, **options), trained(CLEAN, **options)
    found = evaluate(model, CLEAN.upper().replace(",", ";").replace(".", ","))
    expected = model.score(table.rows(np.arange(40)))
    np.testing.assert_array_equal(found.scored.probabilities, expected.probabilities)
    np.testing.assert_array_equal(found.scored.labels, training_data(table).sample.labels)
    supports = {n: m.per_class["fraud"].support for n, m in found.evaluation.subgroups.items()}
    assert supports == {"NO": 4, "YES": 4}
    assert set(codes(found.evaluation.warnings)) <= {"undefined_metric"}


def test_labelled_rows_of_one_class(model):
    text = "age,amount,city,member,truth\n41,1500,Rome,no,Legit\n42,1500,Oslo,no,\n"
    found = evaluate(model, text, target="truth")
    assert found.scored.labels.tolist() == [1]
    assert codes(found.evaluation.warnings)[:2] == ["unlabelled_rows", "unseen_category"]


def test_labelled_rows_without_the_amount():
    model = trained(CLEAN, amount_column="amount", ignore=["amount"])
    found = evaluate(model, "age,city,member,label\n41,Oslo,no,legit\n")
    assert codes(found.evaluation.warnings)[0] == "column_absent"


def test_labelled_faults(model):
    with refused("unknown_label", "Line 2, column 'label'", "'fraud'"):
        evaluate(model, CLEAN.replace("fraud", "frad", 1))
    with refused("target_not_found", "'label'"):
        evaluate(model, "age,amount,city,member\n41,1500,Oslo,no\n")


def test_intervals_resample_whole_groups_where_the_file_names_them():
    rng = np.random.default_rng(0)
    patients = [(f"p{n}", round(rng.normal(n % 2), 2), n % 2) for n in range(40)]
    rows = [["patient", "x", "label"], *patients * 20]
    model = trained(write(rows), group_column="patient")

    def width(text):
        return np.ptp(evaluate(model, text).evaluation.intervals.overall["accuracy"])

    assert width(write(rows)) > 3 * width(write(row[1:] for row in rows))


def test_a_saved_model_is_plain_data_and_reads_the_same():
    rows = [[f"2024-0{n}-15 1{n}:00", f"{n * n},5 kg", "ab"[n % 2], n, n % 2] for n in range(1, 9)]
    text = write([["day", "weight", "kind", "ref", "label"], *rows], delimiter=";")
    options = {"id_column": "ref", "amount_column": "weight"}
    saved = artifact.dumps(trained(text, **options))
    assert b"rarecast" not in saved
    loaded = artifact.loads(saved, Model)
    expected = training_data(read(text, **options)).sample.matrix
    np.testing.assert_array_equal(score_matrix(loaded.features, text), expected)
    assert loaded.schema.example() == {"day": "2024-04-15T14:00:00", "weight": 16.5, "kind": "a"}
    example = loaded.records.from_records([loaded.schema.example()])
    assert (example.row_warnings, example.warnings, example.ids) == ({}, [], [None])
