"""Finding the common rows that look like cases, which thinning must not lose.

They decide the precision of the top scores, and a blind draw keeps only a few of them.
"""

from dataclasses import replace

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.learners.boosting import QUICK_ROUNDS, quick_boosting
from rarecast_models.learners.cross_fit import ROWS_AT_ONCE, Task
from rarecast_models.learners.fit import thinned

# As a share of the rows that are drawn.
HARD_SHARE = 0.1


def with_hard_rows(task: Task) -> Task:
    whole = task.plan.sample
    if thinned(whole.labels, 0)[1] is None:
        return task

    def find(number: int) -> Ints:
        drawn, rows = task.thinned_rows(number, task.run.seed).sample, task.rows_of(number)
        scorer = quick_boosting(drawn, task.run.seed).fit_after(QUICK_ROUNDS).scorer
        rows = rows[whole.labels[rows] == whole.counts.argmax()]
        parts = np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)
        matrices = (whole.part(part, task.columns_of(number)).matrix for part in parts)
        usual = np.concatenate([scorer.predict(m)[:, drawn.counts.argmax()] for m in matrices])
        return np.asarray(rows[np.argsort(usual, kind="stable")[: int(HARD_SHARE * len(drawn))]])

    return replace(task, hard_rows=task.map(find))
