"""Testing trained models on a new labelled file."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, BinaryIO

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.cells.categories import Levels, Vocabulary, merge_spellings
from rarecast_models.cells.text import NO_CATEGORY, NO_LABEL, keys_of, shown, spell
from rarecast_models.encoding.files import FileReader
from rarecast_models.errors import InputError, Notice
from rarecast_models.evaluation.goals import Goal
from rarecast_models.evaluation.intervals import bootstrap
from rarecast_models.evaluation.metrics import Scored
from rarecast_models.evaluation.paired import Difference, differences
from rarecast_models.evaluation.report import Evaluation, evaluate
from rarecast_models.model import Model
from rarecast_models.profiling.labels import require_labels, unknown_label, unlabelled_warnings
from rarecast_models.profiling.roles import find_column
from rarecast_models.profiling.subgroups import checked_subgroups, subgroups_of
from rarecast_models.reading.options import Limits, TableOptions


@dataclass(frozen=True, eq=False)
class Assessment:
    evaluation: Evaluation
    scored: Scored


def assess(
    model: Model,
    goal: Goal,
    source: BinaryIO,
    options: TableOptions,
    limits: Limits,
    target: str | None = None,
) -> Assessment:
    """`target` names the label column, if it is not named as in the training file."""
    schema, target = model.schema, target or model.schema.target
    file = FileReader(schema, source, options, limits, target)
    find_column(target, file.reader.names, "target")
    group = next(iter(schema.entity_columns), None)
    named = (target, schema.subgroup_column, group)
    texts = {name: _Texts() for name in named if name and name in file.positions}
    probabilities, decided, amounts, lines, warnings = _score_file(model, file, texts)
    missing = keys_of((*schema.missing, *options.missing))
    levels = require_labels(texts[target].levels(NO_LABEL | missing), target)
    rows, groups, subgroups = np.flatnonzero(levels.codes >= 0), None, None
    if group in texts:
        groups = texts[group].levels(NO_LABEL | missing).group_numbers()[rows]
    if (name := schema.subgroup_column) in texts:
        found = checked_subgroups(texts[name].levels(NO_CATEGORY | missing), name, limits)
        subgroups = subgroups_of(found, rows)
    labels = _match_classes(levels, model.classes.names, file, lines, target)[levels.codes[rows]]
    scored = Scored(model.classes, labels, probabilities[rows], decided[rows], groups)
    at_stake = amounts[rows] if schema.amount_column in file.positions else None
    evaluation = evaluate(scored, goal, model.rule, at_stake, subgroups)
    wanted = (schema.amount_column, schema.subgroup_column)
    absent = [_absent(name) for name in wanted if name and name not in file.positions]
    evaluation.warnings[:0] = [*unlabelled_warnings(levels, lines), *warnings, *absent]
    return Assessment(evaluation, scored)


def paired_differences(first: Assessment, second: Assessment) -> dict[str, Difference]:
    """Compare one model's results with another's on the same file."""
    a, b = first.scored, second.scored
    if len(a.classes.names) != len(b.classes.names) or not np.array_equal(a.labels, b.labels):
        raise InputError(
            "not_comparable", "The two models have different classes, so they cannot be compared."
        )
    groups = b.groups if a.groups is None else a.groups
    return differences(
        (first.evaluation.metrics, bootstrap(replace(a, groups=groups))),
        (second.evaluation.metrics, bootstrap(replace(b, groups=groups))),
    )


class _Texts:
    """One column's cells so far, with each distinct text held once."""

    def __init__(self) -> None:
        self._codes, self._texts = array("q"), defaultdict[Any, int](count().__next__)

    def add(self, cells: Iterable[Any]) -> None:
        self._codes.extend(map(self._texts.__getitem__, cells))

    def levels(self, missing: Set[str]) -> Levels:
        return merge_spellings(np.array(self._codes), list(map(spell, self._texts)), missing)


def _score_file(
    model: Model, file: FileReader, texts: dict[str, _Texts]
) -> tuple[Floats, Ints, Floats, Ints, list[Notice]]:
    """Return each row's probabilities, class, amount and line, and a warning of each kind."""
    parts, warnings, counts, first = [], [], Counter[str](), dict[str, str]()
    for rows in file.rows():
        lines = rows.lines
        assert lines is not None
        _, _, probabilities, decided = model.score(rows)
        amounts = np.empty(0) if rows.amounts is None else rows.amounts.copy()
        parts.append((probabilities, decided, amounts, lines))
        for name, column in texts.items():
            column.add(rows.sent(name))
        warnings += rows.warnings
        for row, notices in sorted(rows.row_warnings.items()):
            counts.update({notice.code for notice in notices})
            for notice in notices:
                first.setdefault(notice.code, f"Line {lines[row]}: {notice.message}")
    for code, message in first.items():
        warnings.append(Notice(code, f"{message} Rows with this warning: {counts[code]:,}."))
    probabilities, decided, amounts, lines = map(np.concatenate, zip(*parts, strict=True))
    return probabilities, decided, amounts, lines, warnings


def _match_classes(
    levels: Levels, classes: Sequence[str], file: FileReader, lines: Ints, target: str
) -> Ints:
    positions = list(map(Vocabulary(classes).find, levels.names))
    if None in positions:
        code = positions.index(None)
        where = file.reader.where(lines[np.argmax(levels.codes == code)], target)
        raise unknown_label(levels.names[code], classes).after(where)
    return np.array(positions, dtype=np.int64)


def _absent(name: str) -> Notice:
    message = f"The file has no column {shown(name)}, so the metrics that need it are left out."
    return Notice("column_absent", message)
