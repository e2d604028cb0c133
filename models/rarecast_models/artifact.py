"""How a model is saved: a joblib file of built-in types and NumPy arrays, and nothing else.

No class of ours or of a library is pickled, so an upgrade of either cannot break a saved model.
"""

import io
from dataclasses import fields
from typing import Any

import joblib
import numpy as np

from rarecast_models.encoding.columns import CategoryColumn, NumberColumn, TextColumn
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.schema import Schema, Subgroup
from rarecast_models.errors import InputError
from rarecast_models.evaluation import rules
from rarecast_models.evaluation.calibration import Calibration
from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.drift import Bins, Reference
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.plan import Folds
from rarecast_models.features.features import Features
from rarecast_models.features.history.history import Clock, History, HistoryFeature
from rarecast_models.gaps import Gaps
from rarecast_models.model import Model
from rarecast_models.profiling.subgroups import Grouping
from rarecast_models.scoring.blend import Blend, Pool
from rarecast_models.scoring.cascade import Cascade
from rarecast_models.scoring.constructed import Constructed, Construction
from rarecast_models.scoring.dense import Dense
from rarecast_models.scoring.embedding import Embedding
from rarecast_models.scoring.forest import Forest
from rarecast_models.scoring.neighbours import Neighbours
from rarecast_models.scoring.nodes import Nodes
from rarecast_models.scoring.overruled import Overruled
from rarecast_models.scoring.reweighted import Reweighted
from rarecast_models.upgrades import features_of_format_1, groupings_of_format_1

FORMAT_VERSION = 2

# These names and their classes' field names are the file format.
KINDS: dict[str, Any] = {
    "model": Model,
    "features": Features,
    "history": History,
    "history_feature": HistoryFeature,
    "clock": Clock,
    "schema": Schema,
    "subgroup": Subgroup,
    "grouping": Grouping,
    "number_column": NumberColumn,
    "category_column": CategoryColumn,
    "date_column": DateColumn,
    "text_column": TextColumn,
    "held_out": HeldOut,
    "folds": Folds,
    "reference": Reference,
    "bins": Bins,
    "classes": Classes,
    "calibration": Calibration,
    "native_rule": rules.NativeRule,
    "threshold_rule": rules.ThresholdRule,
    "per_class_rule": rules.PerClassRule,
    "action": rules.Action,
    "gaps": Gaps,
    "cost_rule": rules.CostRule,
    "amount_rule": rules.AmountRule,
    "forest": Forest,
    "nodes": Nodes,
    "dense": Dense,
    "embedding": Embedding,
    "neighbours": Neighbours,
    "blend": Blend,
    "pool": Pool,
    "constructed": Constructed,
    "construction": Construction,
    "overruled": Overruled,
    "cascade": Cascade,
    "reweighted": Reweighted,
}
KIND_NAMES = {kind: name for name, kind in KINDS.items()}


def dumps(saved: Model | HeldOut) -> bytes:
    file = io.BytesIO()
    joblib.dump({"format": FORMAT_VERSION, "content": _to_data(saved)}, file, protocol=5)
    return file.getvalue()


def loads[Saved: (Model, HeldOut)](content: bytes, expected: type[Saved]) -> Saved:
    """Like any pickle, a file runs code as it loads: load only those that you wrote."""
    data = joblib.load(io.BytesIO(content))
    check_format(data["format"])
    stored = data["content"]["fields"]
    if data["format"] == 1 and expected is Model:
        stored["features"] = features_of_format_1(stored.pop("encoder")["fields"])
        del stored["amount_position"]
    elif data["format"] == 1:
        stored["subgroups"] = groupings_of_format_1(stored["subgroups"])
    loaded = _from_data(data["content"])
    assert isinstance(loaded, expected)
    return loaded


def check_format(number: int) -> None:
    if number > FORMAT_VERSION:
        raise InputError(
            "newer_format",
            f"The file has format {number}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade rarecast.",
        )


def _to_data(value: Any) -> Any:
    if type(value) in KIND_NAMES:
        content = {field.name: _to_data(getattr(value, field.name)) for field in fields(value)}
        return {"kind": KIND_NAMES[type(value)], "fields": content}
    if isinstance(value, list | tuple):
        return type(value)(map(_to_data, value))
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, np.ndarray | str | int | float):
        return value
    raise TypeError(f"{type(value).__name__} has no place in a saved model")


def _from_data(data: Any) -> Any:
    if isinstance(data, list | tuple):
        return type(data)(map(_from_data, data))
    if not isinstance(data, dict):
        return data
    return KINDS[data["kind"]](**{k: _from_data(v) for k, v in data["fields"].items()})
