"""Early stopping that sets no rows aside and does not flatter the report.

The fits of all folds and the fit on all rows advance in step. Each is then cut back to the step
that was best on the *other* folds' held-out rows, so no fold's rows choose the model that is tested
on them, and the served model has all of the rows both to learn from and to choose by.
"""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import NamedTuple, Protocol

import numpy as np

from rarecast_models.learners.cross_fit import CrossFit, Task
from rarecast_models.learners.fit import Fit, Run

# Stop after this many steps, or a fifth of those so far, bring no gain worth serving.
PATIENCE = 4
MIN_GAIN = 1e-3
# Progress reads one half after this many steps; how many there will be is not known.
TYPICAL_STEPS = 20
START_SHARE = 0.25


class Losses(NamedTuple):
    """Summed log losses, or 0 with no test rows. Without rebalancing, the two are one.

    Rebalancing inflates the scores, so the `plain` loss falls long after the ranking is at its
    best, and the `calibrated` one picks the step. But that one has long plateaus, so it cannot say
    when to stop looking.
    """

    plain: float
    calibrated: float

    @classmethod
    def both(cls, loss: float) -> Losses:
        return cls(loss, loss)


class Learner(Protocol):
    def step(self) -> Losses:
        """Learn a little more, and score the test rows."""

    def fit_at(self, steps: int) -> Fit:
        """Return the model as it was after this many steps."""


def fit_in_step(task: Task, start: Callable[[int, Run], Learner], max_steps: int) -> CrossFit:
    """`start` takes a fit's number and its run."""
    learners = task.part(0, START_SHARE).map_runs(start)
    tuning_folds = [task.plan.folds.tuning_folds(n) for n in range(task.fits)]
    best, lowest = np.ones((task.fits, 2), dtype=int), np.full((task.fits, 2), np.inf)
    settled, chosen = best.T
    began = monotonic()
    for steps in range(1, max_steps + 1):
        losses = np.array(task.map(lambda n: learners[n].step()))
        judged = np.array([losses[folds].sum(axis=0) for folds in tuning_folds])
        waiting = steps - settled <= np.maximum(PATIENCE, settled // 5)
        better = waiting[:, None] & (judged < lowest * (1 - MIN_GAIN))
        best[better], lowest[better] = steps, judged[better]
        task.run.part(START_SHARE, 1).progress(steps / (steps + TYPICAL_STEPS))
        # Reading the models out takes about as long as a step or two.
        out_of_time = monotonic() + 2 * (monotonic() - began) / steps > task.deadline
        if out_of_time or not waiting.any():
            break
    fits = task.collect(task.map(lambda n: learners[n].fit_at(int(chosen[n]))))
    return replace(fits, ran_out_of_time=out_of_time)
