from dataclasses import dataclass, field

import numpy as np
import pytest

from rarecast_models.scoring.cascade import Cascade


class Gate:
    """Reads its score from a row's first column."""

    holds_rows = False

    def predict(self, matrix):
        return np.column_stack([1 - matrix[:, 0], matrix[:, 0]])


@dataclass
class Second:
    """Reads its scores from the other columns."""

    seen: list = field(default_factory=list)
    holds_rows = True

    def predict(self, matrix):
        self.seen.append(len(matrix))
        return matrix[:, 1:].copy()


def test_worked_example():
    second = Second()
    rows = np.array([[0.4, 0, 1], [0.5, 0, 1], [0.75, 0, 1], [1, 0, 1], [1, 1, 0]])
    scores = Cascade(Gate(), second, 0, np.array([0.0, 1.0])).predict(rows)
    # Stopped: 0.05 / 2 of the gate's score. Passed: drawn to a half by 0.15, 0.05 and 0.25.
    assert scores[:, 1] == pytest.approx([0.01, 0.0125, 0.925, 0.975, 0.125])
    assert second.seen == [3]


@pytest.mark.parametrize("common", [0, 2])
def test_keeps_each_decision_and_ranks_stopped_rows_last(common):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.random(500), rng.dirichlet([0.2, 0.2, 0.2], 500)])
    shares = np.insert([0.9, 0.1], common, 0)
    model = Cascade(Gate(), Second(), common, shares)
    scores, passed = model.predict(rows), rows[:, 0] > 0.5

    expected = np.where(passed, rows[:, 1:].argmax(axis=1), common)
    np.testing.assert_array_equal(scores.argmax(axis=1), expected)
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    np.testing.assert_array_equal([model.predict(row[None])[0] for row in rows], scores)
    for rare in np.flatnonzero(shares):
        assert scores[~passed, rare].max() < scores[passed, rare].min()
        assert (np.diff(scores[~passed, rare][np.argsort(rows[~passed, 0])]) > 0).all()


def test_without_a_second_stage_the_gate_answers():
    gate = np.linspace(0, 1, 20)[:, None]
    model = Cascade(Gate(), None, 0, np.array([0, 0.3, 0.7]))
    scores = model.predict(gate)
    assert scores.argmax(axis=1).tolist() == [0] * 10 + [2] * 10
    assert (np.diff(scores[:, 2]) > 0).all()
    assert not model.holds_rows
    assert Cascade(Gate(), Second(), 0, model.shares).holds_rows
