import numpy as np
import pytest

from rarecast_models.evaluation.drift import compare
from rarecast_models.report import with_goal
from tests.made_tables import fit, rows_of


def made(count, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(shift, size=count)
    return rows_of(x=x.round(3), y=(rng.random(count) < 1 / (1 + np.exp(2.6 - 2 * x))).astype(int))


def score_shift(model, rows):
    counts, bins = model.reference.bins.empty(), model.reference.bins
    bins.add(counts, *model.score(model.records.from_records(rows))[1:4])
    return compare(model.reference, counts, model.features).score


@pytest.mark.parametrize("method", ["none", "smote"])
def test_refitting_is_not_drift_but_a_shift_is(method):
    """With one column, trees give large lumps of rows one score, which each fit puts elsewhere."""
    for seed in range(4):
        trained = fit(made(1500, seed), method)
        elsewhere = with_goal(trained, "f1", prevalence=0.05)
        assert score_shift(trained.model, made(1000, 99)).psi < 0.03
        assert score_shift(trained.model, made(1000, 99, shift=0.8)).drifted
        assert score_shift(elsewhere.model, made(1000, 99, shift=0.8)).drifted
