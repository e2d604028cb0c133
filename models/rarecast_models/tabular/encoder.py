"""What a model keeps of its training table, in order to read records and files the same way."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, BinaryIO

from rarecast_models.errors import Notice
from rarecast_models.tabular.batches import Reader
from rarecast_models.tabular.encoded import Encoded, MatrixPlan, unknown_fields
from rarecast_models.tabular.files import FileEncoder
from rarecast_models.tabular.numerals import missing_numbers
from rarecast_models.tabular.options import Limits, TableOptions
from rarecast_models.tabular.plain_json import PlainRecords
from rarecast_models.tabular.records import RecordEncoder
from rarecast_models.tabular.rules import CategoryRule, DateRule, FeatureType, NumberRule, Rule
from rarecast_models.tabular.text import fold, match_names

_RULES: dict[str, type[Rule]] = {
    "number": NumberRule,
    "category": CategoryRule,
    "datetime": DateRule,
}


@dataclass(frozen=True)
class Feature:
    """A column that every record must carry."""

    name: str
    type: FeatureType
    description: str


class Encoder:
    """Turns rows into the matrix that a model scores.

    `features` are in the training file's order. `column_names`, `category_names` and
    `source_feature` (a position in `features`) have an entry for each column of the matrix.
    `others` are the training file's remaining columns, and `missing` its extra missing words.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        target: str,
        others: Sequence[str] = (),
        missing: Sequence[str] = (),
        id_column: str | None = None,
        subgroup_column: str | None = None,
        amount: NumberRule | None = None,
    ) -> None:
        self.rules, self.others, self.missing = tuple(rules), tuple(others), tuple(missing)
        self.target, self.id_column, self.subgroup_column = target, id_column, subgroup_column
        self.amount, self.amount_column = amount, amount.name if amount else None
        self.features = [Feature(rule.name, rule.type, rule.describe()) for rule in rules]
        self.plan = plan = MatrixPlan(rules)
        self.column_names = (
            *(rule.name for rule in plan.rules if not isinstance(rule, DateRule)),
            *(name for rule in plan.dates for name in rule.part_names),
        )
        self.category_names = tuple(
            rule.code_names if isinstance(rule, CategoryRule) else () for rule in plan.column_rules
        )
        positions = {rule.name: position for position, rule in enumerate(rules)}
        self.source_feature = tuple(positions[rule.name] for rule in plan.column_rules)
        self._names = list(positions)
        self._other_keys = frozenset(map(fold, others))
        self._records = RecordEncoder(plan, id_column, others, missing, TableOptions())
        only_numbers = len(plan.numbers) == len(rules) and id_column is None
        fits = only_numbers and PlainRecords.takes(self.column_names)
        self._plain = PlainRecords(self.column_names) if fits else None
        self._missing_numbers = missing_numbers(missing)

    def to_data(self) -> dict[str, Any]:
        return {
            "rules": [(rule.type, asdict(rule)) for rule in self.rules],
            "amount": asdict(self.amount) if self.amount else None,
            "target": self.target,
            "others": self.others,
            "missing": self.missing,
            "id_column": self.id_column,
            "subgroup_column": self.subgroup_column,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Encoder":
        rules = [_RULES[kind](**fields) for kind, fields in data["rules"]]
        amount = NumberRule(**data["amount"]) if data["amount"] else None
        arguments: dict[str, Any] = data | {"rules": rules, "amount": amount}
        return cls(**arguments)

    def example(self) -> dict[str, Any]:
        """Return a record of medians and commonest values."""
        return {rule.name: rule.example() for rule in self.rules}

    def encode_records(
        self,
        records: list[Any],
        first: int = 0,
        lenient: bool = False,
        options: TableOptions | None = None,
    ) -> Encoded:
        """`first` is how many records came before these, for messages.

        With `lenient`, a bad record is noted in `Encoded.errors` instead of being raised.
        """
        encoder = self._records
        if options is not None:
            encoder = RecordEncoder(self.plan, self.id_column, self.others, self.missing, options)
        return encoder.encode(records, first, lenient)

    def encode_plain_json(self, body: bytes) -> Encoded | None:
        """Return what `encode_records` would for this JSON, or None if it is not plain."""
        matrix = self._plain.matrix(body) if self._plain else None
        if matrix is None:
            return None
        encoded = Encoded(matrix)
        self.plan.check_numbers(encoded, self._missing_numbers)
        return encoded

    def encode_file(
        self, source: BinaryIO, options: TableOptions, limits: Limits, lenient: bool = False
    ) -> Iterator[Encoded]:
        """Yield the rows in batches. Only the first batch carries `warnings`.

        `options` describe this file, which need not be written as the training file was.
        """
        reader = Reader(source, self._names, options, limits)
        encoder = FileEncoder(self.plan, reader, self.missing, options, lenient)
        ids = match_names([self.id_column], reader.names) if self.id_column else {}
        for number, (batch, encoded) in enumerate(encoder.batches(keep_empty_rows=True)):
            if self.id_column in ids:
                encoded.ids = [text or None for text in batch.texts([ids[self.id_column]])]
            elif self.id_column is not None:
                encoded.ids = [None] * len(batch)
            if number == 0:
                encoded.warnings = self.file_warnings(reader, set(encoder.positions.values()))
            yield encoded

    def file_warnings(self, reader: Reader, used: set[int]) -> list[Notice]:
        known = used | reader.layout.unnamed
        spare = (name for position, name in enumerate(reader.names) if position not in known)
        return reader.warnings + unknown_fields(
            [n for n in spare if fold(n) not in self._other_keys]
        )
