"""Weighted C4.5 and its boundary sampler, as estimators."""

from typing import Any, ClassVar

import numpy as np
from imblearn.base import BaseSampler
from imblearn.utils import check_target_type
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from rarecast_models.catalogue.c45 import SamplingParameters, TreeParameters
from rarecast_models.learners.sklearn_base import ScorerClassifier, as_sample, draw_seed
from rarecast_models.methods.c45.conditions import Names
from rarecast_models.methods.c45.rules import write_rules
from rarecast_models.methods.c45.sampling import resample
from rarecast_models.methods.c45.tree import fit_c45
from rarecast_models.sample import Sample
from rarecast_models.scoring.forest import Forest

_DEFAULT = SamplingParameters()
_MAX_RULES = 1000


class C45Classifier(ScorerClassifier):
    """One decision tree that weighs the classes equally.

    The parameters are described in `TreeParameters`. After fitting, `n_leaves_` counts the leaves,
    and `rules_` holds up to 1,000 of them as text.
    """

    def __init__(
        self,
        *,
        max_depth: int = _DEFAULT.max_depth,
        min_samples_split: int = _DEFAULT.min_samples_split,
        min_samples_leaf: int | None = _DEFAULT.min_samples_leaf,
        max_categories: int = _DEFAULT.max_categories,
        balanced: bool = _DEFAULT.balanced,
        prune: bool = _DEFAULT.prune,
        categorical_features: ArrayLike | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_categories = max_categories
        self.balanced = balanced
        self.prune = prune
        self.categorical_features = categorical_features

    def _fit_sample(self, sample: Sample) -> Forest:
        scorer, fitted = fit_c45(sample, TreeParameters.model_validate(self, from_attributes=True))
        width = self.n_features_in_
        columns = getattr(self, "feature_names_in_", [f"x{j}" for j in range(width)])
        self.n_leaves_ = len(fitted.leaves)
        self.rules_ = write_rules(fitted, Names(columns, [()] * width), sample.classes, _MAX_RULES)
        return scorer


class C45Sampler(BaseSampler):
    """Oversamples the rare classes' boundary and thins the commonest class towards its centre.

    The parameters are described in `SamplingParameters`. The result holds the rows numbered in
    `kept_indices_`, then the synthetic ones. `weights_` and `boundary_` have a value per input row.
    Sparse input is made dense while it is sampled.
    """

    # The rates decide the class sizes, so there is no strategy for imbalanced-learn to work out.
    _sampling_type = "bypass"
    sampling_strategy = "auto"
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        *,
        rounds: int = _DEFAULT.rounds,
        cost: str = _DEFAULT.cost,
        boundary_threshold: float = _DEFAULT.boundary_threshold,
        oversampling_rate: float = _DEFAULT.oversampling_rate,
        majority_ratio: float = _DEFAULT.majority_ratio,
        k_neighbors: int = _DEFAULT.k_neighbors,
        max_depth: int = _DEFAULT.max_depth,
        min_samples_split: int = _DEFAULT.min_samples_split,
        min_samples_leaf: int | None = _DEFAULT.min_samples_leaf,
        max_categories: int = _DEFAULT.max_categories,
        balanced: bool = _DEFAULT.balanced,
        prune: bool = _DEFAULT.prune,
        categorical_features: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.rounds = rounds
        self.cost = cost
        self.boundary_threshold = boundary_threshold
        self.oversampling_rate = oversampling_rate
        self.majority_ratio = majority_ratio
        self.k_neighbors = k_neighbors
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_categories = max_categories
        self.balanced = balanced
        self.prune = prune
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _check_X_y(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any], bool]:
        target, one_hot = check_target_type(y, indicate_one_vs_all=True)
        matrix, target = validate_data(
            self,
            X,
            target,
            accept_sparse=["csr", "csc"],
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan",
        )
        if len(np.unique(target)) < 2:
            raise ValueError("y has only one class; at least two are needed.")
        return matrix, target, one_hot

    def _fit_resample(self, X: Any, y: NDArray[Any]) -> tuple[Any, NDArray[Any]]:
        parameters = SamplingParameters.model_validate(self, from_attributes=True)
        matrix = np.array(X.toarray() if issparse(X) else X, dtype=np.float64, order="C")
        sample, classes = as_sample(matrix, y, self.categorical_features)
        result = resample(sample, parameters, draw_seed(self.random_state))
        self.kept_indices_ = result.kept
        self.weights_ = result.weights
        self.boundary_ = result.boundary
        rows = result.sample.matrix.astype(X.dtype, copy=False)
        return type(X)(rows) if issparse(X) else rows, classes[result.sample.labels]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
