"""Compiling every kernel ahead of use, by putting a small table through every method."""

import io
import warnings
from collections.abc import Iterator

from rarecast import synthetic
from rarecast_models import artifact
from rarecast_models.catalogue.listing import METHODS
from rarecast_models.model import Model
from rarecast_models.request import TrainOptions
from rarecast_models.tabular.table import read_table
from rarecast_models.tabular.warm_up import warm_up
from rarecast_models.training import train


def compile_kernels() -> Iterator[str]:
    """Yield each method's name once its kernels are cached."""
    warm_up()
    records, options = synthetic.thyroid(600), TrainOptions(folds=2)
    content = synthetic.as_csv(records)
    table = read_table(io.BytesIO(content), "diagnosis")
    for method in METHODS:
        with warnings.catch_warnings(action="ignore"):
            model = artifact.loads(artifact.dumps(train(table, method, options).model), Model)
        model.predict(records[:2], reasons=1)
        yield method
