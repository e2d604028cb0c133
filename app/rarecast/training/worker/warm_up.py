"""Compiling every kernel ahead of use, by putting a small table through every method."""

import io
import json
import warnings
from collections.abc import Iterator

import numpy as np

from rarecast import synthetic
from rarecast_models import artifact
from rarecast_models.catalogue.listing import METHODS
from rarecast_models.encoding.files import FileReader
from rarecast_models.evaluation.goals import MinRecall
from rarecast_models.features.history import timelines
from rarecast_models.features.history.packing import pack, unpack
from rarecast_models.model import Model
from rarecast_models.profiling.table import read_table
from rarecast_models.reading.json_parts import parts_of_array
from rarecast_models.reading.options import Limits
from rarecast_models.request import TrainOptions
from rarecast_models.training import train


def compile_kernels() -> Iterator[str]:
    """Yield each method's name once its kernels are cached."""
    days = (f"2024-01-{1 + row % 28:02}" for row in range(600))
    records = [r | {"seen": day} for r, day in zip(synthetic.thyroid(600), days, strict=True)]
    options = TrainOptions(folds=2, actions={"refer": MinRecall(min_recall=0.9)})
    content = synthetic.as_csv(records)
    table = read_table(io.BytesIO(content), "diagnosis")
    for method in METHODS:
        with warnings.catch_warnings(action="ignore"):
            model = artifact.loads(artifact.dumps(train(table, method, options).model), Model)
        model.predict([records[0], dict.fromkeys(records[0])], reasons=1)
        list(FileReader(model.schema, io.BytesIO(content), options, Limits()).rows())
        yield method
    for _, part in parts_of_array(json.dumps(records).encode()):
        model.records.from_json(part)
    model.records.from_json(json.dumps(records[0]).encode())
    _compile_history()
    yield "history"


def _compile_history() -> None:
    records, options = (
        synthetic.payments(30, 40),
        TrainOptions(folds=2, **synthetic.PAYMENT_HISTORY),
    )
    table = read_table(io.BytesIO(synthetic.as_csv(records)), "outcome", options)
    train(table, "none", options).model.predict(records[:2], reasons=1)
    nothing = unpack(pack(timelines.no_timelines(1, 0)), 4)
    rows, times, labels = np.empty(0, np.int64), np.empty(0), np.empty(0, np.bool_)
    timelines.relabel(*nothing, rows, times, times, labels, labels)
