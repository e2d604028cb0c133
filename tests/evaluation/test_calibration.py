import numpy as np
import pytest

from rarecast_models.evaluation.calibration import fit_calibration
from rarecast_models.scoring.links import softmax


@pytest.mark.parametrize("classes", [2, 5])
def test_inflated_and_overconfident_scores_are_brought_back(classes):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, classes)) + 3 * np.eye(classes)[0]
    true = softmax(logits.copy())
    labels = (rng.random((20_000, 1)) > true.cumsum(axis=1)[:, :-1]).sum(axis=1)
    scores = softmax(2.5 * logits - 6 * np.eye(classes)[0])
    assert np.abs(scores - true).mean() > 0.08
    assert np.abs(fit_calibration(scores, labels).apply(scores) - true).mean() < 0.005


def test_votes_of_zero_and_one_become_the_observed_rates():
    votes = np.repeat([0.0, 1.0], [900, 100])
    labels = np.repeat([0, 1, 0, 1], [882, 18, 40, 60])
    scores = np.column_stack([1 - votes, votes])
    assert fit_calibration(scores, labels).apply(scores)[[0, -1], 1] == pytest.approx(
        [0.02, 0.6], abs=0.005
    )


def test_the_order_of_scores_is_kept_even_when_they_are_backwards():
    chances = np.linspace(0.01, 0.99, 400)
    scores = np.column_stack([1 - chances, chances])
    calibrated = fit_calibration(scores, (chances < 0.1) * 1).apply(scores)[:, 1]
    assert (np.diff(calibrated) > 0).all()
    assert calibrated.mean() == pytest.approx(np.mean(chances < 0.1), abs=0.005)
