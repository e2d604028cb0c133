"""Each goal is chosen on training rows, and must then hold on new ones."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter

from rarecast_models.errors import InputError
from rarecast_models.evaluation.goals import Goal
from rarecast_models.report import with_goal
from tests.made_tables import blobs, codes, fit

LOGISTIC = {"estimator": "logistic"}


def payments(rows, seed):
    amounts = np.random.default_rng(seed + 50).lognormal(3, 1.5, rows).round(2)
    table = blobs(rows * 95 // 100, rows * 5 // 100, 1.3, seed)
    return [row | {"amount": amount} for row, amount in zip(table, amounts.tolist(), strict=True)]


@pytest.fixture(scope="module")
def trained():
    return fit(payments(8000, 0), parameters=LOGISTIC, amount_column="amount")


NEW = payments(20_000, 1)
IS_RARE = np.array([row["y"] == "rare" for row in NEW])


def aim(trained, goal):
    """Return the report under `goal`, and which new rows it flags."""
    goal = TypeAdapter(Goal).validate_python(goal)
    model, report = with_goal(trained.model, trained.report, trained.held_out, goal)
    return report, np.array([answer["label"] == "rare" for answer in model.predict(NEW)])


def f1(flagged):
    return 2 * (flagged & IS_RARE).sum() / (flagged.sum() + IS_RARE.sum())


def test_best_f1_beats_the_native_rule_and_both_are_reported(trained):
    report, flagged = aim(trained, "f1")
    assert f1(flagged) > f1(aim(trained, "native")[1]) + 0.02
    assert f1(flagged) > max(f1(aim(trained, {"threshold": t / 10})[1]) for t in range(1, 6)) - 0.01
    assert (
        report.metrics == report.alternatives["f1"].metrics != report.alternatives["native"].metrics
    )


def test_balanced_accuracy_evens_out_the_two_recalls(trained):
    flagged = aim(trained, "balanced_accuracy")[1]
    assert flagged[IS_RARE].mean() == pytest.approx(1 - flagged[~IS_RARE].mean(), abs=0.05)


def test_a_minimum_recall_holds_without_much_to_spare(trained):
    report, flagged = aim(trained, {"min_recall": 0.9})
    assert report.decision.met
    assert 0.89 < flagged[IS_RARE].mean() < 0.95


def test_a_minimum_precision_holds_without_much_to_spare(trained):
    report, flagged = aim(trained, {"min_precision": 0.6})
    assert report.decision.met
    assert 0.58 < IS_RARE[flagged].mean() < 0.72


def test_an_alert_rate_holds(trained):
    report, flagged = aim(trained, {"alert_rate": 0.02})
    assert report.decision.met
    assert flagged.mean() == pytest.approx(0.02, abs=0.004)


def test_a_cost_matrix_gives_the_threshold_that_theory_does(trained):
    report, flagged = aim(trained, {"costs": {"rare": {"common": 9}}})
    assert (flagged == aim(trained, {"threshold": 0.1})[1]).all()
    (_, false_alarms), (missed, _) = report.metrics.confusion_matrix
    assert report.money.model_dump() == {
        "cost": 9 * missed + false_alarms,
        "cost_without_model": 9 * 400,
        "saved": 9 * (400 - missed) - false_alarms,
    }


def test_weighing_amounts_loses_less_than_any_one_threshold(trained):
    amounts = np.array([row["amount"] for row in NEW])

    def cost(flagged):
        return 5 * flagged.sum() + amounts[IS_RARE & ~flagged].sum()

    report, flagged = aim(trained, {"review_cost": 5})
    assert cost(flagged) < 0.8 * min(
        cost(aim(trained, {"threshold": t})[1]) for t in (0.03, 0.1, 0.3)
    )
    assert report.money.cost / 8000 == pytest.approx(cost(flagged) / 20_000, rel=0.15)


def test_a_goal_out_of_reach_says_so_until_it_is_changed():
    trained = fit(blobs(950, 50, 0.2), parameters=LOGISTIC, goal={"min_precision": 0.9})
    assert trained.report.decision.met is False
    assert "goal_not_met" in codes(trained.report)
    assert "goal_not_met" not in codes(
        with_goal(trained.model, trained.report, trained.held_out, "f1")[1]
    )


def test_a_folds_own_labels_have_no_say_in_its_rule(trained):
    held_out = trained.held_out
    flipped = replace(
        held_out, labels=np.where(held_out.fold == 0, 1 - held_out.labels, held_out.labels)
    )
    assert flipped.rule("f1", 0) == held_out.rule("f1", 0)
    assert flipped.rule("f1", 1) != held_out.rule("f1", 1)


def test_with_three_classes_a_threshold_is_about_the_positive_class():
    rows = blobs(900, 60, 1.5) + blobs(0, 90, -1.5, seed=1, labels=("", "other"))
    labels = [
        Counter(
            a["label"]
            for a in fit(rows, parameters=LOGISTIC, goal={"threshold": t}).model.predict(rows)
        )
        for t in (0.05, 0.9)
    ]
    assert labels[0]["rare"] > 100 > 30 > labels[1]["rare"]
    assert labels[0]["other"] == labels[1]["other"] > 0


@pytest.mark.parametrize(
    ("goal", "says"),
    [({"review_cost": 1}, "amount_column"), ({"costs": {"rair": {"common": 2}}}, "rair")],
)
def test_a_goal_that_does_not_fit_the_table_is_refused(goal, says):
    with pytest.raises(InputError, match=says):
        fit(blobs(40, 10), goal=goal)
