"""What each member of `auto` is worth, by cross-validation on the training rows of TabArena.

    pip install catboost
    python -m benchmarks.members [--effort default] [NAME ...]

The blend is weighed again without each member, and with a library's learners in place of our own
networks or symmetric trees. Those get the same folds, features, sizes and early stopping.
"""

import argparse
import io
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks import arena, quality
from rarecast_models.catalogue.auto import AutoParameters
from rarecast_models.evaluation.calibration import fit_calibration
from rarecast_models.features.training_data import training_data
from rarecast_models.learners.binned_columns import fit_binnings
from rarecast_models.learners.cross_fit import Task
from rarecast_models.learners.early_stopping import Losses, fit_in_step
from rarecast_models.learners.fit import Fit, Run
from rarecast_models.learners.logistic import dense_scorer
from rarecast_models.learners.piecewise import piecewise_embedding
from rarecast_models.learners.symmetric_boosting import Growth
from rarecast_models.methods.auto import learners
from rarecast_models.methods.auto.build import blend, fit_members
from rarecast_models.methods.auto.members import members_for
from rarecast_models.profiling.table import read_table
from rarecast_models.reading.options import TableOptions
from rarecast_models.request import TrainOptions, prepare


def losses(scorer, test):
    return learners.losses(scorer.predict(test.sample.matrix), test) if test else Losses.both(0.0)


class LibraryNetwork:
    def __init__(self, rows, test, seed, epochs, hidden, pieces, rate=0.003, **_):
        rows = rows.evenly(seed)
        self.rows, self.test, self.epochs, self.history = rows, test, epochs, []
        self.embedding = piecewise_embedding(rows.sample, pieces)
        self.points = self.embedding.apply(rows.sample.matrix).astype(np.float32)
        # It has no dropout, so a penalty on the weights stands in.
        batch = int(np.clip(len(self.points) // 32, 16, 256))
        self.network = MLPClassifier(
            hidden, alpha=0.05, batch_size=batch, learning_rate_init=rate, random_state=seed
        )

    def step(self):
        labels, network = self.rows.sample.labels, self.network
        for _ in range(self.epochs):
            network.partial_fit(self.points, labels, classes=np.unique(labels))
        scorer = dense_scorer(self.embedding, network.coefs_, network.intercepts_)
        self.history.append(self.rows.reweighted(scorer))
        return losses(self.history[-1], self.test)

    def fit_at(self, steps):
        return Fit(self.history[steps - 1])


@dataclass
class CatBoostScorer:
    """Its trees on our binned columns are a `Forest` as ours are, so it is not exported here."""

    binnings: list
    booster: CatBoostClassifier
    holds_rows = False

    def inputs(self, matrix):
        return np.column_stack([binning.apply(matrix) for binning in self.binnings])

    def predict(self, matrix):
        return self.booster.predict_proba(self.inputs(matrix), thread_count=1)


class LibraryTrees:
    """All rounds are fitted at once, and then replayed a step at a time."""

    STEP, STEPS = 20, 25

    def __init__(self, rows, test, seed, growth):
        booster = CatBoostClassifier(
            iterations=self.STEP * self.STEPS, learning_rate=growth.rate, depth=growth.depth,
            l2_leaf_reg=growth.penalty, rsm=growth.column_share, random_seed=seed, thread_count=1,
            verbose=False, allow_writing_files=False, border_count=64,
        )  # fmt: skip
        self.scorer, self.test = CatBoostScorer(fit_binnings(rows.sample), booster), test
        booster.fit(
            self.scorer.inputs(rows.sample.matrix), rows.sample.labels, sample_weight=rows.weights
        )
        if test:
            inputs = self.scorer.inputs(test.sample.matrix)
            self.stages = booster.staged_predict_proba(
                inputs, eval_period=self.STEP, thread_count=1
            )

    def step(self):
        return learners.losses(next(self.stages), self.test) if self.test else Losses.both(0.0)

    def fit_at(self, steps):
        self.scorer.booster.shrink(steps * self.STEP)
        return Fit(self.scorer)


def by_library(member):
    settings = getattr(member.cross_fit, "keywords", {})

    def network(task, seed):
        epochs = learners.epochs_per_step(task)
        return fit_in_step(
            task,
            lambda n, run: LibraryNetwork(
                *learners.rows_for(task, n, seed), seed, epochs, **settings
            ),
            60,
        )

    def trees(task, seed):
        return fit_in_step(
            task,
            lambda n, run: LibraryTrees(
                *learners.rows_for(task, n, seed), seed, Growth(**settings)
            ),
            LibraryTrees.STEPS,
        )

    return replace(member, cross_fit=network if "network" in member.name else trees)


def make_task(name):
    rows, _, options = arena.load(name)
    file = io.BytesIO(rows.to_csv(index=False).encode())
    data = training_data(read_table(file, "target", TableOptions(**options)))
    run = Run(0, data.features.names, data.features.category_names, dates=data.features.dates)
    return Task(prepare(data, TrainOptions())[0].plan, run, 1, time.monotonic())


def judge(task, members):
    plan, scores = task.plan, task.held_out_scores(blend(task, members).fold_scorers)
    labels = plan.sample.labels[plan.test_rows]
    chances = fit_calibration(scores, labels).apply(scores)
    loss = -np.log(chances[np.arange(len(labels)), labels] + 1e-15).mean()
    auc = roc_auc_score(labels, chances[:, 1]) if chances.shape[1] == 2 else np.nan
    return np.array([auc, np.log(loss)])


@dataclass
class Remembered:
    """Each blend scores the same rows again."""

    scorer: object
    answers: dict

    def predict(self, matrix):
        if (key := hash(matrix.tobytes())) not in self.answers:
            self.answers[key] = self.scorer.predict(matrix)
        return self.answers[key]


def fit_timed(task, members, parameters):
    """Return the fitted members and their CPU seconds, by name."""
    seconds = {}

    def timed(member, task, seed):
        started, fits = time.process_time(), member.cross_fit(task, seed)
        seconds[member.name] = time.process_time() - started
        return replace(fits, fold_scorers=[Remembered(own, {}) for own in fits.fold_scorers])

    members = [replace(member, cross_fit=partial(timed, member)) for member in members]
    return {own.name: own for own in fit_members(task, members, parameters)[0]}, seconds


def run(effort, name):
    task, parameters = make_task(name), AutoParameters(effort=effort)
    members = members_for(task.plan.sample, effort)
    with threadpool_limits(1):
        ours, seconds = fit_timed(task, members, parameters)
        blends = {f"without {out}": ours | {out: None} for out in ours}
        cpu = {f"without {out}": -seconds[out] for out in ours}
        plain = {member.name: None for member in members if member.is_constructed}
        blends["without constructed features"] = ours | plain
        for kind, library in (("network", "scikit-learn"), ("symmetric", "CatBoost")):
            others = [by_library(member) for member in members if kind in member.name]
            theirs, took = fit_timed(task, others, parameters)
            blends[title := f"{library} for {kind}"] = ours | theirs
            cpu[title] = sum(took[own] - seconds[own] for own in took)
        whole = judge(task, [*ours.values()])
        changes = {k: judge(task, [*filter(None, v.values())]) - whole for k, v in blends.items()}
    found = pd.DataFrame(changes, index=["auc_points", "log_loss_percent"]).T * [1000, 100]
    print(name, "done", flush=True)
    return found.assign(cpu_s=pd.Series(cpu), worse_on=found["log_loss_percent"] > 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(arena.tables().index))
    parser.add_argument("--effort", default="default")
    arguments = parser.parse_args()
    with quality.warm_pool("auto") as pool:
        changes = pd.concat(pool.map(partial(run, arguments.effort), arguments.names))
    ways = {"auc_points": "mean", "log_loss_percent": "mean", "worse_on": "sum", "cpu_s": "sum"}
    print("Changes from the whole blend. A point of ROC AUC is 0.001.")
    print(changes.groupby(level=0, sort=False).agg(ways).round(2).to_string())


if __name__ == "__main__":
    main()
