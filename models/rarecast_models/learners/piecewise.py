"""An embedding in which a linear layer can bend each number freely."""

from itertools import pairwise

import numpy as np

from rarecast_models.sample import Sample
from rarecast_models.scoring.embedding import NUMBER, Embedding, embedding_of, fit_embedding

# Beyond this many standard deviations, a value counts as no more extreme.
REACH = 5.0
# Wide tables get fewer pieces per number.
MAX_PIECES_IN_ALL = 600


def piecewise_embedding(sample: Sample, pieces: int) -> Embedding:
    """Give each number a standardised axis, and a ramp from -0.5 to 0.5 per quantile band."""
    plain = fit_embedding(sample)
    pieces = min(pieces, MAX_PIECES_IN_ALL // max(int(np.sum(plain.kind == NUMBER)), 1))
    axes = []
    for column, kind, fill, centre, scale in zip(
        plain.column, plain.kind, plain.fill, plain.centre, plain.scale, strict=True
    ):
        values = np.nan_to_num(sample.matrix[:, column], nan=fill)
        if kind != NUMBER:
            flagged = values == kind if kind >= 0 else np.isnan(sample.matrix[:, column])
            axes.append((column, kind, fill, float(flagged.mean()), 1.0, REACH))
            continue
        edges = np.unique(np.quantile(values, np.linspace(0, 1, max(pieces, 1) + 1)))
        if len(edges) == 2 and np.isin(values, edges).all():
            # Standardising a rare flag would make it many times louder than anything else.
            axes.append((column, kind, fill, centre, 1 / max(edges[1] - edges[0], 1e-300), 1.0))
            continue
        axes.append((column, kind, fill, centre, scale, REACH))
        if len(edges) > 2:
            axes += [
                (column, kind, fill, a / 2 + b / 2, 1 / max(b - a, 1e-300), 0.5)
                for a, b in pairwise(edges)
            ]
    return embedding_of(axes)
