"""What the benchmarks of the papers share: data as arrays, timing, and tables."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from benchmarks.suite import load


def load_arrays(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features, with categories as codes; the class numbers; and the category mask."""
    table = load(name)
    labels = pd.factorize(table.pop("target"), sort=True)[0]
    categorical = np.array([not pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes])
    for column in table.columns[categorical]:
        codes = pd.factorize(table[column], sort=True)[0]
        table[column] = np.where(codes < 0, np.nan, codes)
    return np.array(table, dtype=float, order="C"), labels, categorical


def prepare(categorical: np.ndarray, scaler: Any) -> Any:
    """Encode rows for a baseline as our methods do, with scikit-learn alone."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), scaler)
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((numbers, ~categorical), (categories, categorical))


def timed[T](work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """Return the result, and the CPU seconds that it took on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        result = work(*arguments)
        return result, time.process_time() - start


def fit_predict(model: Any, train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    return model.fit(train, labels).predict(test)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def print_target(text: str, met: bool) -> None:
    print(f"\n{text}: {'met' if met else 'MISSED'}.", flush=True)
