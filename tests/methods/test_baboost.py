import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.paper_baboost import QIAO_AND_LIU, baboost, class_errors
from benchmarks.paper_runs import load_arrays
from rarecast_models.catalogue.baboost import BABoostParameters
from rarecast_models.learners.tree.columns import sort_columns
from rarecast_models.learners.tree.growth import Grower, GrowthLimits
from rarecast_models.methods.baboost.build import MAX_ROUNDS_SHOWN, build
from rarecast_models.methods.baboost.estimator import BABoostClassifier, fit_baboost
from rarecast_models.methods.baboost.factor import choose_factor
from rarecast_models.methods.baboost.rounds import boost, rate, reweight
from tests.methods.tree_samples import mixed_sample, run_for, sample_of
from tests.shared_data import needs_shared

LABELS, PREDICTIONS = np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 0, 1])
WEIGHTS = np.array([0.2, 0.2, 0.125, 0.1, 0.375])


def test_coefficients_worked_out_on_paper():
    errors, coefficients = rate(LABELS, PREDICTIONS, WEIGHTS, 2)
    assert errors == pytest.approx([1 / 5, 1 / 4])
    assert coefficients == pytest.approx(np.log([4, 3]))


def test_more_classes_add_to_a_coefficient_and_an_unpredicted_one_has_none():
    errors, coefficients = rate(LABELS, PREDICTIONS, WEIGHTS, 3)
    assert np.isnan(errors[2])
    assert coefficients == pytest.approx([np.log(8), np.log(6), 0])


def test_coefficients_are_clipped():
    assert rate(LABELS, LABELS, WEIGHTS, 2)[1] == pytest.approx(np.log([999, 999]))
    assert rate(LABELS, 1 - LABELS, WEIGHTS, 2)[1].tolist() == [0, 0]


def test_reweighting_worked_out_on_paper():
    weights = WEIGHTS.copy()
    reweight(LABELS, PREDICTIONS, weights, np.log([4, 3]))
    # Both classes then weigh 0.775, and each is scaled to a half.
    assert weights == pytest.approx(np.array([0.2, 0.2, 0.375, 0.4, 0.375]) / 1.55)


def test_factor_lands_between_the_classes():
    # The classes' odds are 0.1 and 0.4, whose geometric mean is 0.2, however many rows each has.
    votes = np.array([[10.0, 1.0]] * 50 + [[10.0, 4.0]] * 2)
    assert choose_factor(votes, np.repeat([0, 1], [50, 2]), 0) == pytest.approx(0.2, rel=0.06)


def test_factor_is_1_when_it_cannot_matter():
    assert choose_factor(np.eye(2), np.arange(2), 0) == 1


def test_held_out_labels_have_no_say():
    sample = mixed_sample(0, 200)
    flipped = replace(sample, labels=np.append(sample.labels[:150], 1 - sample.labels[150:]))

    def predictions(sample):
        grower, rng = (
            Grower(sort_columns(sample, 255), GrowthLimits(True, 3, 2, 1)),
            np.random.default_rng(0),
        )
        return [
            step.predictions for step in boost(grower, np.arange(150), 0, BABoostParameters(), rng)
        ]

    assert np.array_equal(predictions(sample), predictions(flipped))


def test_factor_scales_the_commonest_vote_and_the_update_only_if_asked():
    sample = mixed_sample(0, 300, classes=3)
    whole, vote, both = (
        fit_baboost(sample, BABoostParameters(n_estimators=10, learning_rate=1, **options), 0)
        for options in (
            {"factor": 1},
            {"factor": 0.2},
            {"factor": 0.2, "shrink": "vote_and_update"},
        )
    )
    scaled = whole.scorer.predict(sample.matrix) * [0.2, 1, 1]
    assert vote.scorer.predict(sample.matrix) == pytest.approx(scaled / scaled.sum(1)[:, None])
    assert np.array_equal(both.coefficients[0], vote.coefficients[0])
    assert not np.array_equal(both.coefficients[1], vote.coefficients[1])


def test_shrinking_the_update_needs_a_factor():
    with pytest.raises(ValueError, match="set factor too"):
        BABoostClassifier(shrink="vote_and_update").fit([[0], [1]], [0, 1])


def test_details_agree_with_the_scorer():
    sample, shares = mixed_sample(0, 300, classes=3), []
    fit = build(sample, BABoostParameters(n_estimators=80), run_for(sample, progress=shares.append))
    details = json.loads(json.dumps(fit.details, allow_nan=False))
    wrong = (fit.scorer.predict(sample.matrix) * fit.native_weights).argmax(axis=1) != sample.labels
    last = [details["training_error_by_class"][name][-1] for name in "abc"]
    assert last == pytest.approx(np.bincount(sample.labels, wrong) / sample.counts, abs=1e-6)
    assert (len(details["rounds"]), details["rounds"][-1]) == (MAX_ROUNDS_SHOWN, 80)
    assert shares == pytest.approx(np.arange(1, 321) / 320)


@pytest.mark.parametrize(
    ("rare", "codes"), [(1, ["not_tuned"]), (2, ["fewer_folds"]), (5, []), (15, [])]
)
def test_30_separable_rows_are_separated(rare, codes):
    labels = np.arange(30) >= 30 - rare
    sample = sample_of([np.arange(30) + 100 * labels], labels)
    fit = build(sample, BABoostParameters(), run_for(sample))
    assert np.array_equal(fit.scorer.predict(sample.matrix).argmax(axis=1), labels)
    assert [warning.code for warning in fit.warnings] == codes


def test_same_seed_same_model():
    sample = mixed_sample(0)
    first, again, other = (
        BABoostClassifier(10, categorical_features=[1, 3], random_state=seed)
        .fit(sample.matrix, sample.labels)
        .predict_proba(sample.matrix)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@needs_shared
def test_thyroid_protocol_beats_qiao_and_liu():
    matrix, labels, _ = load_arrays("thyroid_ann")
    errors = class_errors(baboost(), matrix, labels).mean(axis=0)
    assert (errors < QIAO_AND_LIU).all()
    assert errors.mean() <= 0.08


def test_rows_that_win_every_vote_are_still_ranked():
    # Both 0 and 1 mostly hold the commonest class, but only 0 holds nothing else.
    sample = sample_of([np.repeat([0, 1, 1, 2], [300, 300, 5, 95])], np.repeat([0, 1], [600, 100]))
    model = BABoostClassifier(5, factor=1, random_state=0).fit(sample.matrix, sample.labels)
    pure, mixed = model.predict_proba([[0], [1]])[:, 1]
    assert pure < mixed < 1e-5
