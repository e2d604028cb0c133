"""Reading labelled rows to evaluate a trained model on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from rarecast_models.arrays import Floats, Ints
from rarecast_models.errors import Notice
from rarecast_models.tabular.ambiguity import located
from rarecast_models.tabular.batches import Reader
from rarecast_models.tabular.columns import Collector
from rarecast_models.tabular.encoded import Encoded, MatrixPlan
from rarecast_models.tabular.encoder import Encoder
from rarecast_models.tabular.files import FileEncoder
from rarecast_models.tabular.labels import read_labels, unknown_label, unlabelled_warnings
from rarecast_models.tabular.options import Limits, TableOptions
from rarecast_models.tabular.roles import find_column
from rarecast_models.tabular.subgroups import Subgroups, read_subgroups, subgroups_of
from rarecast_models.tabular.text import keys_of, match_names, shown
from rarecast_models.tabular.vocabulary import Levels, Vocabulary


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows that have a label. `labels` index the model's classes."""

    matrix: Floats
    labels: Ints
    amounts: Floats | None
    subgroups: Subgroups | None
    warnings: list[Notice]


def read_labelled(
    encoder: Encoder,
    source: BinaryIO,
    classes: Sequence[str],
    options: TableOptions,
    limits: Limits,
    target: str | None = None,
) -> Labelled:
    """Read a file by the model's rules. `target` defaults to the training file's label column."""
    target = encoder.target if target is None else target
    reader = Reader(source, [*(rule.name for rule in encoder.rules), target], options, limits)
    extras = [name for name in (encoder.amount_column, encoder.subgroup_column) if name]
    found = match_names(extras, reader.names) | {
        target: find_column(target, reader.names, "target")
    }
    texts = sorted({found[name] for name in (target, encoder.subgroup_column) if name in found})
    collector = Collector(reader, texts, set(texts))
    features = FileEncoder(encoder.plan, reader, encoder.missing, options)
    matrix, row_warnings = _read_rows(features, collector, encoder.plan.width)
    columns, lines = collector.finish(), collector.lines

    missing = keys_of((*encoder.missing, *options.missing))
    levels = read_labels(columns[reader.names[found[target]]], missing)
    rows = np.flatnonzero(levels.codes >= 0)
    labels = _match_classes(levels, classes, reader, lines, target)[levels.codes[rows]]
    amounts = subgroups = None
    if encoder.amount_column in found:
        amounts = _amounts(encoder, matrix, reader, options)[rows]
    if (name := encoder.subgroup_column) is not None and name in found:
        column = columns[reader.names[found[name]]]
        subgroups = subgroups_of(read_subgroups(column, missing, limits), rows)
    warnings = [
        *encoder.file_warnings(reader, {*features.positions.values(), *found.values()}),
        *unlabelled_warnings(levels, lines),
        *row_warnings,
        *(_absent(name) for name in extras if name not in found),
    ]
    kept = matrix if len(rows) == len(matrix) else matrix[rows]
    return Labelled(kept, labels, amounts, subgroups, warnings)


def _read_rows(
    features: FileEncoder, collector: Collector, width: int
) -> tuple[Floats, list[Notice]]:
    """Return the matrix, and one warning for each kind that its rows have."""
    cells, tally = bytearray(), _Tally()
    for batch, encoded in features.batches(keep_empty_rows=False):
        cells += encoded.matrix.data
        tally.add(encoded, batch.lines)
        collector.add(batch)
    return np.frombuffer(cells).reshape(-1, width), tally.warnings()


class _Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, encoded: Encoded, lines: Ints) -> None:
        for row, notices in sorted(encoded.row_warnings.items()):
            self._counts.update({notice.code for notice in notices})
            for notice in notices:
                self._first.setdefault(notice.code, f"Line {lines[row]}: {notice.message}")

    def warnings(self) -> list[Notice]:
        return [
            Notice(code, f"{message} Rows with this warning: {self._counts[code]:,}.")
            for code, message in self._first.items()
        ]


def _match_classes(
    levels: Levels, classes: Sequence[str], reader: Reader, lines: Ints, target: str
) -> Ints:
    vocabulary = Vocabulary(classes)
    positions = [vocabulary.find(name) for name in levels.names]
    if None in positions:
        code = positions.index(None)
        where = reader.where(lines[np.argmax(levels.codes == code)], target)
        raise located(where, unknown_label(levels.names[code], classes))
    return np.array(positions, dtype=np.int64)


def _amounts(encoder: Encoder, matrix: Floats, reader: Reader, options: TableOptions) -> Floats:
    if encoder.amount in encoder.plan.numbers:
        return matrix[:, encoder.plan.numbers.index(encoder.amount)]
    assert encoder.amount is not None
    # The other number columns come along, as they may show what the amount's 1,234 means.
    plan = MatrixPlan([encoder.amount, *encoder.plan.numbers])
    place = plan.numbers.index(encoder.amount)
    batches = FileEncoder(plan, reader, encoder.missing, options).batches(keep_empty_rows=False)
    return np.concatenate([encoded.matrix[:, place].copy() for _, encoded in batches])


def _absent(name: str) -> Notice:
    message = f"The file has no column {shown(name)}, so the metrics that need it are left out."
    return Notice("column_absent", message)
