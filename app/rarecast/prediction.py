"""Turning a request's body into the body of its answer."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import msgspec

from rarecast.csv_answers import CsvAnswers
from rarecast.errors import ServiceError
from rarecast.model_cache import Served
from rarecast.monitoring import Monitor, Tally
from rarecast_models.errors import Notice
from rarecast_models.tabular.encoded import Encoded
from rarecast_models.tabular.options import TableOptions

RECORDS_AT_ONCE = 2000

_encode = msgspec.json.Encoder().encode
_ANY = msgspec.json.Decoder()
# Splits an array without building its items, so a large one is decoded a part at a time.
_PARTS = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, Any])


@dataclass(frozen=True, slots=True)
class Asked:
    """`reasons` is how many to give for each prediction; 0 for no explanation."""

    reference: str
    reasons: int = 0
    report_errors: bool = False
    options: TableOptions | None = None

    @property
    def is_plain(self) -> bool:
        return not (self.reasons or self.report_errors or self.options)


def decode_json(body: bytes, decoder: msgspec.json.Decoder[Any] = _ANY) -> Any:
    try:
        return decoder.decode(body.decode(json.detect_encoding(body)))
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        detail = (
            f"The body cannot be read as JSON in UTF-8: {error}. Send an object or an array of "
            "objects, with null for a missing value; or send CSV with Content-Type: text/csv."
        )
        raise ServiceError(400, "invalid_json", detail) from None


def encode_json(served: Served, body: bytes, asked: Asked) -> Encoded:
    encoder = served.model.encoder
    if asked.is_plain and (encoded := encoder.encode_plain_json(body)):
        return encoded
    decoded = decode_json(body)
    records = decoded if type(decoded) is list else [decoded]
    return encoder.encode_records(records, 0, asked.report_errors, asked.options)


def answer_at_once(served: Served, monitor: Monitor, encoded: Encoded, asked: Asked) -> bytes:
    decided, probabilities = served.model.score(encoded.matrix)
    monitor.observe(served, encoded, decided, probabilities)
    answers = served.model.answers(encoded, decided, probabilities, asked.reasons)
    return as_json(served, encoded, answers)


def as_json(served: Served, encoded: Encoded, answers: list[dict[str, Any]]) -> bytes:
    return _encode(
        {
            "model": served.name,
            "version": served.version,
            "predictions": answers,
            "warnings": encoded.warnings,
        }
    )


def json_batches(served: Served, body: bytes, asked: Asked) -> Iterator[Encoded]:
    encoder, parts = served.model.encoder, decode_json(body, _PARTS)
    if isinstance(parts, dict):
        parts = [msgspec.Raw(_encode(parts))]
    for first in range(0, len(parts), RECORDS_AT_ONCE):
        records = decode_json(b"[%b]" % b",".join(parts[first : first + RECORDS_AT_ONCE]))
        yield encoder.encode_records(records, first, asked.report_errors, asked.options)


def write_answers(
    served: Served,
    monitor: Monitor,
    batches: Iterable[Encoded],
    asked: Asked,
    as_csv: bool,
    out: BinaryIO,
) -> list[Notice]:
    """Score a batch at a time. Nothing is counted, or sent, unless the whole body is good."""
    model, tally = served.model, Tally(served)
    writer = (
        CsvAnswers(model, asked.reasons > 0, asked.report_errors, out)
        if as_csv
        else _JsonAnswers(served, out)
    )
    warnings: dict[str, Notice] = {}
    for encoded in batches:
        decided, probabilities = model.score(encoded.matrix)
        writer.write(model.answers(encoded, decided, probabilities, asked.reasons))
        tally.add(encoded, decided, probabilities)
        warnings = {notice.code: notice for notice in encoded.warnings} | warnings
    writer.finish(list(warnings.values()))
    monitor.take(tally)
    return list(warnings.values())


class _JsonAnswers:
    def __init__(self, served: Served, out: BinaryIO) -> None:
        self._out, self._separator = out, b""
        out.write(_encode({"model": served.name, "version": served.version})[:-1])
        out.write(b',"predictions":[')

    def write(self, answers: list[dict[str, Any]]) -> None:
        if answers:
            self._out.write(self._separator + _encode(answers)[1:-1])
            self._separator = b","

    def finish(self, warnings: list[Notice]) -> None:
        self._out.write(b'],"warnings":%b}' % _encode(warnings))
