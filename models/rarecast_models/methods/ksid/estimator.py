"""KSID (Lin Yongchang and Zhu Xiaoshu): a logistic gate, then kNN, each on SMOTE-balanced rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rarecast_models.arrays import Floats, Ints
from rarecast_models.catalogue.ksid import KSIDParameters
from rarecast_models.evaluation.splits import stratified_folds
from rarecast_models.learners.logistic import fit_logistic
from rarecast_models.learners.resampling import random_under, smote, within_memory
from rarecast_models.learners.sklearn_base import ScorerClassifier, draw_seed
from rarecast_models.progress import Progress, unwatched
from rarecast_models.sample import Sample
from rarecast_models.scoring.cascade import Cascade, passes
from rarecast_models.scoring.dense import Dense
from rarecast_models.scoring.embedding import Embedding, fit_embedding
from rarecast_models.scoring.neighbours import Neighbours

C_CHOICES = (0.0001, 0.001, 0.01, 0.1, 1.0, 10.0)
K_CHOICES = (1, 3, 5, 7, 11, 15, 21, 31)
# For rows too few to divide into folds.
UNTUNED_C, UNTUNED_K = 1.0, 1
# C is chosen on at most this many rows of each side, weighted to stand for all of them.
TUNING_ROWS = 2000

_DEFAULT = KSIDParameters()


@dataclass(frozen=True, eq=False)
class Stage:
    """Rows per class before and after SMOTE, and the held-out score of each setting tried."""

    counts: Ints
    grown_counts: Ints
    tried: dict[float, float]


@dataclass(frozen=True, eq=False)
class KSID:
    """`k` is None when the gate passed fewer than two classes, and so answers alone."""

    scorer: Cascade
    c: float
    k: int | None
    gate: Stage
    second: Stage


def fit_ksid(
    sample: Sample,
    parameters: KSIDParameters,
    seed: int,
    progress: Progress = unwatched,
) -> KSID:
    embedding = fit_embedding(sample)
    common = int(sample.counts.argmax())
    progress(0.05)
    gate, c, gate_stage = _fit_gate(sample, common, embedding, parameters, seed, progress)
    progress(0.7)
    passed = sample.take(passes(gate.predict(sample.matrix)))
    second, second_stage = None, Stage(passed.counts, passed.counts, {})
    if np.count_nonzero(passed.counts) > 1:
        second, second_stage = _fit_second(
            passed, sample.counts, embedding, parameters, seed, progress
        )
    # The fractions are below 1, so they count only where the passed rows do not settle it.
    shares = passed.counts + sample.counts / len(sample)
    shares[common] = 0
    progress(1.0)
    scorer = Cascade(gate, second, common, shares / shares.sum())
    return KSID(scorer, c, second.k if second else None, gate_stage, second_stage)


def balanced_counts(counts: Ints, multiplier: float | None) -> Ints:
    """Grow each class that has rows to the largest, by at most `multiplier` new rows per row."""
    added = np.where(counts > 0, counts.max() - counts, 0)
    if multiplier is not None:
        added = np.minimum(added, np.round(multiplier * counts).astype(np.int64))
    return np.asarray(counts + added)


def _balance(sample: Sample, parameters: KSIDParameters, seed: int) -> Sample:
    counts = within_memory(sample, balanced_counts(sample.counts, parameters.multiplier))
    return smote(sample, counts, parameters.k_neighbors, seed)


def _fit_gate(
    sample: Sample,
    common: int,
    embedding: Embedding,
    parameters: KSIDParameters,
    seed: int,
    progress: Progress,
) -> tuple[Dense, float, Stage]:
    sides = sample.against(common)
    losses = {} if parameters.C else _gate_losses(sides, embedding, parameters, seed)
    c = parameters.C or min(losses, key=losses.__getitem__, default=UNTUNED_C)
    progress(0.2)
    grown = _balance(sides, parameters, seed)
    progress(0.35)
    return fit_logistic(grown, c, embedding=embedding), c, Stage(sides.counts, grown.counts, losses)


def _gate_losses(
    sides: Sample, embedding: Embedding, parameters: KSIDParameters, seed: int
) -> dict[float, float]:
    """Return held-out log losses, with the sides weighted as SMOTE will leave them.

    The penalty is relaxed only while that helps: the weakest ones are the slowest to fit.
    """
    full = balanced_counts(sides.counts, parameters.multiplier)
    some = random_under(sides, np.full(2, TUNING_ROWS), seed)
    folds = [
        (_balance(some.take(train), parameters, seed), some.take(test))
        for train, test in stratified_folds(some, parameters.cv, seed)
    ]
    tested = sum((test.counts for _, test in folds), np.zeros(2))
    losses: dict[float, float] = {}
    for c in C_CHOICES if tested.all() else ():
        total = np.zeros(2)
        for train, test in folds:
            gate = fit_logistic(train, c, (full / train.counts)[train.labels], embedding)
            right = gate.predict(test.matrix)[np.arange(len(test)), test.labels]
            total -= np.bincount(test.labels, np.log(np.maximum(right, 1e-15)), minlength=2)
        losses[c] = float(np.average(total / tested, weights=full))
        if losses[c] > min(losses.values()):
            break
    return losses


def _fit_second(
    passed: Sample,
    all_counts: Ints,
    embedding: Embedding,
    parameters: KSIDParameters,
    seed: int,
    progress: Progress,
) -> tuple[Neighbours, Stage]:
    def fit(rows: Sample, k: int) -> Neighbours:
        grown = _balance(rows, parameters, seed)
        points, k = embedding.apply(grown.matrix), min(k, len(grown))
        return Neighbours(embedding, points, grown.labels, len(all_counts), k, smooth=True)

    f1: dict[float, float] = {}
    folds = [] if parameters.n_neighbors else stratified_folds(passed, parameters.cv, seed)
    if folds:
        ks = [k for k in K_CHOICES if k <= min(len(train) for train, _ in folds)]
        answers = np.full((len(ks), len(passed)), -1)
        for done, (train, test) in enumerate(folds, 1):
            scores = fit(passed.take(train), 1).predict_each(passed.matrix[test], ks)
            answers[:, test] = np.argmax(scores, axis=2)
            progress(0.7 + 0.25 * done / len(folds))
        f1 = {
            k: rare_f1(passed.labels, row, all_counts) for k, row in zip(ks, answers, strict=True)
        }
    k = parameters.n_neighbors or int(max(f1, key=f1.__getitem__, default=UNTUNED_K))
    second = fit(passed, k)
    return second, Stage(passed.counts, np.bincount(second.labels, minlength=len(all_counts)), f1)


def rare_f1(truth: Ints, answers: Ints, all_counts: Ints) -> float:
    """Return the whole cascade's mean F1 over every class but the commonest.

    `truth` and `answers` cover the passed rows, with -1 for no answer. `all_counts` includes the
    stopped rows, which are misses whatever k is.
    """
    right = np.bincount(truth[truth == answers], minlength=len(all_counts))
    called = np.bincount(answers[answers >= 0], minlength=len(all_counts))
    each: Floats = 2 * right / (called + all_counts)
    return float(np.delete(each, all_counts.argmax()).mean())


class KSIDClassifier(ScorerClassifier):
    """A logistic gate calls most rows the commonest class, and kNN decides the others.

    The parameters are described in `KSIDParameters`. After fitting, `C_` and `n_neighbors_` hold
    the settings used (`n_neighbors_` is None if the gate answers alone), and `pass_rate_` the share
    of training rows that the gate passed. `predict_proba` ranks rows; it is not calibrated.
    """

    def __init__(
        self,
        n_neighbors: int | None = _DEFAULT.n_neighbors,
        *,
        C: float | None = _DEFAULT.C,
        cv: int = _DEFAULT.cv,
        k_neighbors: int = _DEFAULT.k_neighbors,
        multiplier: float | None = _DEFAULT.multiplier,
        categorical_features: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.C = C
        self.cv = cv
        self.k_neighbors = k_neighbors
        self.multiplier = multiplier
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _fit_sample(self, sample: Sample) -> Cascade:
        parameters = KSIDParameters.model_validate(self, from_attributes=True)
        fitted = fit_ksid(sample, parameters, draw_seed(self.random_state))
        self.C_, self.n_neighbors_ = fitted.c, fitted.k
        self.pass_rate_ = float(fitted.second.counts.sum() / len(sample))
        return fitted.scorer
