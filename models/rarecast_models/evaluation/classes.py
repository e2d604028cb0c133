"""Which classes are rare, and which of them a goal is about."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.text import shown
from rarecast_models.encoding.schema import Schema
from rarecast_models.errors import InputError
from rarecast_models.evaluation import goals
from rarecast_models.profiling.labels import match_label


@dataclass(frozen=True)
class Classes:
    """Every class but `commonest` is rare. `positive_named` is set if the user chose `positive`."""

    names: tuple[str, ...]
    commonest: int
    positive: int
    positive_named: bool = False

    @property
    def commonest_name(self) -> str:
        return self.names[self.commonest]

    @property
    def rare(self) -> list[int]:
        return [k for k in range(len(self.names)) if k != self.commonest]


def find_classes(names: Sequence[str], counts: Ints, positive_class: goals.Label | None) -> Classes:
    # Of two equal classes the later is the positive one: 1 rather than 0, yes rather than no.
    positive = len(names) - 1 - int(counts[::-1].argmin())
    if positive_class is not None:
        positive = match_label(positive_class, names)
    commonest = max((k for k in range(len(names)) if k != positive), key=lambda k: counts[k])
    return Classes(tuple(names), commonest, positive, positive_class is not None)


def class_targets(goal: goals.Goal, classes: Classes) -> dict[int, float]:
    """Return the classes that a goal is about, each with its number. Other goals have none."""
    if not isinstance(goal, goals.PER_CLASS):
        return {}
    ((key, wanted),) = goal
    if not isinstance(wanted, dict):
        for_each = key.startswith("min_") and not classes.positive_named
        return dict.fromkeys(classes.rare if for_each else [classes.positive], float(wanted))
    targets = {match_label(label, classes.names): value for label, value in wanted.items()}
    if len(targets) < len(wanted):
        raise InputError("invalid_option", f"{key} names one class twice.")
    if classes.commonest in targets:
        raise InputError(
            "invalid_option",
            f"{key} names {shown(classes.commonest_name)}, which is what a row gets when "
            "no other class is flagged. Name rare classes, or make it the positive_class.",
        )
    return targets


def flagged_by(goal: goals.Goal, classes: Classes) -> list[int]:
    """Return the classes whose prediction counts as an alert under this goal."""
    if isinstance(goal, goals.ReviewCost):
        return [classes.positive]
    return list(class_targets(goal, classes)) or classes.rare


def cost_matrix(goal: goals.CostMatrix, classes: Classes) -> Floats:
    costs = 1 - np.eye(len(classes.names))
    for true, row in goal.costs.items():
        k = match_label(true, classes.names)
        for predicted, cost in row.items():
            costs[k, match_label(predicted, classes.names)] = cost
    return costs


def check_goals(goal: goals.Goal, actions: goals.Actions, classes: Classes, schema: Schema) -> None:
    for one in (goal, *actions.values()):
        class_targets(one, classes)
        if isinstance(one, goals.CostMatrix):
            cost_matrix(one, classes)
        if isinstance(one, goals.ReviewCost) and schema.amount_column not in schema.feature_names:
            raise InputError(
                "amount_column_needed",
                "The goal review_cost weighs each row by its amount. Train with the option "
                "amount_column, naming a number column that is a feature.",
            )
