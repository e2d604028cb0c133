"""KSID: a logistic gate, then kNN."""

from pydantic import Field

from rarecast_models.catalogue.entry import Method, Parameters


class KSIDParameters(Parameters):
    n_neighbors: int | None = Field(
        default=None,
        ge=1,
        le=1000,
        description="How many rows vote in the second stage. By default cross-validation chooses.",
    )
    C: float | None = Field(
        default=None,
        ge=1e-9,
        le=1e9,
        description="The gate's inverse L2 penalty. By default cross-validation chooses.",
    )
    cv: int = Field(default=3, ge=2, le=20, description="Folds for choosing n_neighbors and C.")
    k_neighbors: int = Field(
        default=5, ge=1, le=100, description="SMOTE's new rows lie towards one of this many rows."
    )
    multiplier: float | None = Field(
        default=None,
        ge=0,
        le=1e6,
        description="Most new rows per real row (5 in the paper). By default SMOTE balances fully.",
    )


METHOD = Method(
    "ksid", "A logistic gate clears most common rows, and kNN decides the rest.", KSIDParameters
)
