"""The target column: its classes, its faults, and matching a label to a class."""

from collections.abc import Sequence, Set

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.cells.categories import Levels, Vocabulary
from rarecast_models.cells.numbers import read_numeral
from rarecast_models.cells.text import NO_LABEL, listed, shown, spell, suggestion
from rarecast_models.errors import InputError, LimitError, Notice
from rarecast_models.profiling.raw_columns import Collector, RawColumn
from rarecast_models.reading.options import Limits
from rarecast_models.reading.reader import Batch, Reader

_TINY_CLASS = 2


def match_label(label: str | float | bool, classes: Sequence[str]) -> int:
    """Return the position in `classes` of a label typed by the user."""
    text = spell(label)
    position = Vocabulary(classes).find(text)
    if position is None:
        raise unknown_label(text, classes)
    return position


def unknown_label(text: str, classes: Sequence[str]) -> InputError:
    message = f"{shown(text)} is not one of the classes. {suggestion(text, classes)}"
    return InputError("unknown_label", message)


def require_labels(levels: Levels, target: str) -> Levels:
    if not levels.names:
        raise InputError(
            "no_labels",
            f"No row has a label in column {shown(target)}. Fill it in, or name another "
            "column as the target.",
        )
    return levels


def read_classes(column: RawColumn, missing: Set[str], forced: bool, limits: Limits) -> Levels:
    """Return the classes in sorted order. With `forced`, numbers are classes however many."""
    levels, name = (
        require_labels(column.levels(NO_LABEL | missing), column.name),
        shown(column.name),
    )
    count = len(levels.names)
    if count == 1:
        raise InputError(
            "one_class",
            f"Every label in column {name} is {shown(levels.names[0])}. Training needs rows of at "
            "least two classes.",
        )
    if not forced and _is_continuous(levels, limits):
        raise InputError(
            "continuous_target",
            f"Column {name} looks continuous: it holds at least {count:,} different numbers, such "
            f"as {listed(levels.names[:3])}. The target must hold classes: band the values, choose "
            "another column, or list this one in the option categorical.",
        )
    if count > limits.max_classes:
        raise LimitError(
            "too_many_classes",
            f"Column {name} has at least {count:,} classes, over the limit of "
            f"{limits.max_classes:,}. Merge classes, choose another target, or raise the limit.",
        )
    return levels.sorted()


def check_class_count(
    reader: Reader, batch: Batch, target: str, missing: Set[str], limits: Limits
) -> None:
    """Refuse a long file early if one batch already has too many classes."""
    position = reader.names.index(target)
    collector = Collector(reader, [position], {position})
    collector.add(batch)
    column = collector.finish()[target]
    if len(column.levels(NO_LABEL | missing).names) > limits.max_classes:
        read_classes(column, missing, False, limits)


def _is_continuous(levels: Levels, limits: Limits) -> bool:
    numerals = [read_numeral(name) for name in levels.names[:1000]]
    values = [numeral.value for numeral in numerals if numeral is not None]
    if len(values) < 0.95 * len(numerals):
        return False
    count, rows = len(levels.names), int(levels.counts.sum())
    mostly_single = count > 5 and count > rows / 2
    if all(value.is_integer() for value in values):
        return mostly_single or (count > limits.max_classes and count > rows / 10)
    return mostly_single or count > 20


def unlabelled_warnings(levels: Levels, lines: Ints) -> list[Notice]:
    left_out = lines[levels.codes < 0]
    if not len(left_out):
        return []
    rows = "1 row has" if len(left_out) == 1 else f"{len(left_out):,} rows have"
    message = f"{rows} no label and will be left out: line {listed(left_out.tolist())}."
    return [Notice("unlabelled_rows", message)]


def tiny_class_warnings(levels: Levels, lines: Ints) -> list[Notice]:
    warnings = []
    for code in np.flatnonzero(levels.counts <= _TINY_CLASS).tolist():
        where = lines[levels.codes == code].tolist()
        message = (
            f"Class {shown(levels.names[code])} has only {len(where)} "
            f"{'row' if len(where) == 1 else 'rows'} (line {listed(where)}). It is kept, but the "
            "model can hardly learn it, and its metrics are unreliable or undefined. Check the "
            "spelling, add rows, or merge it with another class."
        )
        warnings.append(Notice("tiny_class", message))
    return warnings
