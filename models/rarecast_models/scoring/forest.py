"""The forest scorer, for every kind of tree and tree ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarecast_models.arrays import Floats, Int32s
from rarecast_models.scoring.leaf_masks import LeafMasks, masks_fit
from rarecast_models.scoring.links import LINKS
from rarecast_models.scoring.nodes import Nodes, join_nodes
from rarecast_models.scoring.tree_walk import TreeWalk


@dataclass(frozen=True, eq=False)
class Forest:
    """Tree t adds its leaf's values to the class scores from `first_class[t]` on.

    A leaf holds either one value (boosting, a tree per class) or one per class. `link` names the
    function in `LINKS` that turns the sums into probabilities.
    """

    nodes: Nodes
    roots: Int32s
    first_class: Int32s
    n_classes: int
    link: str

    holds_rows = False

    @classmethod
    def from_trees(
        cls,
        trees: Sequence[Nodes],
        n_classes: int,
        link: str,
        first_class: Sequence[int] | None = None,
    ) -> Forest:
        nodes, roots = join_nodes(trees)
        first = np.array([0] * len(trees) if first_class is None else first_class, dtype=np.int32)
        return cls(nodes, roots, first, n_classes, link)

    @cached_property
    def _engine(self) -> LeafMasks | TreeWalk:
        engine = LeafMasks if masks_fit(self.nodes, self.roots) else TreeWalk
        return engine(self.nodes, self.roots, self.first_class)

    def sums(self, matrix: Floats) -> Floats:
        """Return each row's class scores before the link."""
        scores = np.zeros((len(matrix), self.n_classes))
        self._engine.add_scores(matrix, scores)
        return scores

    def predict(self, matrix: Floats) -> Floats:
        return LINKS[self.link](self.sums(matrix))
