"""A training table made of a file's rows and the labelled decisions in a model's log.

It is put together for each job and never stored, so erasure has no copy to chase.
"""

import csv
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, cast

import sqlalchemy as sa

from rarecast.decisions.counting import counting
from rarecast.decisions.scanning import decode_all, scan
from rarecast.infra.errors import ServiceError
from rarecast.infra.resources import Resources
from rarecast.infra.tables import Decision
from rarecast.registry import model_files, versions
from rarecast_models.cells.text import fold, spell
from rarecast_models.encoding.columns import CategoryColumn, NumberColumn
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.files import FileReader
from rarecast_models.encoding.plain_records import plain_records
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema
from rarecast_models.profiling.names import named_as_date
from rarecast_models.profiling.roles import find_column
from rarecast_models.profiling.table import Table, read_table
from rarecast_models.request import TrainOptions

_PLAIN_FILE = {"encoding": "utf-8", "delimiter": ",", "header": True, "decimal": "."}
_NOT_SAID = dict.fromkeys(("header_line", "sheet", "date_order", "time_zone"))


@dataclass(frozen=True)
class TrainingTable:
    table: Table
    log_rows: int | None = None


def training_table(
    resources: Resources,
    file: BinaryIO,
    target: str,
    options: TrainOptions,
    from_log: versions.ModelRef | None,
) -> TrainingTable:
    """`from_log` names the version whose columns the table has, and whose model's log joins it."""
    limits = resources.settings.limits
    if from_log is None:
        return TrainingTable(read_table(file, target, options, limits))
    with resources.db.begin() as session:
        version = versions.resolve(session, from_log)
    model = model_files.read_model(resources.storage, version)
    schema = replace(model.schema, required=())
    with resources.db.begin() as session:
        counted = counting(session, version.model, model, options.model_dump())
    old = FileReader(schema, file, options, limits, target)
    find_column(target, old.reader.names, "target")
    blank, log_rows = dict.fromkeys(schema.kept_names), 0
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as joined:
        out = csv.writer(joined)
        out.writerow([*schema.kept_names, target])
        for rows in old.rows():
            out.writerows(_lines(rows, rows.sent(target)))
        # A decision with no label yet is still history for the rows after it.
        wanted = counted.in_log if options.entity_columns else counted.labelled
        label = sa.case((counted.old_enough, counted.truth))
        for labels, texts in scan(resources.db, [label, Decision.record], wanted):
            records = [blank | record for record in decode_all(texts)]
            rows = model.logged_records.from_records(records, lenient=True)
            out.writerows(_lines(rows, labels))
            log_rows += sum(v is not None and n not in rows.errors for n, v in enumerate(labels))
        if not log_rows:
            detail = "The log has no labelled decision older than time_gap. Post outcomes first."
            raise ServiceError(422, "no_outcomes", detail)
        joined.flush()
        table = read_table(cast(BinaryIO, joined.buffer), target, _adapted(options, schema), limits)
    _keep_conventions(table, schema)
    return TrainingTable(table, log_rows)


def _lines(rows: Rows, labels: Iterable[Any]) -> Iterator[list[str]]:
    """A known category takes its training name, and a time its column's clock, to read as one."""
    schema, records = rows.schema, plain_records(rows)
    for position, column in enumerate(schema.inputs):
        for value, record in zip(rows.values[:, position].tolist(), records, strict=True):
            if isinstance(column, CategoryColumn) and value < len(column.names):
                record[column.name] = column.names[int(value)]
            elif isinstance(column, DateColumn) and value == value:
                record[column.name] = column.spell(value)
    for row, (record, label) in enumerate(zip(records, labels, strict=True)):
        if row not in rows.errors:
            yield [*map(spell, record.values()), spell(label)]


def _adapted(options: TrainOptions, schema: Schema) -> TrainOptions:
    """The joined file is plain, and lacks the columns that the model never used."""
    kept = set(map(fold, schema.kept_names))
    lists = {
        name: [c for c in getattr(options, name) if fold(c) in kept]
        for name in ("ignore", "numeric")
    }
    retyped = set(map(fold, (*options.numeric, *options.ignore)))
    categories = [
        c.name for c in schema.columns if c.type == "category" and fold(c.name) not in retyped
    ]
    dated = [c.name for c in schema.inputs if c.type == "number" and named_as_date(c.name)]
    lists["numeric"] += [name for name in dated if name not in options.categorical]
    lists["categorical"] = [*categories, *(c for c in options.categorical if fold(c) in kept)]
    return options.model_copy(update=_PLAIN_FILE | _NOT_SAID | lists)


def _keep_conventions(table: Table, schema: Schema) -> None:
    """Clients go on sending 12,5 kg and 01/02/2024, which the joined file no longer shows."""
    for old in schema.inputs:
        column = table.columns[old.name]
        if isinstance(old, NumberColumn) and isinstance(column.spec, NumberColumn):
            column.spec = replace(
                column.spec, decimal=old.decimal, grouped=old.grouped, unit=old.unit
            )
        elif isinstance(old, DateColumn) and isinstance(column.spec, DateColumn):
            column.spec = replace(
                column.spec, order=old.order, in_utc=old.in_utc, zone=old.zone, century=old.century
            )
