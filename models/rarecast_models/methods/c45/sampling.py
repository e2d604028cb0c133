"""Boundary sampling: rows that C4.5 keeps getting wrong mark where the classes meet."""

from dataclasses import dataclass, replace

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.catalogue.c45 import SamplingParameters
from rarecast_models.learners.resampling import smote
from rarecast_models.learners.tree.merit import TOLERANCE
from rarecast_models.methods.c45.tree import C45Learner, C45Tree
from rarecast_models.progress import Progress, unwatched
from rarecast_models.sample import Sample


@dataclass(frozen=True, eq=False)
class Resampled:
    """`sample` holds the rows numbered in `kept`, then the synthetic ones.

    `errors` has each round's wrong weight. `weights`, `boundary` and `origins`, the rows that SMOTE
    started from, refer to the rows before sampling. `trees` are those of the rounds.
    """

    sample: Sample
    kept: Ints
    errors: list[float]
    weights: Floats
    boundary: Bools
    origins: Bools
    trees: list[C45Tree]


def resample(
    sample: Sample,
    parameters: SamplingParameters,
    seed: int,
    progress: Progress = unwatched,
) -> Resampled:
    weights, errors, trees = learn_weights(sample, parameters, progress)
    counts, labels = sample.counts, sample.labels
    commonest = int(counts.argmax())
    is_rare = labels != commonest

    mean = np.bincount(labels, weights) / counts
    boundary = is_rare & (weights > mean[labels] * parameters.boundary_threshold * (1 + TOLERANCE))
    # SMOTE needs two rows to draw a line between.
    no_boundary = np.bincount(labels[boundary], minlength=len(counts)) < 2
    origins = boundary | (is_rare & no_boundary[labels])

    wanted = counts + np.rint(counts * parameters.oversampling_rate).astype(np.int64)
    wanted = np.minimum(wanted, counts[commonest])
    majority = round(float(wanted.sum() - wanted[commonest]) * parameters.majority_ratio)
    drawn = draw_central(np.flatnonzero(~is_rare), weights, max(1, majority), seed)
    kept = np.union1d(np.flatnonzero(is_rare), drawn)

    wanted[commonest] = len(drawn)
    thinned = replace(sample.take(kept), groups=None)
    grown = smote(thinned, wanted, parameters.k_neighbors, seed, origins[kept])
    return Resampled(grown, kept, errors, weights, boundary, origins, trees)


def learn_weights(
    sample: Sample, parameters: SamplingParameters, progress: Progress
) -> tuple[Floats, list[float], list[C45Tree]]:
    learner = C45Learner(sample, parameters)
    weights, errors, trees = learner.first_weights, [], []
    costs = weights / weights.max() if parameters.cost == "adacost" else None
    for done in range(1, parameters.rounds + 1):
        trees.append(learner.fit(weights))
        wrong = trees[-1].predictions != sample.labels
        errors.append(float(weights[wrong].sum()))
        progress(done / parameters.rounds)
        if not TOLERANCE < errors[-1] < 0.5 - TOLERANCE:
            break
        weights = reweight(weights, wrong, costs)
    return weights, errors, trees


def reweight(weights: Floats, wrong: Bools, costs: Floats | None) -> Floats:
    """Raise the wrong rows and lower the right ones, by AdaCost's steps if there are `costs`."""
    error = weights[wrong].sum()
    alpha = np.log((1 - error) / error) / 2
    sign = np.where(wrong, 1.0, -1.0)
    beta = 1.0 if costs is None else (1 + sign * costs) / 2
    changed = weights * np.exp(alpha * sign * beta)
    # A row with no weight would drop out of the trees, and could not be divided by.
    return np.asarray(np.maximum(changed / changed.sum(), 1e-100))


def draw_central(rows: Ints, weights: Floats, size: int, seed: int) -> Ints:
    """Draw up to `size` rows without replacement, with chances in proportion to 1 / weight."""
    # Each row waits an exponential time with its weight as the mean, and the first to come are in.
    waits = np.random.default_rng(seed).exponential(weights[rows])
    return rows[np.argsort(waits)[:size]]
