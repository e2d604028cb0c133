"""The members of `auto`, and which of them a table gets at each effort."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rarecast_models.catalogue.auto import Effort
from rarecast_models.learners.cross_fit import CrossFit, Task
from rarecast_models.learners.fit import thinned
from rarecast_models.learners.piecewise import piecewise_embedding
from rarecast_models.learners.sklearn_trees import TreeInputs
from rarecast_models.methods.auto import learners
from rarecast_models.sample import Sample

# Rows times columns, after thinning. Above this, the default effort fits only four members.
LARGE_TABLE = 2_000_000
# Dense members hold a number per row and axis.
MAX_DENSE_CELLS = 30_000_000
# Extra trees try every category's flag, which makes them the slowest to fit.
MAX_EXTRA_TREES_CELLS = {"quick": 200_000, "default": 1_500_000, "thorough": 3_000_000}


@dataclass(frozen=True)
class Member:
    """Under a time budget, it starts only with `needs` times the first member's time in hand.

    A dense member cuts each number into `pieces`.
    """

    name: str
    cross_fit: Callable[[Task, int], CrossFit]
    needs: float
    is_constructed: bool = False
    pieces: int = 0


def _network(
    name: str, fit: partial[CrossFit], needs: float, is_constructed: bool = False
) -> Member:
    return Member(name, fit, needs, is_constructed, fit.keywords["pieces"])


_LIGHTGBM = partial(learners.lightgbm, num_leaves=24, learning_rate=0.05)
_BAGGED = partial(
    learners.lightgbm, num_leaves=31, learning_rate=0.04, max_bin=127, lambda_l2=10.0,
    feature_fraction_bynode=0.25, bagging_fraction=0.6, bagging_freq=1, max_cat_to_onehot=12,
    cat_l2=30.0,
)  # fmt: skip
_SHALLOW = partial(
    learners.lightgbm, num_leaves=10, learning_rate=0.06, max_bin=63, lambda_l2=10.0,
    feature_fraction=0.3, feature_fraction_bynode=1.0,
)  # fmt: skip
_RANDOM_CUTS = partial(
    learners.lightgbm, num_leaves=31, learning_rate=0.07, max_bin=63, lambda_l2=5.0,
    feature_fraction=0.5, feature_fraction_bynode=1.0, extra_trees=True,
)  # fmt: skip
_CAUTIOUS = partial(learners.symmetric_trees, rate=0.05, noise=0.4, penalty=10.0, column_share=0.3)
_SMALL = partial(learners.network, hidden=(96, 48), pieces=6)
_WIDE = partial(learners.network, hidden=(128, 64), pieces=12, rate=0.002, dropout=0.45, decay=0.5)
_DEEP = partial(
    learners.network, hidden=(128, 64, 32), pieces=2, rate=0.002, dropout=0.3, decay=0.3
)

_BOOSTERS = [
    Member("lightgbm", _LIGHTGBM, 0.0),
    Member("symmetric_trees", learners.symmetric_trees, 0.5),
]
_LOGISTIC = Member("logistic", learners.logistic, 0.7, pieces=learners.LOGISTIC_PIECES)
_EXTRA_TREES = Member("extra_trees", learners.extra_trees, 4.0)
_NETWORK = _network("network", _SMALL, 0.5)
_LARGE = [
    *_BOOSTERS,
    Member("random_cuts", _RANDOM_CUTS, 1.0),
    _network("deep_network", _DEEP, 1.0),
]
_QUICK = [*_BOOSTERS, _NETWORK, _LOGISTIC, _EXTRA_TREES]
_DEFAULT = [
    *_BOOSTERS,
    Member("constructed_symmetric_trees", _CAUTIOUS, 2.5, is_constructed=True),
    _NETWORK,
    Member("constructed_lightgbm", _SHALLOW, 2.5, is_constructed=True),
    _network("constructed_network", _DEEP, 2.5, is_constructed=True),
    _LOGISTIC,
    _EXTRA_TREES,
]
_THOROUGH = [
    *_DEFAULT,
    _network("wide_network", _WIDE, 1.0),
    Member("cautious_symmetric_trees", _CAUTIOUS, 1.5),
    Member("constructed_random_cuts", _RANDOM_CUTS, 2.5, is_constructed=True),
    Member("constructed_bagged_lightgbm", _BAGGED, 2.5, is_constructed=True),
    _network("constructed_wide_network", _WIDE, 2.5, is_constructed=True),
]


def members_for(sample: Sample, effort: Effort) -> list[Member]:
    """Return the members, the most useful first."""
    rows = sample.take(thinned(sample.labels, 0)[0])
    members = {"quick": _QUICK, "default": _DEFAULT, "thorough": _THOROUGH}[effort]
    if effort == "default" and rows.matrix.size > LARGE_TABLE:
        members = _LARGE
    for pieces in {member.pieces for member in members} - {0}:
        if len(rows) * len(piecewise_embedding(rows, pieces).column) > MAX_DENSE_CELLS:
            members = [member for member in members if member.pieces != pieces]
    if len(rows) * len(TreeInputs.fit(rows).column) > MAX_EXTRA_TREES_CELLS[effort]:
        members = [member for member in members if member is not _EXTRA_TREES]
    return members
