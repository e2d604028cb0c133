"""Each goal is chosen on training rows, and must then hold on new ones."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter

from rarecast_models.errors import InputError
from rarecast_models.evaluation.goals import Actions, Goal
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
    changed = with_goal(trained, goal)
    return changed.report, np.array([a["label"] == "rare" for a in changed.model.predict(NEW)])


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
    assert "goal_not_met" not in codes(with_goal(trained, "f1").report)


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


def three_classes(scale, seed):
    """`faint` is the rarest class and hard to find. `clear` lies beyond it, and is easy."""
    rows = blobs(3000 * scale, 100 * scale, 1.0, seed, labels=("common", "faint"))
    return rows + blobs(0, 200 * scale, 3.0, seed + 1, labels=("", "clear"))


@pytest.fixture(scope="module")
def of_three():
    return fit(
        [r | {"amount": 100 + n % 7} for n, r in enumerate(three_classes(1, 0))],
        parameters=LOGISTIC,
        amount_column="amount",
    )


def recalls(trained, goal, **more):
    rows = [row | {"amount": 100} for row in three_classes(5, 2)]
    changed = with_goal(trained, TypeAdapter(Goal).validate_python(goal), **more)
    pairs = Counter(
        (r["y"], a["label"]) for r, a in zip(rows, changed.model.predict(rows), strict=True)
    )
    return pairs["faint", "faint"] / 500, pairs["clear", "clear"] / 1000, changed.report


@pytest.mark.parametrize(
    ("goal", "more"),
    [
        ({"min_recall": 0.85}, {"positive_class": "faint"}),
        ({"min_recall": {"FAINT": 0.85}}, {}),
        ({"threshold": 0.01}, {}),
        ({"review_cost": 1}, {}),
    ],
)
def test_a_goal_for_one_class_leaves_the_others_their_own_rules(of_three, goal, more):
    faint, clear, _ = recalls(of_three, goal, **more)
    assert faint > 0.82
    assert clear > recalls(of_three, "f1")[1] - 0.02


def test_a_bare_minimum_applies_to_each_rare_class(of_three):
    faint, clear, report = recalls(of_three, {"min_recall": 0.8})
    assert min(faint, clear) > 0.78
    assert (set(report.decision.thresholds), report.decision.met) == ({"faint", "clear"}, True)
    faint, clear, _ = recalls(of_three, {"min_recall": {"faint": 0.3, "clear": 0.9}})
    assert (faint, clear) == pytest.approx((0.35, 0.93), abs=0.05)


@pytest.mark.parametrize(("label", "says"), [("common", "positive_class"), ("feint", "faint")])
def test_a_goal_for_a_class_that_cannot_have_one_is_refused(of_three, label, says):
    with pytest.raises(InputError, match=says):
        recalls(of_three, {"min_recall": {label: 0.9}})


def with_actions(trained, **actions):
    changed = with_goal(trained, "f1", TypeAdapter(Actions).validate_python(actions))
    return changed.report, np.array([answer["action"] for answer in changed.model.predict(NEW)])


def test_actions_are_tiers_that_each_keep_their_goal(trained):
    report, actions = with_actions(
        trained, block={"min_precision": 0.8}, review={"min_recall": 0.9}
    )
    assert set(actions) == {"block", "review", None}
    assert 0.77 < IS_RARE[actions == "block"].mean() < 0.92
    assert 0.89 < np.isin(actions[IS_RARE], ["block", "review"]).mean() < 0.95
    block, review = report.actions["block"], report.actions["review"]
    assert (block.precision, review.recall) == (
        block.cases / block.rows,
        (block.cases + review.cases) / 400,
    )
    assert report.metrics == aim(trained, "f1")[0].metrics


def test_an_action_whose_precision_is_out_of_reach_is_never_taken():
    weak = fit(
        [r | {"amount": 1 + n % 9} for n, r in enumerate(blobs(1900, 100, 0.3))],
        parameters=LOGISTIC,
    )
    report, actions = with_actions(weak, block={"min_precision": 0.9})
    assert (set(actions), report.action_rules["block"].met) == ({None}, False)
    assert "goal_not_met" in codes(report)


@pytest.mark.parametrize("method", ["auto", "c45", "smote"])
def test_with_no_signal_the_headline_says_so_and_the_likeliest_class_is_predicted(method):
    trained = fit(blobs(900, 100, 0, seed=3), method)
    assert trained.report.headline.startswith("Nothing beats chance")
    assert "no_signal" in codes(trained.report)
    assert {answer["label"] for answer in trained.model.predict(blobs(450, 50, 0, 4))} == {"common"}


def test_with_a_signal_the_headline_gives_the_figures(trained):
    assert f"{trained.report.metrics.average_precision:.3f}" in trained.report.headline
    assert "chance gives 0.050" in trained.report.headline
