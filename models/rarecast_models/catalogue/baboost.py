"""Balanced AdaBoost."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rarecast_models.catalogue.c45 import MaxCategories, MaxDepth
from rarecast_models.catalogue.entry import Method, Parameters


class BABoostParameters(Parameters):
    n_estimators: int = Field(50, ge=1, le=2000, description="Rounds, a tree each.")
    max_depth: MaxDepth = 3
    min_samples_leaf: int = Field(1, ge=1, le=10**6, description="Fewest drawn rows in a leaf.")
    max_categories: MaxCategories = 255
    learning_rate: float = Field(
        0.05, gt=0, le=2, description="Scales the exponent that raises a wrong row's weight."
    )
    factor: float | None = Field(
        None,
        gt=0,
        le=1000,
        description="Multiplies the commonest class's votes. Unset, held-out rows choose it.",
    )
    shrink: Literal["vote", "vote_and_update"] = Field(
        "vote", description="Where the factor applies. The paper uses `vote_and_update`."
    )
    factor_folds: int = Field(3, ge=2, le=10, description="Folds that choose the factor.")

    @model_validator(mode="after")
    def _factor_is_known_in_time(self) -> Self:
        if self.shrink == "vote_and_update" and self.factor is None:
            raise ValueError(
                "shrink='vote_and_update' uses the factor while fitting, so set factor too"
            )
        return self


METHOD = Method(
    "baboost",
    "AdaBoost that keeps the classes' weights equal and trusts each tree class by class.",
    BABoostParameters,
)
