"""A Parquet file as a source."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from rarecast_models.cells.text import spell
from rarecast_models.reading.options import Limits
from rarecast_models.reading.sources import (
    BLOCK,
    Cursor,
    Source,
    check_size,
    check_width,
    damage_reported,
)
from rarecast_models.reading.typed_text import CELLS_A_BLOCK, NESTED, as_csv

_FLOAT_BYTES = 8
_BYTES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
_NUMBERS = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)


def parquet_source(file: BinaryIO, limits: Limits) -> Source:
    with damage_reported("Parquet"):
        parquet = pyarrow.parquet.ParquetFile(Cursor(file), pre_buffer=False)
        facts, fields = parquet.metadata, parquet.schema_arrow
        check_width(len(fields), limits)
        check_size(facts.num_rows * len(fields) * _FLOAT_BYTES, limits)
        sizes = [facts.row_group(n).total_byte_size for n in range(facts.num_row_groups)]
        check_size(sum(sizes), limits)

    def batches(names: list[str]) -> Iterator[Any]:
        # A repeated text stays in its dictionary until its size is known.
        kinds = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
        texts = [field.name for field in fields if field.type in kinds]
        opened = pyarrow.parquet.ParquetFile(
            Cursor(file), pre_buffer=False, metadata=facts, read_dictionary=texts
        )
        rows = min(CELLS_A_BLOCK // max(1, len(names)) + 1, 4096)
        found = opened.iter_batches(rows, columns=names, use_threads=False)
        yield from _small_batches(found, limits)

    with damage_reported("Parquet"):
        reasons = {field.name: _why_unreadable(field, batches([field.name])) for field in fields}
    unreadable = {name: reason for name, reason in reasons.items() if reason}

    def blocks() -> Iterator[bytes]:
        with damage_reported("Parquet"):
            yield as_csv([fields.names])
            total = 0
            for batch in batches([name for name in fields.names if name not in unreadable]):
                text = _written(batch, fields.names)
                check_size(total := total + len(text), limits)
                yield text

    return Source("parquet", blocks, unreadable=unreadable)


def _why_unreadable(field: Any, batches: Iterator[Any]) -> str | None:
    """Older writers store text as bytes, so bytes are read for as long as they are UTF-8."""
    if pa.types.is_nested(getattr(field.type, "storage_type", field.type)):
        return NESTED
    holds_bytes = any(is_kind(field.type) for is_kind in _BYTES)
    for column in (batch[0] for batch in batches) if holds_bytes else [pa.nulls(0, field.type)]:
        try:
            _writable(column)
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            return "holds bytes that are not text" if holds_bytes else f"holds {field.type} values"
    return None


def _small_batches(batches: Iterable[Any], limits: Limits) -> Iterator[Any]:
    """Slice batches whose dictionaries of text would expand to more than a few blocks."""
    total = 0
    for batch in batches:
        check_size(total := total + (size := _text_size(batch)), limits)
        if size <= 4 * BLOCK or len(batch) == 1:
            yield batch
        else:
            yield from _small_batches((batch[: len(batch) // 2], batch[len(batch) // 2 :]), limits)


def _text_size(batch: Any) -> int:
    texts = (column for column in batch.columns if pa.types.is_dictionary(column.type))
    lengths = (pc.binary_length(column.dictionary).take(column.indices) for column in texts)
    return sum(pc.sum(own).as_py() or 0 for own in lengths)


def _written(batch: Any, names: list[str]) -> bytes:
    read = dict(zip(batch.schema.names, map(_writable, batch.columns), strict=True))
    columns = [read.get(name, pa.nulls(len(batch), pa.string())) for name in names]
    sink, plain = pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, names), sink, plain)
    text: bytes = sink.getvalue().to_pybytes()
    # With one column, a null would make a blank line, and blank lines are no rows.
    return text.replace(b"\n", b",\n") if len(names) == 1 else text


def _writable(column: Any) -> Any:
    """Return the column as text that takes one line a row."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if any(is_kind(column.type) for is_kind in _NUMBERS):
        return column
    if isinstance(column.type, pa.UuidType):
        return pa.array(map(spell, column.to_pylist()), pa.string())
    return pc.replace_substring_regex(column.cast(pa.string()), "[\r\n]+", " ")
