"""Adding the history features that help to the training rows."""

from dataclasses import replace

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.evaluation.drift import Reference
from rarecast_models.evaluation.plan import Plan
from rarecast_models.features.features import Features
from rarecast_models.features.history.candidates import candidates
from rarecast_models.features.history.events import table_events
from rarecast_models.features.history.history import History
from rarecast_models.learners.cross_fit import Task
from rarecast_models.learners.selection import select
from rarecast_models.profiling.table import Table
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import medians

MOST_FEATURES = 60
SETTLED_AFTER, ROWS_FOR_TYPICAL = 0.6, 100_000


def with_history(task: Task, table: Table, label_delay: float) -> tuple[Plan, History]:
    """Return the plan with every feature that any fit chose, and those features."""
    assert table.labels is not None
    every, labelled = candidates(table, label_delay), np.flatnonzero(table.labels.codes >= 0)

    def values(chosen: Ints, rows: Ints, out: Floats | None = None) -> Floats:
        some = every.only(chosen)
        events = table_events(table, some.tracking)
        return some.calculator(some.tracking).values(events, chosen=labelled[rows], out=out)

    by_fit = select(task, len(every.features), values, MOST_FEATURES)
    task.run.progress(0.7)
    used, sample = np.unique(np.concatenate(by_fit)), task.plan.sample
    width = sample.matrix.shape[1]
    matrix = np.empty((len(sample), width + len(used)))
    matrix[:, :width] = sample.matrix
    values(used, np.arange(len(sample)), matrix)
    plan = task.plan.widened(matrix, [np.searchsorted(used, own) for own in by_fit])
    return plan, every.only(used)


def once_settled(
    features: Features, reference: Reference, sample: Sample, times: Floats | None
) -> tuple[Features, Reference]:
    """Take what is typical from the later rows. In earlier ones, windows are still filling."""
    history, own = features.history, len(features.source)
    assert history is not None
    assert times is not None
    start = -np.inf if history.clock.is_relative else np.nanquantile(times, SETTLED_AFTER)
    rows = np.flatnonzero(times >= start)
    later = sample.matrix[rows[:: len(rows) // ROWS_FOR_TYPICAL + 1]]
    reference.counts[own:-2] = reference.bins.of_columns(later)[own:-2]
    # Where most rows have no value, such as the age of a card's last fraud, none is typical.
    is_usual = np.isnan(later[:, own:]).mean(axis=0) < 0.5
    typical = np.where(is_usual, medians(later[:, own:]), np.nan)
    return replace(features, history=replace(history, typical=typical)), reference
