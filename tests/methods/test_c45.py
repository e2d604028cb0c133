import json
import re

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV

from rarecast_models.catalogue.c45 import SamplingParameters, TreeParameters
from rarecast_models.learners.fit import Run
from rarecast_models.methods.c45.build import MAX_RULES, build_sampling, build_tree
from rarecast_models.methods.c45.estimator import C45Classifier, C45Sampler
from rarecast_models.methods.c45.sampling import draw_central, resample, reweight
from rarecast_models.methods.c45.tree import C45Learner, fit_c45
from tests.methods.tree_samples import mixed_sample, run_for, sample_of

BUILDERS = [(build_tree, TreeParameters()), (build_sampling, SamplingParameters())]


def two_leaves(left, right):
    """A sample with these counts per class at 0 and at 1."""
    sizes = [*left, *right]
    return sample_of([np.repeat([0, 0, 1, 1], sizes)], np.repeat([0, 1, 0, 1], sizes))


def test_first_weights_give_each_class_half():
    weights = C45Learner(two_leaves((4, 0), (1, 2)), TreeParameters()).first_weights
    assert weights == pytest.approx([1 / 10] * 5 + [1 / 4] * 2)


@pytest.mark.parametrize(
    ("left", "right", "leaves"),
    [
        # A rare row counts 5 times, so the root has 40 rows and 20 errors. Against 20.5:
        ((12, 1), (8, 3), 2),  # E = 5 + 8 + 1, and 14 + sqrt(14 * 26 / 40) = 17.0
        ((12, 2), (8, 2), 1),  # E = 10 + 8 + 1, and 19 + sqrt(19 * 21 / 40) = 22.2
        ((13, 2), (7, 2), 1),  # E = 10 + 7 + 1, and 18 + sqrt(18 * 22 / 40) = 21.1
        ((14, 2), (6, 2), 2),  # E = 10 + 6 + 1, and 17 + sqrt(17 * 23 / 40) = 20.1
    ],
)
def test_pruning_worked_out_on_paper(left, right, leaves):
    _, fitted = fit_c45(two_leaves(left, right), TreeParameters())
    assert (fitted.leaves_grown, len(fitted.leaves)) == (2, leaves)


def test_leaf_scores_worked_out_on_paper():
    scorer, _ = fit_c45(two_leaves((8, 0), (0, 2)), TreeParameters())
    # Two rows at the root's rates give (9.6, 0.4) and (1.6, 2.4), and a rare row counts 4 times.
    assert scorer.predict(np.array([[0.0], [1.0]]))[:, 1] == pytest.approx([1 / 7, 6 / 7])


def test_a_tie_goes_to_the_commonest_class():
    assert C45Classifier().fit([[0]] * 7, ["a"] * 2 + ["b"] * 5).predict([[0]]) == ["b"]


@pytest.mark.parametrize("classes", [2, 4])
def test_smoothing_keeps_every_decision(classes):
    sample = mixed_sample(0, 2000, classes)
    scorer, fitted = fit_c45(sample, TreeParameters(min_samples_leaf=1, prune=False))
    scores = scorer.predict(sample.matrix)
    assert np.array_equal(scores.argmax(axis=1), fitted.predictions)
    assert scores.min() > 0


def test_rules_use_the_users_names():
    age = [20] * 8 + [60] * 8 + [np.nan] * 2
    ward = [0, 1] * 4 + [0] * 4 + [1] * 4 + [1] * 2
    sample = sample_of([age, ward], [0] * 12 + [1] * 6, categorical=[1])
    run = Run(0, ("age", "ward"), ((), ("north", "south")))
    assert build_tree(sample, TreeParameters(), run).details["rules"] == [
        "(age > 40 or missing) and ward is 'south' => b (b: 6)",
        "age <= 40 => a (a: 8)",
        "(age > 40 or missing) and ward is 'north' => a (a: 4)",
    ]


def holds(condition, table):
    """Apply one condition of a rule, as its reader would."""
    if match := re.fullmatch(r"\((.*) or missing\)", condition):
        return holds(match[1], table) | table[re.search(r"x\d", condition)[0]].isna()
    if not (match := re.fullmatch(r"(x\d) is (not )?(?:one of \[)?(.*?)\]?", condition)):
        return table.eval(condition)
    values = table[match[1]]
    if match[3] == "present":
        return values.notna()
    listed = [np.nan if word == "missing" else float(word) for word in match[3].split(", ")]
    return values.isin(listed) ^ bool(match[2])


def test_each_rule_selects_the_rows_that_it_counts():
    sample = mixed_sample(1, 400)
    table = pd.DataFrame(np.fmin(sample.matrix, 18), columns=[f"x{j}" for j in range(5)])
    table[np.isnan(sample.matrix)] = np.nan
    model = C45Classifier(min_samples_leaf=3, categorical_features=[1, 3], prune=False)
    model.fit(table, sample.labels)
    assert len(model.rules_) == model.n_leaves_ > 20
    for rule in model.rules_:
        conditions, outcome = rule.split(" => ")
        rows = np.all([holds(part, table) for part in conditions.split(" and ")], axis=0)
        assert rows.sum() == sum(map(int, re.findall(r": (\d+)", outcome))), rule
        assert set(model.predict(table[rows])) == {int(outcome[0])}


def test_rules_are_bounded():
    sample = mixed_sample(0, 3000)
    details = build_tree(sample, TreeParameters(min_samples_leaf=1), run_for(sample)).details
    assert len(details["rules"]) == MAX_RULES == details["leaves"] - details["rules_left_out"]
    assert details["leaves"] < details["leaves_before_pruning"]


def test_reweighting_worked_out_on_paper():
    # A fifth of the weight is wrong, so exp(alpha) = 2.
    weights, wrong = np.array([0.1, 0.3, 0.1, 0.5]), np.array([True, False, True, False])
    assert reweight(weights, wrong, None) == pytest.approx([0.25, 0.1875, 0.25, 0.3125])
    expected = weights * [2**0.75, 2**-0.25, 2, 1]
    costs = np.array([0.5, 0.5, 1, 1])
    assert reweight(weights, wrong, costs) == pytest.approx(expected / expected.sum())


def test_chance_of_being_kept_is_inverse_to_weight():
    weights = np.array([1.0, 2.0, 4.0])
    drawn = [draw_central(np.arange(3), weights, 1, seed)[0] for seed in range(2000)]
    assert np.bincount(drawn) / 2000 == pytest.approx([4 / 7, 2 / 7, 1 / 7], abs=0.03)


def test_new_rows_come_from_the_boundary_only():
    # Three of the 20 rare rows lie among the 200 common ones, where a single split misses them.
    values = [*np.linspace(0, 10, 200), 1.01, 2.01, 3.01, *np.linspace(20, 30, 17)]
    sample = sample_of([values], [0] * 200 + [1] * 20)
    result = resample(sample, SamplingParameters(rounds=1, max_depth=1), seed=0)
    assert result.errors == pytest.approx([3 / 40])
    assert np.flatnonzero(result.boundary).tolist() == [200, 201, 202]
    assert result.sample.counts.tolist() == [120, 40]
    assert np.array_equal(result.sample.matrix[:140], sample.matrix[result.kept])
    assert 1.01 <= result.sample.matrix[140:].min() < result.sample.matrix[140:].max() <= 3.01


@pytest.mark.parametrize(("build", "parameters"), BUILDERS)
@pytest.mark.parametrize("rare", [1, 2, 5, 15])
def test_30_separable_rows_are_separated(build, parameters, rare):
    labels = np.arange(30) >= 30 - rare
    sample, shares = sample_of([np.arange(30) + 100 * labels], labels), []
    fit = build(sample, parameters, run_for(sample, progress=shares.append))
    assert np.array_equal(fit.scorer.predict(sample.matrix).argmax(axis=1), labels)
    assert "smaller_leaves" in [warning.code for warning in fit.warnings]
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert json.loads(json.dumps(fit.details))["leaves"] == 2


def test_sampling_says_what_it_did_for_a_tiny_class():
    sample = sample_of([np.arange(53)], [0] * 50 + [1] * 3)
    fit = build_sampling(sample, SamplingParameters(), run_for(sample))
    assert fit.details["counts_after"] == {"a": 18, "b": 6}
    assert fit.details["boundary_rows"] == {"a": 0, "b": 0}
    assert {"no_boundary", "fewer_neighbours"} < {warning.code for warning in fit.warnings}


@pytest.mark.parametrize("classes", [2, 3])
def test_sampling_decides_as_its_one_tree_and_ranks_more_finely(classes):
    sample, new = (mixed_sample(seed, 2000, classes=classes) for seed in (0, 1))
    parameters, run = SamplingParameters(), run_for(sample)
    published = build_tree(resample(sample, parameters, run.seed).sample, parameters, run)
    coarse = published.scorer.predict(new.matrix)
    fine = build_sampling(sample, parameters, run).scorer.predict(new.matrix)
    assert np.array_equal(fine.argmax(axis=1), coarse.argmax(axis=1))
    is_rare = np.eye(classes)[new.labels, 1:]
    precisions = [average_precision_score(is_rare, own[:, 1:]) for own in (fine, coarse)]
    assert precisions[0] > precisions[1] + 0.03


def test_sampler_follows_its_seed_and_invents_no_category():
    sample = mixed_sample(0, 600, classes=3)
    first, again, other = (
        C45Sampler(categorical_features=[1, 3], majority_ratio=1, random_state=seed).fit_resample(
            sample.matrix, sample.labels
        )
        for seed in (0, 0, 1)
    )
    assert np.bincount(first[1]).tolist() == [360, 180, 180]
    assert np.array_equal(first[0], again[0], equal_nan=True)
    assert not np.array_equal(first[0], other[0], equal_nan=True)
    assert set(np.nan_to_num(first[0][:, 3])) <= set(np.nan_to_num(sample.matrix[:, 3]))


def test_grid_search_over_a_pipeline():
    sample = mixed_sample(0, 400)
    pipeline = make_pipeline(C45Sampler(random_state=0), C45Classifier())
    grid = {"c45sampler__rounds": np.array([1, 3]), "c45sampler__cost": ["flat", "adacost"]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="balanced_accuracy", error_score="raise")
    assert search.fit(sample.matrix, sample.labels).best_score_ > 0.65


def test_a_bad_parameter_is_named():
    with pytest.raises(ValueError, match="majority_ratio"):
        C45Sampler(majority_ratio=0).fit_resample([[0], [1]], [0, 1])
