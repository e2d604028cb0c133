"""Training rows after weighting or resampling, ready for an estimator."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.errors import Notice
from rarecast_models.sample import Sample
from rarecast_models.scoring.reweighted import Reweighted
from rarecast_models.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Prepared:
    """`weights` are per row, and equal within a class."""

    sample: Sample
    weights: Floats | None = None
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)

    def reweighted(self, scorer: Scorer) -> Scorer:
        """Apply the weights after the fit, for an estimator that was fitted without them."""
        if self.weights is None:
            return scorer
        return Reweighted(
            scorer, np.bincount(self.sample.labels, self.weights) / self.sample.counts
        )
