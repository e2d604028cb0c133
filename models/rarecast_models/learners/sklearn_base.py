"""The bridge between scikit-learn's conventions and ours."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rarecast_models.arrays import Floats
from rarecast_models.sample import Sample
from rarecast_models.scoring.scorer import Scorer

# Writeable, because a read-only array would make every kernel compile a second time.
_MATRIX: dict[str, Any] = {
    "dtype": np.float64,
    "order": "C",
    "ensure_all_finite": "allow-nan",
    "force_writeable": True,
}


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def as_sample(
    X: Floats, y: NDArray[Any], categorical_features: ArrayLike | None
) -> tuple[Sample, NDArray[Any]]:
    """Return the sample, and the user's label for each class.

    `categorical_features` holds the positions, or a mask, of the columns of category codes.
    """
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has only one class; at least two are needed.")
    categorical = np.zeros(X.shape[1], dtype=bool)
    if categorical_features is not None and np.size(categorical_features):
        categorical[np.asarray(categorical_features)] = True
    codes = X[:, categorical]
    if ((codes < 0) | (codes % 1 > 0) | (codes >= 2**31 - 1)).any():
        raise ValueError("Category columns must hold whole numbers from 0, or NaN.")
    return Sample(X, labels, tuple(map(str, classes)), categorical), classes


class ScorerClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose fit ends in `scorer_`, the same object that the service saves.

    Subclasses take a `categorical_features` parameter (see `as_sample`).
    """

    categorical_features: ArrayLike | None

    @abstractmethod
    def _fit_sample(self, sample: Sample) -> Scorer: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        matrix, target = validate_data(self, X, y, **_MATRIX)
        sample, self.classes_ = as_sample(matrix, target, self.categorical_features)
        self.scorer_ = self._fit_sample(sample)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "scorer_")
        return self.scorer_.predict(validate_data(self, X, reset=False, **_MATRIX))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
