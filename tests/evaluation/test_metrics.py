from dataclasses import replace

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score, specificity_score
from pytest import approx  # noqa: PT013
from sklearn import metrics as reference

from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.curves import curves
from rarecast_models.evaluation.intervals import bootstrap, intervals
from rarecast_models.evaluation.metrics import Scored, measure, undefined_warnings
from rarecast_models.evaluation.ranking import Ranking
from rarecast_models.evaluation.wilson import wilson
from rarecast_models.scoring.links import softmax


def drawn(rows, classes, seed=0):
    """Labels drawn from the probabilities, which are rounded enough to have ties."""
    rng = np.random.default_rng(seed)
    probabilities = softmax(
        (rng.normal(size=(rows, classes)) * 2 + 3 * np.eye(classes)[0]).round(0)
    )
    labels = (rng.random((rows, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    names = Classes(tuple("abcd"[:classes]), 0, classes - 1)
    return Scored(names, labels, probabilities, probabilities.argmax(axis=1))


def two_class(labels, chances):
    chances = np.array(chances, dtype=float)
    probabilities = np.column_stack([1 - chances, chances])
    return Scored(Classes(("a", "b"), 0, 1), np.array(labels), probabilities, (chances > 0.5) * 1)


@pytest.mark.parametrize("classes", [2, 4])
def test_every_metric_equals_the_libraries(classes):
    scored = drawn(500, classes)
    y, decided, p, found = scored.labels, scored.decided, scored.probabilities, measure(scored)
    precision, recall, f1, support = reference.precision_recall_fscore_support(y, decided)
    for k, of_class in enumerate(found.per_class.values()):
        ratios = reference.class_likelihood_ratios(y == k, decided == k)
        assert of_class.model_dump() == approx(
            {
                "support": support[k],
                "precision": precision[k],
                "recall": recall[k],
                "specificity": specificity_score(y, decided, average=None)[k],
                "f1": f1[k],
                "error_rate": 1 - recall[k],
                "average_precision": reference.average_precision_score(y == k, p[:, k]),
                "roc_auc": reference.roc_auc_score(y == k, p[:, k]),
                "sensitivity": recall[k],
                "ppv": precision[k],
                "npv": reference.precision_score(y != k, decided != k),
                "positive_likelihood_ratio": ratios[0],
                "negative_likelihood_ratio": ratios[1],
            }
        )
    assert found.confusion_matrix == reference.confusion_matrix(y, decided).tolist()
    assert found.accuracy == approx(reference.accuracy_score(y, decided))
    assert found.balanced_accuracy == approx(reference.balanced_accuracy_score(y, decided))
    assert (found.macro_f1, found.rare_f1) == approx((f1.mean(), f1[1:].mean()))
    assert found.g_mean == approx(geometric_mean_score(y, decided))
    assert found.mcc == approx(reference.matthews_corrcoef(y, decided))
    assert found.log_loss == approx(reference.log_loss(y, p))
    assert found.brier == approx(reference.brier_score_loss(y, p))


def test_areas_are_averaged_over_folds_that_have_cases_enough():
    scored = replace(drawn(600, 2), fold=np.arange(600) % 3)
    y, p = scored.labels, scored.probabilities[:, 1]
    each = [reference.average_precision_score(y[f::3], p[f::3]) for f in range(3)]
    assert measure(scored).average_precision == approx(np.mean(each))
    thin = replace(scored, fold=np.arange(600) % 60)
    assert measure(thin).average_precision == approx(reference.average_precision_score(y, p))


def test_a_constant_score_has_the_prevalence_as_its_average_precision():
    found = measure(two_class([1] * 3 + [0] * 97, [0.2] * 100))
    assert (found.average_precision, found.per_class["b"].roc_auc) == (0.03, 0.5)
    assert (found.per_class["b"].precision, found.mcc) == (None, None)
    assert "No row was predicted as 'b'" in undefined_warnings(found)[0].message


def test_rows_of_one_class_give_nulls_and_say_why():
    found = measure(two_class([0] * 5, [0.1] * 5))
    rare = found.per_class["b"]
    assert (rare.recall, rare.f1, rare.roc_auc, found.balanced_accuracy) == (None,) * 4
    assert (found.accuracy, rare.specificity) == (1, 1)
    assert len(undefined_warnings(found)) == 3


def test_wilson_matches_the_textbook():
    assert wilson(81 / 263, 263) == approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0.0, 20) == approx((0, 0.1611), abs=1e-4)


def test_five_cases_all_caught_still_leave_doubt():
    scored = two_class([1] * 5 + [0] * 95, [0.9] * 5 + [0.1] * 95)
    found = intervals(scored, bootstrap(scored)).per_class["b"]
    assert found.pop("positive_likelihood_ratio") is None
    for metric, (low, high) in found.items():
        assert high - low > 0.03, metric


def test_intervals_cover_the_truth():
    truth = measure(drawn(200_000, 2)).per_class["b"]
    covered = []
    for seed in range(1, 31):
        scored = drawn(300, 2, seed)
        found = intervals(scored, bootstrap(scored)).per_class["b"]
        covered += [low <= getattr(truth, metric) <= high for metric, (low, high) in found.items()]
    assert 0.9 <= np.mean(covered) < 1


def test_copies_within_a_group_do_not_narrow_the_interval():
    def width(scored):
        low, high = intervals(scored, bootstrap(scored)).overall["accuracy"]
        return high - low

    once, rows = drawn(200, 2), np.repeat(np.arange(200), 9)
    assert width(replace(once.take(rows), groups=rows)) == approx(width(once))
    assert width(once.take(rows)) < width(once) / 2


def test_curves_on_a_case_worked_by_hand():
    chances = np.array([0.9, 0.8, 0.7, 0.6] + [0.04] * 16)
    found = curves(Ranking(chances, np.isin(np.arange(20), [0, 2, 19])))
    assert found.precision_recall.precision == approx([1, 1 / 2, 2 / 3, 2 / 4, 3 / 20])
    assert found.roc.false_positive_rate == approx([0, 0, 1 / 17, 1 / 17, 2 / 17, 1])
    # At 0.2, four alerts hold two cases, and a false alarm weighs a quarter of a case.
    at = found.net_benefit.threshold.index(0.2)
    assert found.net_benefit.model[at] == approx((2 - 2 / 4) / 20)
    assert found.net_benefit.flag_all[at] == approx((3 - 17 / 4) / 20)
    # The top ten take six of the sixteen tied rows, which hold one case.
    assert found.precision_at_k[0].precision == approx((2 + 6 / 16) / 10)
    assert (found.calibration.rows[0], found.calibration.observed[0]) == (16, 1 / 16)
