"""Gaps and wild values at scoring."""

import numpy as np
import pytest

from rarecast_models.errors import InputError
from tests.made_tables import chance_of, fit, rows_of


def patients(rows, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    sick = rng.random(rows) < 0.1
    tsh = np.exp(rng.normal(0.3, 0.8, rows) + 3.5 * sick).round(2).astype(object)
    tsh[rng.random(rows) < gaps] = None
    return rows_of(
        TSH=tsh,
        T4=rng.normal(100 - 20 * sick, 20).round(),
        age=rng.integers(18, 90, rows),
        ward=rng.choice(["A", "B"], rows),
        y=np.where(sick, "sick", "well"),
    )


def warnings_for(model, record):
    return [(w.code, w.message) for w in model.predict([record])[0].get("warnings", [])]


@pytest.fixture(scope="module")
def trained():
    faulty = [row | {"age": age} for row, age in zip(patients(2, 1), (455, 65526), strict=True)]
    return fit(patients(3000) + faulty, folds=3)


def test_a_blank_column_scores_as_a_model_without_it_would(trained):
    new = patients(5000, 2)
    is_sick = np.array([row["y"] == "sick" for row in new])

    def log_loss(model, rows):
        chances = chance_of(model, rows, "sick")
        return -np.log(np.where(is_sick, chances, 1 - chances)).mean()

    without = fit([{k: v for k, v in row.items() if k != "TSH"} for row in patients(3000)], folds=3)
    blank = [row | {"TSH": None} for row in new]
    assert log_loss(trained.model, blank) < 1.05 * log_loss(without.model, new)


def test_an_empty_record_gets_the_base_rate(trained):
    empty = dict.fromkeys(trained.report.example)
    assert chance_of(trained.model, [empty], "sick")[0] == pytest.approx(0.1, abs=0.04)


def test_a_gap_in_a_useless_column_changes_little_and_is_not_named(trained):
    assert warnings_for(trained.model, trained.report.example | {"ward": None}) == []


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_missing_feature_that_matters_is_named_whether_or_not_training_had_gaps(gaps):
    trained = fit(patients(2000, gaps=gaps), folds=3)
    ((code, message),) = warnings_for(trained.model, trained.report.example | {"TSH": None})
    assert (code, "'TSH'" in message) == ("missing_value", True)
    assert ("TSH" in trained.report.gap_model_for) == (gaps == 0)


def test_the_report_counts_rare_gaps_as_the_served_model_scores_them():
    rows = patients(1500, gaps=0.03)
    held_out = fit(rows, "ded_knn", folds=3).held_out
    assert held_out.gap_rows.sum() == sum(row["TSH"] is None for row in rows)
    assert held_out.probabilities(held_out.gap_rows)[:, 0].mean() == pytest.approx(0.1, abs=0.04)


def test_reasons_add_up_for_a_record_with_a_gap(trained):
    (answer,) = trained.model.predict([trained.report.example | {"TSH": None, "T4": 50}], reasons=9)
    chance = answer["probabilities"][answer["label"]]
    total = answer["typical_log_odds"] + sum(r["contribution"] for r in answer["reasons"])
    assert total == pytest.approx(np.log(chance / (1 - chance)))


@pytest.mark.parametrize("gap", [None, "", "NA", -999])
def test_a_required_value_may_not_be_empty(gap):
    trained = fit(patients(300, gaps=0.1), required=["tsh", "ward"], missing=["-999"], folds=2)
    example = trained.report.example
    assert trained.model.predict([example | {"T4": None, "ward": "new"}])[0]["label"] == "well"
    with pytest.raises(InputError, match="Record 2, field 'TSH'") as refusal:
        trained.model.predict([example, example | {"TSH": gap}])
    assert refusal.value.code == "required_value"


def test_only_a_feature_can_be_required():
    with pytest.raises(InputError, match="'site' has one value"):
        fit([row | {"site": "x"} for row in patients(100)], required=["site"])


@pytest.mark.parametrize(
    "change", [{"TSH": -5}, {"TSH": 0.0014}, {"TSH": 0}, {"age": 20_000}, {"age": 400}, {"T4": 0.1}]
)
def test_wild_values_are_flagged_despite_faulty_training_rows(trained, change):
    ((code, message),) = warnings_for(trained.model, trained.report.example | change)
    assert (code, repr(*change) in message) == ("out_of_range", True)


def test_new_ordinary_rows_are_next_to_never_flagged(trained):
    answers = trained.model.predict(patients(20_000, 3))
    assert sum("warnings" in answer for answer in answers) < 20


def test_a_new_merchant_is_left_to_a_method_that_has_seen_many_only_once():
    rng = np.random.default_rng(0)
    merchant = np.where(rng.random(2000) < 0.1, np.arange(100, 2100), rng.integers(20, size=2000))
    sick = rng.random(2000) < np.where(merchant < 4, 0.5, 0.02)
    rows = rows_of(shop=[f"M{m}" for m in merchant], y=sick * 1)
    assert fit(rows, keep=["shop"], folds=3).report.gap_model_for == []
    regulars = [row for row, m in zip(rows, merchant, strict=True) if m < 20]
    assert fit(regulars, keep=["shop"], folds=3).report.gap_model_for == ["shop"]
