"""The default method."""

from typing import Literal

from pydantic import Field

from rarecast_models.catalogue.entry import Method, Parameters

Effort = Literal["quick", "default", "thorough"]


class AutoParameters(Parameters):
    effort: Effort = Field(
        default="default",
        description="quick takes about a third of the time. thorough fits more members, and all of "
        "them on a large table too.",
    )
    time_budget: float | None = Field(
        default=None,
        ge=1,
        le=1e6,
        description="Seconds that training may take. Members are cut short or left out to keep it.",
    )


METHOD = Method(
    "auto",
    "A blend of boosted trees, networks and simpler models, on the columns and on features "
    "constructed from them. The most accurate choice for most tables.",
    AutoParameters,
)
