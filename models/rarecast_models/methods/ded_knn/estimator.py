"""ded-kNN (Chen Binyan and Tang Deyu): kNN, denoised, entropy-weighted, with a dynamic k."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rarecast_models.arrays import Bools, Floats
from rarecast_models.catalogue.ded_knn import DedKNNParameters, Reachability, Weighting
from rarecast_models.learners.sklearn_base import ScorerClassifier, draw_seed
from rarecast_models.methods.ded_knn.feature_weights import entropy_weights, information_weights
from rarecast_models.methods.ded_knn.noise import find_noise
from rarecast_models.progress import Progress, part_of, unwatched
from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import Embedding, fit_embedding
from rarecast_models.scoring.neighbours import Neighbours
from rarecast_models.scoring.search import Index

_DEFAULT = DedKNNParameters()


@dataclass(frozen=True, eq=False)
class DedKNN:
    """`noise` marks the rows removed, and `column_weights` adds up each column's axes.

    `radii` and `thresholds` have an entry per class. A radius is NaN where the class was kept
    whole, because DBSCAN would have removed all of it or was switched off.
    """

    scorer: Neighbours
    noise: Bools
    radii: Floats
    column_weights: Floats
    thresholds: Floats | None


def fit_ded_knn(
    sample: Sample, parameters: DedKNNParameters, seed: int, progress: Progress = unwatched
) -> DedKNN:
    noise, radii = _denoise(sample, parameters, part_of(progress, 0, 0.6))
    clean = sample.take(~noise)
    # Scaled afresh, so that a wild value that was removed no longer squeezes its column.
    embedding = _unit_embedding(clean)
    weights = _weights(embedding, clean, parameters.weighting, seed)
    embedding = replace(embedding, scale=embedding.scale * weights)
    points = embedding.apply(clean.matrix)
    progress(0.65)
    reach = thresholds = None
    if parameters.reachability != "none":
        density = densities(points, parameters.density_neighbors, part_of(progress, 0.65, 1))
        thresholds = np.bincount(clean.labels, density) / clean.counts
        reach = _reach(density, thresholds[clean.labels], parameters.reachability)
    progress(1.0)
    k = min(parameters.n_neighbors, len(clean))
    scorer = Neighbours(embedding, points, clean.labels, len(clean.classes), k, reach, smooth=True)
    column_weights = np.bincount(embedding.column, weights).astype(np.float64)
    return DedKNN(scorer, noise, radii, column_weights, thresholds)


def densities(points: Floats, m: int, progress: Progress = unwatched) -> Floats:
    """Return each point's mean distance to its m nearest others, of any class."""
    distances, _ = Index(points).query(points, min(m + 1, len(points)), progress)
    return np.asarray(distances[:, 1:].mean(axis=1))


def _unit_embedding(sample: Sample) -> Embedding:
    """Scale every axis from 0 to 1 on these rows, and a constant one to 0."""
    embedding = fit_embedding(sample)
    values = embedding.unscaled(sample.matrix)
    low, width = values.min(axis=0), np.ptp(values, axis=0)
    scale = np.divide(1, width, out=np.zeros(len(width)), where=width >= np.finfo(float).tiny)
    return replace(embedding, centre=low, scale=scale)


def _denoise(
    sample: Sample, parameters: DedKNNParameters, progress: Progress
) -> tuple[Bools, Floats]:
    """Look at each class alone: among all the rows, a rare class is itself noise."""
    noise, radii = np.zeros(len(sample), bool), np.full(len(sample.classes), np.nan)
    if not parameters.denoise:
        return noise, radii
    embedding = _unit_embedding(sample)
    done = np.append(0, np.cumsum(sample.counts))
    for k in np.flatnonzero(sample.counts >= parameters.min_samples):
        own = sample.labels == k
        found, radius = find_noise(
            embedding.apply(sample.matrix[own]),
            parameters.min_samples,
            parameters.eps,
            parameters.eps_quantile,
            part_of(progress, done[k] / len(sample), done[k + 1] / len(sample)),
        )
        if not found.all():
            noise[own], radii[k] = found, radius
    return noise, radii


def _weights(embedding: Embedding, sample: Sample, weighting: Weighting, seed: int) -> Floats:
    if weighting == "none":
        return np.full(len(embedding.column), 1 / len(embedding.column))
    points = embedding.apply(sample.matrix)
    if weighting == "entropy":
        return entropy_weights(points)
    return information_weights(points, sample.labels, seed)


def _reach(density: Floats, threshold: Floats, reachability: Reachability) -> Floats:
    """Return how far each row's vote carries."""
    if reachability == "distance":
        return threshold
    return np.where(density <= threshold, np.inf, -np.inf)


class DedKNNClassifier(ScorerClassifier):
    """kNN with noise removed, features weighted, and only density-reachable neighbours voting.

    The parameters are described in `DedKNNParameters`. Only mutual-information weights use
    `random_state`. After fitting, `noise_mask_` marks the rows removed, `feature_weights_` has each
    column's weight, and `thresholds_` each class's mean density (None without a reachability test).
    `predict_proba` ranks rows; it is not calibrated.
    """

    def __init__(
        self,
        n_neighbors: int = _DEFAULT.n_neighbors,
        *,
        denoise: bool = _DEFAULT.denoise,
        min_samples: int = _DEFAULT.min_samples,
        eps: float | None = _DEFAULT.eps,
        eps_quantile: float = _DEFAULT.eps_quantile,
        weighting: Weighting = _DEFAULT.weighting,
        reachability: Reachability = _DEFAULT.reachability,
        density_neighbors: int = _DEFAULT.density_neighbors,
        categorical_features: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.denoise = denoise
        self.min_samples = min_samples
        self.eps = eps
        self.eps_quantile = eps_quantile
        self.weighting = weighting
        self.reachability = reachability
        self.density_neighbors = density_neighbors
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _fit_sample(self, sample: Sample) -> Neighbours:
        parameters = DedKNNParameters.model_validate(self, from_attributes=True)
        fitted = fit_ded_knn(sample, parameters, draw_seed(self.random_state))
        self.noise_mask_, self.thresholds_ = fitted.noise, fitted.thresholds
        self.feature_weights_ = fitted.column_weights
        return fitted.scorer
