"""Fitting one weighted C4.5 tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.catalogue.c45 import TreeParameters
from rarecast_models.kernels.compiling import kernel
from rarecast_models.learners.tree.columns import Columns, sort_columns
from rarecast_models.learners.tree.export import class_sums, heaviest_class, to_nodes
from rarecast_models.learners.tree.growth import Grower, GrowthLimits, Tree
from rarecast_models.methods.c45.pruning import prune
from rarecast_models.progress import Progress, unwatched
from rarecast_models.sample import Sample
from rarecast_models.scoring.forest import Forest

# A node's class rates are mixed with this many rows' worth of its parent's.
PRIOR_ROWS = 2.0
# The fewest rows in a branch, unless the user or a small class says otherwise.
LEAF_ROWS = 10


@dataclass(frozen=True, eq=False)
class C45Tree:
    """A pruned tree, with each node's rows per class and its decision."""

    tree: Tree
    columns: Columns
    counts: Floats
    decisions: Ints
    leaves_grown: int

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(np.bincount(self.tree.leaf_of_row))

    @property
    def predictions(self) -> Ints:
        """The decision for each training row."""
        return self.decisions[self.tree.leaf_of_row]


def leaf_size(sample: Sample, parameters: TreeParameters) -> int:
    # Pruning spares any leaf with a heavy rare row in it, so size is the main check on overfitting.
    rarest = int(sample.counts.min())
    return parameters.min_samples_leaf or min(max(rarest // 5, 2), LEAF_ROWS, rarest)


class C45Learner:
    """Fits trees to one sample, which it sorts once."""

    def __init__(self, sample: Sample, parameters: TreeParameters) -> None:
        counts = sample.counts
        least = leaf_size(sample, parameters)
        limits = GrowthLimits(False, parameters.max_depth, parameters.min_samples_split, least)
        self._grower = Grower(sort_columns(sample, parameters.max_categories), limits)
        self._prune = parameters.prune
        self._commonest = int(counts.argmax())
        # How many rows of the commonest class one row of each class counts for.
        self.worth = counts.max() / counts if parameters.balanced else np.ones(len(counts))
        self.first_weights: Floats = self.worth[sample.labels] / (self.worth * counts).sum()

    def fit(self, weights: Floats) -> C45Tree:
        tree, columns = self._grower.grow(weights), self._grower.columns
        counts = class_sums(tree, columns, np.ones(len(weights)))
        decisions = heaviest_class(class_sums(tree, columns, weights), self._commonest)
        leaves_grown = int((tree.branches == 0).sum())
        if self._prune:
            counted = counts * self.worth
            sizes = counted.sum(axis=1)
            tree = prune(tree, sizes, sizes - counted[np.arange(len(sizes)), decisions])
        return C45Tree(tree, columns, counts, decisions, leaves_grown)


def fit_c45(
    sample: Sample,
    parameters: TreeParameters,
    progress: Progress = unwatched,
) -> tuple[Forest, C45Tree]:
    learner = C45Learner(sample, parameters)
    progress(0.3)
    fitted = learner.fit(learner.first_weights)
    progress(0.9)
    nodes = to_nodes(fitted.tree, fitted.columns, node_scores(fitted, learner.worth))
    return Forest.from_trees([nodes], len(sample.classes), "share"), fitted


def mean_rates(trees: Sequence[C45Tree]) -> Forest:
    """Return the scorer for the mean of the class rates in these trees' leaves."""
    nodes = [to_nodes(t.tree, t.columns, _smoothed_rates(t.tree.parent, t.counts)) for t in trees]
    return Forest.from_trees(nodes, trees[0].counts.shape[1], "share")


def node_scores(fitted: C45Tree, worth: Floats) -> Floats:
    """Return each node's weighted class shares, smoothed towards its parent's.

    Unsmoothed, every pure leaf would tie, whether it holds two rows or two thousand. Smoothing
    stops short of where it would change a node's decision.
    """
    raw = _shares(fitted.counts * worth)
    smooth = _shares(_smoothed_rates(fitted.tree.parent, fitted.counts) * worth)
    chosen = np.arange(len(raw))[:, None], fitted.decisions[:, None]
    lead, smooth_lead = np.maximum(raw[chosen] - raw, 0), smooth[chosen] - smooth
    limit = np.divide(lead, lead - smooth_lead, out=np.full_like(raw, 2), where=smooth_lead < 0)
    step = np.minimum(1, 0.9 * limit.min(axis=1, keepdims=True))
    scores = raw + step * (smooth - raw)
    # Settles an exact tie the way that the tree did.
    scores[chosen] *= 1 + 1e-8
    return np.asarray(scores)


def _shares(sums: Floats) -> Floats:
    return np.asarray(sums / sums.sum(axis=1, keepdims=True))


@kernel
def _smoothed_rates(parent: Ints, counts: Floats) -> Floats:
    rates = np.zeros(counts.shape)
    for node in range(len(parent)):
        prior, rows = PRIOR_ROWS * (node > 0), 0.0
        for k in range(counts.shape[1]):
            rows += counts[node, k]
        for k in range(counts.shape[1]):
            rates[node, k] = (counts[node, k] + prior * rates[parent[node], k]) / (rows + prior)
    return rates
