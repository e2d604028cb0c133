"""Using a model where its classes are more or less common than they were in training.

If cases look there as they did in training, Bayes' rule needs only a weight for each class.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import InputError
from rarecast_models.evaluation.classes import Classes
from rarecast_models.profiling.labels import match_label

_Share = Annotated[float, Field(ge=1e-9, lt=1)]
Prevalence = _Share | Annotated[dict[str, _Share], Field(min_length=1)]


def class_weights(prevalence: Prevalence | None, classes: Classes, labels: Ints) -> Floats | None:
    """One number is the positive class's. Classes not named share the rest as in `labels`."""
    if prevalence is None:
        return None
    if not isinstance(prevalence, dict):
        prevalence = {classes.names[classes.positive]: prevalence}
    wanted = {match_label(label, classes.names): share for label, share in prevalence.items()}
    counts = np.maximum(np.bincount(labels, minlength=len(classes.names)), 0.5)
    trained, rest = counts / counts.sum(), 1 - sum(wanted.values())
    unnamed = trained[[k for k in range(len(trained)) if k not in wanted]].sum()
    if len(wanted) < len(prevalence) or not (rest > 1e-9 if unnamed else abs(rest) < 1e-6):
        message = "prevalence must name each class once at most, and leave a share for the others."
        raise InputError("invalid_option", message)
    return np.array(
        [wanted[k] / share if k in wanted else rest / unnamed for k, share in enumerate(trained)]
    )
