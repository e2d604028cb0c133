"""Weighted C4.5, alone and after boundary sampling."""

from typing import Annotated, Literal

from pydantic import Field

from rarecast_models.catalogue.entry import Method, Parameters
from rarecast_models.catalogue.standard import Estimator, EstimatorSettings

MaxDepth = Annotated[int, Field(ge=1, le=500, description="Most splits from root to leaf.")]
MaxCategories = Annotated[
    int,
    Field(
        ge=1,
        le=10_000,
        description="How many of a column's commonest categories are told apart.",
    ),
]


class TreeParameters(Parameters):
    max_depth: MaxDepth = 50
    min_samples_split: int = Field(
        2, ge=2, le=10**6, description="A node with fewer rows is a leaf."
    )
    min_samples_leaf: int | None = Field(
        None,
        ge=1,
        le=10**6,
        description="Fewest rows in a branch. Unset, a fifth of the rarest class, from 2 to 10.",
    )
    max_categories: MaxCategories = 255
    balanced: bool = Field(True, description="Give every class the same total weight.")
    prune: bool = Field(True, description="Apply pessimistic error pruning.")


class SamplingParameters(TreeParameters):
    rounds: int = Field(10, ge=1, le=100, description="Most trees fitted to reweight the rows.")
    cost: Literal["adacost", "flat"] = Field(
        "flat",
        description="The cost function: `adacost` follows a row's first weight, `flat` is 1.",
    )
    boundary_threshold: float = Field(
        1.0,
        ge=0,
        le=1000,
        description="A rare row is on the boundary above this multiple of its class's mean weight.",
    )
    oversampling_rate: float = Field(
        1.0,
        ge=0,
        le=100,
        description="Synthetic rows per rare row. No class grows past the commonest.",
    )
    majority_ratio: float = Field(
        3.0,
        gt=0,
        le=10**6,
        description="Rows of the commonest class kept per other row, synthetic ones included.",
    )
    k_neighbors: int = Field(5, ge=1, le=100, description="SMOTE's number of neighbours.")


class SampledParameters(EstimatorSettings, SamplingParameters):
    """The tree's parameters are always those of the C4.5 trees."""

    estimator: Literal["c45", Estimator] = Field(
        default="c45", description="The model that is fitted on the resampled rows."
    )


TREE = Method(
    "c45",
    "One decision tree that weighs the classes equally, with rules that can be read.",
    TreeParameters,
)
SAMPLING = Method(
    "c45_sampling",
    "Weighted C4.5 after oversampling the rare classes' boundary and thinning the commonest class.",
    SampledParameters,
)
