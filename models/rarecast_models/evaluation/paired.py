"""The difference between two models on the same rows, and whether it is more than noise."""

from pydantic import BaseModel, Field

from rarecast_models.evaluation.intervals import Interval, Replicates, percentile_interval
from rarecast_models.evaluation.metrics import Metrics


class Difference(BaseModel):
    difference: float | None = Field(description="The first model's value less the second's.")
    interval: Interval | None = Field(description="95%, from resampling both on the same rows.")
    is_noise: bool = Field(description="True when the interval includes zero.")


def differences(
    first: tuple[Metrics, Replicates], second: tuple[Metrics, Replicates]
) -> dict[str, Difference]:
    found = {}
    for metric, replicates in first[1].overall.items():
        a, b = getattr(first[0], metric), getattr(second[0], metric)
        interval = percentile_interval(replicates - second[1].overall[metric])
        found[metric] = Difference(
            difference=None if a is None or b is None else a - b,
            interval=interval,
            is_noise=interval is None or interval[0] <= 0 <= interval[1],
        )
    return found
