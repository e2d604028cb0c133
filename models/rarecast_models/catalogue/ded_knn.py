"""ded-kNN: denoised, entropy-weighted, with a dynamic k."""

from typing import Literal

from pydantic import Field

from rarecast_models.catalogue.entry import Method, Parameters

Weighting = Literal["entropy", "mutual_information", "none"]
Reachability = Literal["distance", "density", "none"]


class DedKNNParameters(Parameters):
    n_neighbors: int = Field(default=3, ge=1, le=1000, description="K: the most rows that vote.")
    denoise: bool = Field(default=True, description="Remove each class's DBSCAN noise.")
    min_samples: int = Field(
        default=5, ge=1, le=100, description="DBSCAN's MinPts, counting the row itself."
    )
    eps: float | None = Field(
        default=None,
        gt=0,
        description="DBSCAN's radius, with features scaled from 0 to 1. By default one per class.",
    )
    eps_quantile: float = Field(
        default=0.99,
        gt=0,
        le=1,
        description="Without eps, the radius makes this share of a class's rows core points.",
    )
    weighting: Weighting = Field(default="entropy", description="How features are weighted.")
    reachability: Reachability = Field(
        default="distance",
        description="What must be within a neighbour's class threshold for it to vote: its "
        "distance to the query, or its own density. With none, all K vote.",
    )
    density_neighbors: int = Field(
        default=3, ge=1, le=100, description="m: density is the mean distance to this many rows."
    )


METHOD = Method(
    "ded_knn",
    "kNN with noise removed, features weighted by entropy, and only reachable rows voting.",
    DedKNNParameters,
)
