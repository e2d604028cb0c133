import io

import numpy as np
import pytest
from scipy.special import expit

from rarecast.synthetic import as_csv
from rarecast_models import TrainOptions, read_table, train
from rarecast_models.errors import InputError
from rarecast_models.methods.auto.weights import blend_weights
from tests.made_tables import blobs, chance_of, codes, fit, rows_of


@pytest.mark.parametrize("rare", [5, 7])
def test_smote_on_a_tiny_class_says_that_it_used_fewer_neighbours(rare):
    assert "fewer_neighbours" in codes(fit(blobs(50, rare), "smote").report)


@pytest.mark.parametrize("method", ["adasyn", "borderline_smote"])
def test_classes_far_apart_add_nothing_and_say_so(method):
    report = fit(blobs(100, 20, distance=30), method).report
    assert (
        report.details["counts_before"]
        == report.details["counts_after"]
        == {"common": 100, "rare": 20}
    )
    assert "nothing_resampled" in codes(report)


@pytest.mark.parametrize(
    ("method", "after"),
    [("smote", [200, 100]), ("random_over", [200, 100]), ("random_under", [40, 20])],
)
def test_the_ratio_sets_the_counts(method, after):
    report = fit(blobs(200, 20), method, parameters={"ratio": 0.5}).report
    assert list(report.details["counts_after"].values()) == after


def test_a_given_number_of_rounds_and_leaves_is_kept():
    forest = fit(
        blobs(900, 100, 0.5), parameters={"n_estimators": 37, "num_leaves": 5}
    ).model.scorer
    assert len(forest.roots) == 37
    assert np.diff(forest.roots).max() == 9


def test_boosting_stops_early_on_noise_and_later_on_signal():
    rounds = [fit(blobs(1900, 100, distance)).report.details["n_estimators"] for distance in (0, 2)]
    assert rounds[0] <= 20 < rounds[1] < 1000


def test_class_weights_move_the_native_rule_of_every_estimator():
    for estimator in ("lightgbm", "logistic", "knn"):
        plain, weighted = (
            fit(
                blobs(950, 50, 1), method, parameters={"estimator": estimator}, goal="native"
            ).report
            for method in ("none", "class_weight")
        )
        assert (
            weighted.metrics.per_class["rare"].recall > plain.metrics.per_class["rare"].recall + 0.1
        )


def test_copied_rows_do_not_flatter_the_report():
    report = fit(blobs(360, 40, distance=0) * 4, parameters={"estimator": "knn"}).report
    assert report.metrics.per_class["rare"].roc_auc < 0.62


def test_time_order_shows_a_rule_that_keeps_changing_to_be_useless():
    rng = np.random.default_rng(0)
    day, x = np.arange(3000) // 3, rng.random(3000).round(4)
    rows = rows_of(day=day, x=x, y=((x * 10).astype(int) == day // 100) * 1)
    assert fit(rows, keep=["day"]).report.metrics.average_precision > 0.7
    report = fit(rows, time_column="day", time_gap=5).report
    assert report.metrics.average_precision < 0.3
    assert (report.validation.scheme, report.validation.training_rows) == ("time", 3000)


@pytest.mark.parametrize("method", ["auto", "smote", "ksid"])
def test_a_class_that_first_appears_late_in_time(method):
    rows = [row | {"day": day // 2} for day, row in enumerate(blobs(540, 60))]
    for row in rows[480::6]:
        row |= {"y": "late", "noise": row["noise"] + 9}
    trained = fit(rows, method, time_column="day")
    assert trained.report.metrics.per_class["late"].support == 20
    assert chance_of(trained.model, rows[480::6], "late").mean() > 0.5


def test_subgroups_show_where_the_model_fails():
    rows = [r | {"site": "good"} for r in blobs(450, 50, 3)] + [
        r | {"site": "bad"} for r in blobs(450, 50, 0, seed=1)
    ]
    by_site = fit(rows, subgroup_column="site").report.subgroups
    assert by_site["good"].average_precision > 0.9 > 0.3 > by_site["bad"].average_precision
    assert by_site["bad"].per_class["rare"].support == 50


def test_the_positive_class_is_the_rarer_unless_named():
    rows = blobs(100, 30, labels=("legit", "fraud"))
    assert fit(rows).report.positive_class == "fraud"
    assert fit(rows, positive_class="LEGIT").report.positive_class == "legit"


def test_another_seed_gives_another_model():
    rows = blobs(200, 30, 1)
    assert fit(rows, "smote", seed=1).report.metrics != fit(rows, "smote", seed=2).report.metrics


def test_a_parameter_that_would_have_no_effect_is_refused():
    with pytest.raises(InputError, match="num_leaves is for lightgbm, not knn"):
        fit(blobs(20, 10), parameters={"estimator": "knn", "num_leaves": 4})


@pytest.mark.parametrize("method", ["auto", "none", "ksid"])
def test_progress_moves_forward_through_the_stages(method):
    seen = []
    table = read_table(io.BytesIO(as_csv(blobs(400, 40))), "y")
    train(table, method, progress=lambda *report: seen.append(report), threads=1)
    shares = [share for share, _ in seen]
    assert shares == sorted(shares)
    assert len(set(shares)) > 6
    assert list(dict.fromkeys(stage for _, stage in seen)) == [
        "fitting",
        "calibrating",
        "reporting",
    ]


def test_auto_with_no_time_left_fits_one_member_briefly_and_says_so():
    table = read_table(io.BytesIO(as_csv(blobs(400, 40))), "y")
    options = TrainOptions(parameters={"time_budget": 1})
    report = train(table, "auto", options, started=1e-9).report
    assert [(name, m["n_estimators"]) for name, m in report.details["members"].items()] == [
        ("lightgbm", 10)
    ]
    assert "time_budget_reached" in codes(report)


def test_blend_weights_share_among_equals_and_drop_the_useless():
    rng = np.random.default_rng(0)
    cause, views = rng.normal(size=30_000), rng.normal(size=(3, 30_000))
    labels = (rng.random(30_000) < expit(3 * cause - 2)) * 1
    chances = expit(3 * (cause * [[1], [1], [0]] + 0.3 * views) - 2)
    scores = np.stack([1 - chances, chances], axis=2)
    weights = blend_weights(scores, labels, np.ones(30_000), np.ones(3))
    assert weights == pytest.approx([0.5, 0.5, 0], abs=0.08)
    assert weights[2] == 0


def test_resampled_boosting_stops_while_it_still_ranks_well():
    rows = blobs(4950, 50, distance=1)
    plain, resampled = (fit(rows, m).report.metrics.per_class["rare"] for m in ("none", "smote"))
    assert resampled.roc_auc > plain.roc_auc - 0.04


def test_baboosts_factor_moves_its_decisions_and_not_its_probabilities():
    rows = blobs(570, 30, distance=1)
    eager, wary = (fit(rows, "baboost", parameters={"factor": f}) for f in (0.05, 2))
    assert chance_of(eager.model, rows, "rare") == pytest.approx(
        chance_of(wary.model, rows, "rare")
    )
    alerts = [[a["label"] for a in t.model.predict(rows)].count("rare") for t in (eager, wary)]
    assert alerts[0] > 2 * alerts[1]
    recalls = [t.report.metrics.per_class["rare"].recall for t in (eager, wary)]
    assert recalls[0] > recalls[1]
