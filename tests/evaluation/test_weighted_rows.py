"""Merging rows to bound memory keeps counts exact and rankings close."""

import numpy as np
import pytest

from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.metrics import Scored, measure
from rarecast_models.evaluation.weighted_rows import MOST_ROWS, WeightedRows


def test_merged_rows_measure_as_the_whole_does():
    rng, classes = np.random.default_rng(0), Classes(("common", "rare"), 0, 1)
    chance = 1 / (1 + np.exp(rng.normal(5, 2.5, 600_000)))
    chances, amounts = np.column_stack([1 - chance, chance]), rng.lognormal(3, 1, len(chance))
    exact = np.column_stack([rng.random(len(chance)) < chance, chance > 0.3]).astype(float)
    rows = WeightedRows()
    for part in np.array_split(np.arange(len(chance)), 30):
        rows.add(exact[part], chances[part], amounts[part])
        assert len(rows) <= MOST_ROWS

    def metrics(exact, chances, weights):
        labels, decided = exact.T.astype(np.int64, order="C")
        return measure(Scored(classes, labels, chances, decided, weights=weights))

    kept, kept_chances, kept_amounts, weights = rows.whole()
    whole, merged = metrics(exact, chances, None), metrics(kept, kept_chances, weights)
    assert merged.confusion_matrix == whole.confusion_matrix
    assert kept_amounts @ weights == pytest.approx(amounts.sum())
    assert merged.per_class["rare"].roc_auc == pytest.approx(
        whole.per_class["rare"].roc_auc, abs=1e-3
    )
    for name in ("average_precision", "log_loss"):
        assert getattr(merged, name) == pytest.approx(getattr(whole, name), abs=1e-3)
