import io

import numpy as np
import pytest

from rarecast import synthetic
from rarecast_models import TrainOptions, artifact, read_table, train
from rarecast_models.catalogue.listing import METHODS
from rarecast_models.errors import InputError
from rarecast_models.learners import selection
from rarecast_models.model import Model

ROWS = synthetic.payments(120, 60)
HISTORY = synthetic.PAYMENT_HISTORY


def fitted(rows, method="none", **options):
    checked = TrainOptions(**options)
    table = read_table(io.BytesIO(synthetic.as_csv(rows)), "outcome", checked)
    return train(table, method, checked)


def stays(patients=300, noise=0, seed=0):
    """Each patient has a level of their own, and falls ill as it starts to climb."""
    rng, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        level, onset = rng.normal(80, 20), rng.integers(8, 60)
        for hour in range(1, rng.integers(12, 30)):
            pulse = level + 3 * max(hour - onset, 0) + rng.normal()
            row = {"patient_id": f"p{patient}", "hour": hour, "pulse": round(pulse, 1)}
            row |= {f"x{n}": round(rng.normal(), 2) for n in range(noise)}
            rows.append(row | {"outcome": "ill" if hour > onset + 1 else "well"})
    return rows


def test_history_finds_what_rows_alone_cannot_and_says_so_in_words():
    alone, trained = fitted(ROWS), fitted(ROWS, **HISTORY)
    assert trained.report.metrics.average_precision > alone.report.metrics.average_precision + 0.25
    model = artifact.loads(artifact.dumps(trained.model), Model)
    rows = ROWS[:3000]
    answers = model.predict(rows, reasons=3)
    assert answers == trained.model.predict(rows, reasons=3)
    texts = [r.get("text", "") for a in answers if a["label"] == "fraud" for r in a["reasons"]]
    assert any(text.startswith("amount is ") and "times this card's" in text for text in texts)
    assert {i.feature for i in trained.report.importance} > set(trained.report.history.features)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_on_history(method):
    rows = stays(60)
    trained = fitted(rows, method, entity_columns=["patient_id"], time_column="hour", folds=2)
    assert trained.report.validation.scheme == "grouped"
    assert trained.report.metrics.per_class["ill"].roc_auc > 0.75
    assert trained.model.predict(rows[:30], reasons=1)[-1]["reasons"]


@pytest.mark.parametrize("by_time", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_random_labels_give_chance(by_time):
    rows = ROWS[:5000] if by_time else stays(120, noise=25)
    options = HISTORY if by_time else {"entity_columns": ["patient_id"], "time_column": "hour"}
    found = []
    for seed in range(3):
        labels = np.random.default_rng(seed).choice(["no", "yes"], len(rows), p=[0.95, 0.05])
        noise = [row | {"outcome": label} for row, label in zip(rows, labels, strict=True)]
        found.append(fitted(noise, **options).report.metrics.per_class["yes"].roc_auc)
    assert np.mean(found) == pytest.approx(0.5, abs=0.05)


def test_a_wide_table_keeps_few_features_and_the_right_ones(monkeypatch):
    monkeypatch.setattr(selection, "HEAT", 130)
    rows = stays(150, noise=40)
    report = fitted(rows, entity_columns=["patient_id"], time_column="hour", folds=2).report
    assert len(report.history.features) <= 60
    assert "pulse" in report.importance[0].feature
    assert report.importance[0].feature in report.history.features


@pytest.mark.slow
def test_labels_are_used_only_with_a_delay_and_unlabelled_rows_are_history():
    options = HISTORY | {"time_gap": 0}
    assert not any("label" in name for name in fitted(ROWS, **options).report.history.features)
    early = [row | {"outcome": ""} for row in ROWS[:7000]]
    with_past, without = (fitted(r, **HISTORY) for r in (early + ROWS[7000:], ROWS[7000:]))
    assert with_past.report.validation.training_rows == without.report.validation.training_rows
    assert with_past.report.metrics.log_loss < without.report.metrics.log_loss


@pytest.mark.parametrize(
    ("rows", "offered"),
    [
        (ROWS, {"entity_columns": {"card_id", "terminal_id"}, "time_column": "time"}),
        (stays(), {"entity_columns": {"patient_id"}, "time_column": "hour"}),
    ],
)
def test_the_options_that_turn_history_on_are_offered(rows, offered):
    profile = read_table(io.BytesIO(synthetic.as_csv(rows)), "outcome").profile
    found = profile.history_options
    assert found | {"entity_columns": set(found["entity_columns"])} == offered
    assert "history_available" in [warning.code for warning in profile.warnings]
    report = fitted(rows, folds=2, **found).report
    assert "history_available" not in [warning.code for warning in report.warnings]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"entity_columns": ["card_id"]}, "needs time_column"),
        ({"entity_columns": ["payment_id"], "time_column": "time"}, "has two rows"),
        ({"entity_columns": ["cart_id"], "time_column": "time"}, "Did you mean 'card_id'"),
        ({"entity_columns": ["time"], "time_column": "time"}, "cannot be both"),
    ],
)
def test_options_that_give_no_history_are_refused(options, says):
    with pytest.raises(InputError, match=says):
        fitted(ROWS, **options)
