import numpy as np
import pytest
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import TomekLinks
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

from rarecast_models.learners import resampling
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import fit_embedding
from tests.made_tables import mixed_sample

SAMPLERS = {
    "smote": resampling.smote,
    "adasyn": resampling.adasyn,
    "borderline": lambda *given: resampling.borderline_smote(*given, 10),
}


def numbers(matrix, labels):
    matrix = np.array(matrix, dtype=float)
    return Sample(matrix, np.array(labels), ("a", "b"), np.zeros(matrix.shape[1], bool))


def standardised(rows=300):
    rng = np.random.default_rng(0)
    labels = (np.arange(rows) % 6 == 0).astype(int)
    matrix = rng.normal(size=(rows, 3)) + labels[:, None]
    return numbers((matrix - matrix.mean(axis=0)) / matrix.std(axis=0), labels)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_new_rows_hold_only_categories_that_their_class_has(sampler):
    sample = mixed_sample(classes=3)
    grown = SAMPLERS[sampler](sample, np.full(3, sample.counts.max()), 5, 0)
    assert_array_equal(grown.matrix[: len(sample)], sample.matrix)
    assert (grown.counts > 0.8 * sample.counts.max()).all()
    for k in (1, 2):
        real, new = (np.nan_to_num(s.matrix[s.labels == k, 2:], nan=-1) for s in (sample, grown))
        assert set(map(tuple, new)) == set(map(tuple, real))
    gaps = np.isnan(grown.matrix[len(sample) :, 0]).mean()
    assert 0.02 < gaps < 0.2


def test_flags_stay_flags_and_shared_values_stay_exact():
    rare = [[0.1, 0, 1], [0.1, 1, 2], [0.1, 0, 4]]
    sample = numbers([[i / 7, i % 2, i] for i in range(20)] + rare, [0] * 20 + [1] * 3)
    new = resampling.smote(sample, np.array([20, 60]), 5, 0).matrix[23:]
    assert set(new[:, 0]) == {0.1}
    assert set(new[:, 1]) == {0, 1}
    assert len(set(new[:, 2])) == 57


def test_smote_is_the_librarys_on_standardised_numbers():
    sample = standardised()
    expected, _ = SMOTE(random_state=1).fit_resample(sample.matrix, sample.labels)
    assert_allclose(resampling.smote(sample, np.array([250, 250]), 5, 0).matrix, expected)


def test_the_cleaners_are_the_librarys():
    sample = standardised()
    embedding = fit_embedding(sample)
    expected, _ = TomekLinks(sampling_strategy="all").fit_resample(sample.matrix, sample.labels)
    assert len(expected) < len(sample)
    assert_array_equal(resampling.drop_tomek_links(sample, embedding).matrix, expected)
    expected, _ = SMOTEENN(smote=SMOTE(random_state=1)).fit_resample(sample.matrix, sample.labels)
    grown = resampling.smote(sample, np.array([250, 250]), 5, 0)
    edited = resampling.edit_by_neighbours(grown, embedding, 3)
    assert_allclose(np.sort(edited.matrix, axis=0), np.sort(expected, axis=0))


def test_cleaning_never_removes_a_whole_class():
    sample = numbers([[i] for i in range(10)], [0, 0, 0, 0, 1, 0, 0, 0, 0, 0])
    assert resampling.edit_by_neighbours(sample, fit_embedding(sample), 3).counts[1] == 1


def test_the_search_adapter_gives_scikit_learns_graph():
    points = standardised(40).matrix
    ours = resampling.ScaledNeighbours(3).fit(points).kneighbors_graph(points)
    theirs = NearestNeighbors(n_neighbors=3).fit(points).kneighbors_graph(points)
    assert_array_equal(ours.toarray(), theirs.toarray())
