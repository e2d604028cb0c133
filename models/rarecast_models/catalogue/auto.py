"""The default method."""

from pydantic import Field

from rarecast_models.catalogue.entry import Method, Parameters


class AutoParameters(Parameters):
    time_budget: float | None = Field(
        default=None,
        ge=1,
        le=1e6,
        description="Seconds that training may take. Members are cut short or left out to keep it.",
    )


METHOD = Method(
    "auto",
    "A blend of two kinds of boosted trees, a small network and simpler models, weighted by "
    "held-out log loss. The most accurate choice for most tables.",
    AutoParameters,
)
