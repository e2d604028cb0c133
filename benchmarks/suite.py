"""The public data sets, their fixed splits and their scores. Tests use these too."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

SHARED = Path(os.environ.get("RARECAST_SHARED_DIR", Path(__file__).parents[2] / "shared"))


def data_file(name: str) -> Path:
    return SHARED / "data" / f"{name}.csv.gz"


def data_names() -> list[str]:
    return sorted(path.name.removesuffix(".csv.gz") for path in SHARED.glob("data/*.csv.gz"))


def load(name: str) -> pd.DataFrame:
    """Read a data set. Its labels are text, in the column `target`."""
    return pd.read_csv(data_file(name), dtype={"target": str})


def splits(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield three (train, test) pairs of the distinct rows.

    For seeds 0, 1 and 2, each class's rows are ordered by the SHA-256 of "seed:position", and the
    first 30% are the test rows.
    """
    distinct = table.drop_duplicates(ignore_index=True)
    for seed in range(3):
        digests = [hashlib.sha256(b"%d:%d" % (seed, i)).digest() for i in range(len(distinct))]
        keys = np.array(digests)
        is_test = np.zeros(len(distinct), dtype=bool)
        for rows in distinct.groupby("target").indices.values():
            ordered = rows[np.argsort(keys[rows])]
            is_test[ordered] = np.arange(1, len(rows) + 1) / len(rows) <= 0.3
        yield distinct[~is_test], distinct[is_test]


def rare_average_precision(
    truth: pd.Series, probabilities: np.ndarray, classes: Sequence[str]
) -> float:
    """Return the mean average precision of every class but the commonest."""
    commonest = truth.value_counts().idxmax()
    each = [
        average_precision_score(truth == label, probabilities[:, k])
        for k, label in enumerate(classes)
        if label != commonest
    ]
    return float(np.mean(each))


def records(table: pd.DataFrame) -> list[dict[str, object]]:
    """Return the rows as a client would send them: no label, and None for a gap."""
    features = table.drop(columns="target").astype(object)
    return list(features.where(features.notna(), None).to_dict("records"))
