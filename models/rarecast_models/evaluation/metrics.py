"""Metrics of scored rows. Undefined values are NaN in arrays and None in reports."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.errors import Notice
from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.ranking import Ranking
from rarecast_models.kernels.compiling import kernel

Figures = dict[str, Floats]

MIN_CASES_PER_FOLD = 5
# Where one of these is null, so is a metric that it is made of, or a ratio is infinite.
_DERIVED = ("sensitivity", "ppv", "npv", "positive_likelihood_ratio", "negative_likelihood_ratio")


class ClassMetrics(BaseModel):
    support: int
    precision: float | None
    recall: float | None
    specificity: float | None
    f1: float | None
    error_rate: float | None = Field(description="The share of this class that is missed.")
    average_precision: float | None
    roc_auc: float | None
    sensitivity: float | None = Field(default=None, description="The same as recall.")
    ppv: float | None = Field(default=None, description="The same as precision.")
    npv: float | None = Field(default=None, description="Of rows not given it, the share right.")
    positive_likelihood_ratio: float | None = Field(
        default=None, description="sensitivity / (1 - specificity); null with no false alarm."
    )
    negative_likelihood_ratio: float | None = Field(
        default=None, description="(1 - sensitivity) / specificity."
    )


class Metrics(BaseModel):
    per_class: dict[str, ClassMetrics]
    accuracy: float
    balanced_accuracy: float | None
    macro_f1: float | None
    g_mean: float | None
    mcc: float | None
    log_loss: float
    brier: float
    average_precision: float | None = Field(description="The mean over the rare classes.")
    rare_f1: float | None = Field(description="The mean F1 of the rare classes.")
    confusion_matrix: list[list[int]] = Field(
        description="A row per true class and a column per predicted one, in the order of classes."
    )


@dataclass(frozen=True, eq=False)
class Scored:
    """Labelled rows with what a model said of them. Rows of one group are not independent.

    `reached` is the position of each row's action. A row stands for `weights` rows, if given.
    `class_weights` make the rows those of a population with another prevalence.
    """

    classes: Classes
    labels: Ints
    probabilities: Floats
    decided: Ints
    groups: Ints | None = None
    fold: Ints | None = None
    reached: Ints | None = None
    weights: Floats | None = None
    class_weights: Floats | None = None

    @property
    def tested(self) -> Floats:
        """How many real rows each is, which is what says how sure a figure can be."""
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    @property
    def counts(self) -> Floats:
        return self.reweighted(self.tested[:, None])[:, 0]

    def reweighted(self, counts: Floats) -> Floats:
        """`counts` has a column per resample."""
        weights = self.class_weights
        return counts if weights is None else counts * weights[self.labels, None]

    def take(self, rows: Bools) -> Scored:
        return replace(
            self,
            labels=self.labels[rows],
            probabilities=self.probabilities[rows],
            decided=self.decided[rows],
            groups=None if self.groups is None else self.groups[rows],
            fold=None if self.fold is None else self.fold[rows],
            reached=None if self.reached is None else self.reached[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    @cached_property
    def rankings(self) -> list[Ranking]:
        columns, counts = enumerate(self.probabilities.T), self.counts
        return [Ranking(column, self.labels == k, weights=counts) for k, column in columns]

    @cached_property
    def area_rankings(self) -> list[list[Ranking]]:
        """For each class, the rankings over which areas under curves are averaged.

        Each fold was scored by another fit, and pooling their slightly different scales understates
        what one model does. So folds are ranked apart, unless one has too few cases to rank.
        """
        folds = (
            []
            if self.fold is None
            else [np.flatnonzero(self.fold == f) for f in np.unique(self.fold)]
        )
        found = []
        for k, column in enumerate(self.probabilities.T):
            apart = [Ranking(column, self.labels == k, rows) for rows in folds]
            fewest = min((min(r.cases, r.others) for r in apart), default=0)
            found.append(apart if fewest >= MIN_CASES_PER_FOLD else [self.rankings[k]])
        return found

    @cached_property
    def losses(self) -> Floats:
        """Each row's log loss and Brier score. With two classes, Brier counts one of them."""
        right = self.probabilities[np.arange(len(self.labels)), self.labels]
        squares = np.einsum("nk,nk->n", self.probabilities, self.probabilities) - 2 * right + 1
        halves = 2 if len(self.classes.names) == 2 else 1
        return np.array([-np.log(np.maximum(right, 1e-15)), np.maximum(squares, 0) / halves])

    def confusion(self, weights: Floats | None = None) -> Floats:
        weights = self.counts if weights is None else weights
        return self.confusions(weights[:, None])[:, :, 0]

    def confusions(self, weights: Floats) -> Floats:
        """The last axis of `weights` and of the result is the resamples."""
        size = len(self.classes.names)
        found = np.zeros((size * size, weights.shape[1]))
        _add_rows(found, self.labels.astype(np.int64) * size + self.decided, weights)
        return found.reshape(size, size, -1)


@kernel
def _add_rows(totals: Floats, cells: Ints, weights: Floats) -> None:
    for row, cell in enumerate(cells):
        for r in range(weights.shape[1]):
            totals[cell, r] += weights[row, r]


def figures(scored: Scored) -> tuple[Figures, Figures]:
    """Return the per-class and the overall metrics."""
    per_class, overall = resampled_figures(scored, scored.counts[:, None])
    return {m: v[:, 0] for m, v in per_class.items()}, {m: v[0] for m, v in overall.items()}


def resampled_figures(scored: Scored, weights: Floats) -> tuple[Figures, Figures]:
    """Count each row `weights` times. The last axis of it and of each figure is the resamples."""
    confusion = scored.confusions(weights)
    hits, support, alerts = confusion.diagonal().T, confusion.sum(axis=1), confusion.sum(axis=0)
    total, rare = support.sum(axis=0), scored.classes.rare
    with np.errstate(divide="ignore", invalid="ignore"):
        precision_area, roc_area = np.stack(
            [_mean(np.array([r.areas(weights) for r in parts])) for parts in scored.area_rankings],
            axis=1,
        )
        recall = hits / support
        f1 = np.where(support > 0, 2 * hits / (support + alerts), np.nan)
        others = total - support
        cleared = np.maximum(others - (alerts - hits), 0)
        per_class = {
            "precision": hits / alerts,
            "recall": recall,
            "specificity": cleared / others,
            "f1": f1,
            "error_rate": 1 - recall,
            "average_precision": precision_area,
            "roc_auc": roc_area,
            "sensitivity": recall,
            "ppv": hits / alerts,
            "npv": cleared / (cleared + support - hits),
            "positive_likelihood_ratio": recall * others / (alerts - hits),
            "negative_likelihood_ratio": (1 - recall) * others / cleared,
        }
        # A mean over the classes says nothing when the rows hold only one.
        several = np.where(np.count_nonzero(support, axis=0) > 1, 1.0, np.nan)
        spread = (total**2 - (alerts**2).sum(axis=0)) * (total**2 - (support**2).sum(axis=0))
        agreed = hits.sum(axis=0) * total - (support * alerts).sum(axis=0)
        log_loss, brier = scored.losses @ weights / total
        overall = {
            "accuracy": hits.sum(axis=0) / total,
            "balanced_accuracy": _mean(recall) * several,
            "macro_f1": _mean(f1) * several,
            "g_mean": np.exp(_mean(np.log(recall))) * several,
            "mcc": agreed / np.sqrt(spread),
            "log_loss": log_loss,
            "brier": brier,
            "average_precision": _mean(precision_area[rare]),
            "rare_f1": _mean(f1[rare]),
        }
    return per_class, overall


def _mean(values: Floats) -> Floats:
    """The mean along the first axis of the values that are defined."""
    return np.asarray(np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0))


def defined(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def measure(scored: Scored) -> Metrics:
    per_class, overall = figures(scored)
    confusion = scored.confusion().round().astype(int)
    classes = {
        name: {"support": confusion[k].sum()} | {m: defined(v[k]) for m, v in per_class.items()}
        for k, name in enumerate(scored.classes.names)
    }
    return Metrics.model_validate(
        {"per_class": classes, "confusion_matrix": confusion.tolist()}
        | {metric: defined(value) for metric, value in overall.items()}
    )


def undefined_warnings(metrics: Metrics) -> list[Notice]:
    """Say why each null is null."""
    reasons = []
    for name, of_class in metrics.per_class.items():
        nulls = ", ".join(m for m, value in of_class if value is None and m not in _DERIVED)
        if of_class.support == 0:
            reasons.append(f"No tested row is of class {name!r}, so it has no {nulls}.")
        elif of_class.specificity is None:
            reasons.append(f"Every tested row is of class {name!r}, so it has no {nulls}.")
        elif nulls:
            reasons.append(f"No row was predicted as {name!r}, so it has no {nulls}.")
    if nulls := ", ".join(metric for metric, value in metrics if value is None):
        reasons.append(f"Too few classes were tested or predicted to give {nulls}.")
    return [Notice("undefined_metric", reason) for reason in reasons]
