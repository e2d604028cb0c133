"""A JSON body as `Rows`, and predictions as JSON."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from rarecast.infra.errors import ServiceError
from rarecast.infra.settings import MIB
from rarecast.serving.model_cache import LoadedModel
from rarecast_models.encoding.records import RecordReader
from rarecast_models.encoding.rows import Rows
from rarecast_models.errors import Notice
from rarecast_models.model import Answer, Model
from rarecast_models.reading.json_parts import parts_of_array
from rarecast_models.reading.options import TableOptions

# A larger body is decoded a part at a time, to bound memory and how long the GIL is held.
WHOLE_BYTES = MIB

_encode = msgspec.json.Encoder().encode


def json_rows(
    model: Model, body: bytes, options: TableOptions | None, lenient: bool
) -> Iterator[Rows]:
    reader = RecordReader(model.schema, options) if options else model.records
    try:
        text = body.decode(options.encoding).encode() if options else body
        text = text.removeprefix(BOM_UTF8)
        for first, part in parts_of_array(text) if len(text) > WHOLE_BYTES else [(0, text)]:
            rows = reader.from_json(part, first, lenient)
            if rows is None:
                decoded = msgspec.json.decode(part)
                records = decoded if type(decoded) is list else [decoded]
                rows = reader.from_records(records, first, lenient)
            if options:
                rows.warnings += options.unused_warnings("json")
            yield rows
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        detail = (
            f"The body cannot be read as JSON: {error}. Send an object or an array of objects in "
            "UTF-8, with null for a missing value; or send CSV with Content-Type: text/csv, "
            "or JSON Lines with application/jsonl."
        )
        raise ServiceError(400, "invalid_json", detail) from None


def as_json(loaded: LoadedModel, answers: list[Answer], warnings: list[Notice]) -> bytes:
    name, number = loaded.name, loaded.version
    return _encode({"model": name, "version": number, "predictions": answers, "warnings": warnings})


class JsonAnswers:
    """Writes what `as_json` gives, a batch at a time."""

    def __init__(self, loaded: LoadedModel, out: BinaryIO) -> None:
        self._out, self._separator = out, b""
        out.write(as_json(loaded, [], []).removesuffix(b'],"warnings":[]}'))

    def write(self, answers: list[Answer]) -> None:
        if answers:
            self._out.write(self._separator + _encode(answers)[1:-1])
            self._separator = b","

    def finish(self, warnings: list[Notice]) -> None:
        self._out.write(b'],"warnings":%b}' % _encode(warnings))
