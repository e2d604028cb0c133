"""Testing trained models on a new labelled file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import BinaryIO, NamedTuple

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells.categories import LevelCollector, Levels, Vocabulary
from rarecast_models.cells.text import NO_CATEGORY, NO_LABEL, keys_of, match_names, shown, spell
from rarecast_models.encoding.files import FileReader
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema, Subgroup
from rarecast_models.errors import InputError, Notice
from rarecast_models.evaluation.classes import Classes
from rarecast_models.evaluation.goals import Goal
from rarecast_models.evaluation.held_out import HeldOut
from rarecast_models.evaluation.intervals import bootstrap
from rarecast_models.evaluation.metrics import Scored
from rarecast_models.evaluation.paired import Difference, differences
from rarecast_models.evaluation.report import Evaluation, evaluate
from rarecast_models.features.history.recall import Recall
from rarecast_models.features.history.replay import Arrival
from rarecast_models.features.training_data import hash_rows
from rarecast_models.model import Model
from rarecast_models.profiling.duplicates import Hashes
from rarecast_models.profiling.labels import require_labels, unknown_label, unlabelled_warnings
from rarecast_models.profiling.roles import find_column
from rarecast_models.profiling.subgroups import by_band, by_value, find_subgroup
from rarecast_models.reading.options import Limits, TableOptions


@dataclass(frozen=True, eq=False)
class Assessment:
    """`hashes` are the labelled rows', or None if the file lacks a column that goes into them."""

    evaluation: Evaluation
    scored: Scored
    hashes: Hashes | None


class _ScoredFile(NamedTuple):
    probabilities: Floats
    decided: Ints
    reached: Ints
    amounts: Floats
    hashes: Hashes
    lines: Ints
    numbers: Floats


def assess(
    model: Model,
    goal: Goal,
    source: BinaryIO,
    options: TableOptions,
    limits: Limits,
    target: str | None = None,
    recall: Recall | None = None,
) -> Assessment:
    """`target` and the options' subgroup and group columns take the place of the model's own.

    `recall` has the model's memory. The file's earlier rows and labels count as history too.
    """
    # The report counts training rows that left a required value empty, so this does too.
    schema, target = replace(model.schema, required=()), target or model.schema.target
    named = [("subgroup_column", name) for name in options.subgroup_names]
    named += [("group_column", name) for name in filter(None, [options.group_column])]
    file = FileReader(schema, source, options, limits, target, [name for _, name in named])
    for option, name in [("target", target), *named]:
        find_column(name, file.reader.names, option)
    subgroups = _subgroups(schema, options, file, limits)
    group = options.group_column or next(iter(schema.entity_columns), None)
    texts = {
        name: LevelCollector()
        for name in (target, group, *(s.column for s in subgroups if not s.cuts))
        if name and name in file.positions
    }
    banded = [schema.positions[subgroup.column] for subgroup in subgroups if subgroup.cuts]
    batches: Iterable[Rows] = file.rows()
    if model.features.history:
        rare = partial(_is_rare, model.classes, target)
        batches = (recall or model.features.recall).attach(batches, Arrival.TRIAL, rare)
    whole, warnings = _score_file(model, batches, texts, banded)
    missing = keys_of((*schema.missing, *options.missing))
    levels = require_labels(texts[target].levels(NO_LABEL | missing), target)
    rows, groups = np.flatnonzero(levels.codes >= 0), None
    if group in texts:
        groups = texts[group].levels(NO_LABEL | missing).group_numbers()[rows]
    bands = iter(whole.numbers.T)
    groupings = [
        by_band(s, next(bands))
        if s.cuts
        else by_value(s.column, texts[s.column].levels(NO_CATEGORY | missing), limits)
        for s in subgroups
    ]
    classes = _match_classes(levels, model.classes.names, file, whole.lines, target)
    labels, chances = classes[levels.codes[rows]], whole.probabilities[rows]
    scored = Scored(model.classes, labels, chances, whole.decided[rows], groups)
    scored = replace(scored, reached=whole.reached[rows])
    amounts = whole.amounts[rows] if schema.amount_column in file.positions else None
    evaluation = evaluate(
        scored, goal, model.rule, model.actions, amounts, [g.take(rows) for g in groupings]
    )
    wanted = [
        schema.amount_column,
        *(s.column for s in schema.subgroups if not options.subgroup_names),
    ]
    absent = [_absent(name) for name in wanted if name and name not in file.positions]
    evaluation.warnings[:0] = [*unlabelled_warnings(levels, whole.lines), *warnings, *absent]
    has_time = schema.time_column is None or schema.time_column in file.positions
    return Assessment(evaluation, scored, whole.hashes[rows] if has_time else None)


def _subgroups(
    schema: Schema, options: TableOptions, file: FileReader, limits: Limits
) -> list[Subgroup]:
    """A column keeps its training bands, so that the two reports can be laid side by side."""
    trained = {subgroup.column: subgroup for subgroup in schema.subgroups}
    known = [*dict.fromkeys([*schema.positions, *trained])]
    found = {} if options.subgroup_names else dict(trained)
    for wanted in options.subgroup_names:
        name = known[at[wanted]] if (at := match_names([wanted], known)) else wanted
        is_number = schema.positions.get(name, schema.number_count) < schema.number_count
        given = find_subgroup(name, np.empty(0) if is_number else None, options, limits)
        found[name] = given if given.cuts else trained.get(name, given)
    return [subgroup for name, subgroup in found.items() if name in file.positions]


def rows_trained_on(found: Assessment, held_out: HeldOut) -> tuple[int | None, list[Notice]]:
    """Count the rows that equal a training row. Warn if that is more than new data would have."""
    known = held_out.training_hashes
    if known is None or found.hashes is None:
        return None, []
    count = int(
        (known.take(np.searchsorted(known, found.hashes), mode="clip") == found.hashes).sum()
    )
    # New rows repeat training rows about as often as training rows repeat each other.
    by_chance = 1 - np.sum(np.unique(known, return_counts=True)[1] == 1) / len(known)
    expected = by_chance * len(found.hashes)
    if count <= expected + 4 * np.sqrt(expected * (1 - by_chance)):
        return count, []
    message = (
        f"{count:,} of these {len(found.hashes):,} rows were in the training table, so the figures "
        "flatter the model. Test it on rows that it has not seen."
    )
    return count, [Notice("evaluated_on_training_data", message)]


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


def _is_rare(classes: Classes, target: str, rows: Rows) -> Bools:
    find = cache(Vocabulary(classes.names).find)
    found = (find(spell(label)) for label in rows.sent(target))
    return np.array([position not in (None, classes.commonest) for position in found], np.bool_)


def _score_file(
    model: Model, batches: Iterable[Rows], texts: dict[str, LevelCollector], banded: list[int]
) -> tuple[_ScoredFile, list[Notice]]:
    """Fill `texts` on the way, and keep the `banded` inputs. Rows' warnings are summed up."""
    parts, warnings, counts, first = [], [], Counter[str](), dict[str, str]()
    for rows in batches:
        _, _, probabilities, decided, reached = model.score(rows)
        lines, none = rows.lines, np.zeros(len(rows))
        assert lines is not None
        amounts = none if rows.amounts is None else rows.amounts.copy()
        actions = none if reached is None else reached
        parts.append(
            (
                probabilities,
                decided,
                actions,
                amounts,
                hash_rows(rows),
                lines,
                rows.values[:, banded],
            )
        )
        for name, column in texts.items():
            column.add(rows.sent(name))
        warnings += rows.warnings
        for row, notices in sorted(rows.row_warnings.items()):
            counts.update({notice.code for notice in notices})
            for notice in notices:
                first.setdefault(notice.code, f"Line {lines[row]}: {notice.message}")
    for code, message in first.items():
        warnings.append(Notice(code, f"{message} Rows with this warning: {counts[code]:,}."))
    return _ScoredFile(*map(np.concatenate, zip(*parts, strict=True))), warnings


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
