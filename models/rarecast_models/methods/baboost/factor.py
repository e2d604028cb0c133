"""Choosing the factor on the commonest class's votes from held-out rows."""

import numpy as np

from rarecast_models.arrays import Floats, Ints

CANDIDATES = np.geomspace(1 / 500, 2, 61)
# A row whose winning margin, as a log ratio of votes, is within about this counts as partly wrong.
SOFTNESS = 0.25


def choose_factor(votes: Floats, labels: Ints, commonest: int) -> float:
    """Return the candidate with the highest mean recall over the classes.

    With five rare rows the plain recall is a staircase, and the edge of its top step is a poor
    choice. Counting close calls in part favours the middle.
    """
    rivals = votes.copy()
    rivals[:, commonest] = -1
    own, rival = votes[:, commonest], rivals.max(axis=1)
    # What a row adds to the summed recall if the commonest class wins it rather than its rival.
    stake = (labels == commonest) * 1.0 - (labels == rivals.argmax(axis=1))
    stake /= np.bincount(labels)[labels]
    contested = (own > 0) & (rival > 0)
    odds = (rival[contested] / own[contested]) ** (1 / SOFTNESS)
    if not stake[contested].any():
        return 1.0
    gains = [stake[contested] @ (1 / (1 + odds / f ** (1 / SOFTNESS))) for f in CANDIDATES]
    return float(CANDIDATES[np.argmax(gains)])
