"""The `c45` and `c45_sampling` methods."""

from collections.abc import Iterator

import numpy as np

from rarecast_models.catalogue.c45 import SamplingParameters, TreeParameters
from rarecast_models.cells.text import listed
from rarecast_models.errors import Notice
from rarecast_models.learners.fit import Fit, Prepared, Run
from rarecast_models.methods.c45.conditions import Names, path_to
from rarecast_models.methods.c45.rules import write_rules
from rarecast_models.methods.c45.sampling import Resampled, resample
from rarecast_models.methods.c45.tree import LEAF_ROWS, fit_c45, leaf_size, mean_rates
from rarecast_models.sample import Sample
from rarecast_models.scoring.overruled import Overruled
from rarecast_models.scoring.reweighted import Reweighted

MAX_RULES = 100


def build_tree(sample: Sample, parameters: TreeParameters, run: Run) -> Fit:
    scorer, fitted = fit_c45(sample, parameters, run.progress)
    names, leaves = Names(run.column_names, run.category_names), fitted.leaves
    rules = write_rules(fitted, names, sample.classes, MAX_RULES)
    least = leaf_size(sample, parameters)
    details = {
        "leaves": len(leaves),
        "leaves_before_pruning": fitted.leaves_grown,
        # Nodes are numbered level by level, so the last leaf is the deepest.
        "depth": len(path_to(fitted.tree, int(leaves[-1]))),
        "min_samples_leaf": least,
        "rules": rules,
        "rules_left_out": len(leaves) - len(rules),
    }
    run.progress(1.0)
    return Fit(scorer, details, list(_tree_warnings(sample, parameters, least, len(leaves))))


def _tree_warnings(
    sample: Sample, parameters: TreeParameters, least: int, leaves: int
) -> Iterator[Notice]:
    if parameters.min_samples_leaf is None and least < LEAF_ROWS:
        rarest = sample.counts.argmin()
        yield Notice(
            "smaller_leaves",
            f"Class {sample.classes[rarest]!r} has {sample.counts[rarest]} rows, so a leaf may "
            f"hold as few as {least} instead of {LEAF_ROWS}.",
        )
    if leaves == 1:
        yield Notice("no_split", "No split was worth keeping, so every row gets the same score.")


def build_sampling(sample: Sample, parameters: SamplingParameters, run: Run) -> Fit:
    """The last tree decides. It has few leaves, so the trees of the rounds rank the rows."""
    result = resample(sample, parameters, run.seed, run.part(0, 0.85).progress)
    rows = _described(sample, parameters, result)
    tree = build_tree(rows.sample, parameters, run.part(0.9, 1))
    ranker = Reweighted(mean_rates(result.trees), sample.counts.max() / sample.counts)
    details, warnings = rows.details | tree.details, [*rows.warnings, *tree.warnings]
    return Fit(Overruled(ranker, tree.scorer), details, warnings)


def rebalance(sample: Sample, parameters: SamplingParameters, run: Run) -> Prepared:
    return _described(sample, parameters, resample(sample, parameters, run.seed, run.progress))


def _described(sample: Sample, parameters: SamplingParameters, result: Resampled) -> Prepared:
    details = {
        "counts_before": sample.counts_by_class(),
        "counts_after": result.sample.counts_by_class(),
        "boundary_rows": sample.take(result.boundary).counts_by_class(),
        "weighted_error_by_round": result.errors,
    }
    return Prepared(result.sample, None, details, [*_sampling_warnings(sample, parameters, result)])


def _sampling_warnings(
    sample: Sample, parameters: SamplingParameters, result: Resampled
) -> Iterator[Notice]:
    boundary, origins = sample.take(result.boundary).counts, sample.take(result.origins).counts
    grown, names = result.sample.counts > sample.counts, np.array(sample.classes)
    if inland := names[grown & (boundary < origins)].tolist():
        yield Notice(
            "no_boundary",
            f"Fewer than two boundary rows were found for {listed(inland)}, so new rows were "
            "made from the whole class.",
        )
    if tiny := names[grown & (origins <= parameters.k_neighbors)].tolist():
        yield Notice(
            "fewer_neighbours",
            f"Too few rows of {listed(tiny)} to start from, so new rows were made with fewer "
            f"than {parameters.k_neighbors} neighbours.",
        )
