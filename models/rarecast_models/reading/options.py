"""What a user can say about a table, and how large a table may be."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator

from rarecast_models.cells.text import DateOrder, DecimalMark
from rarecast_models.cells.zones import find_zone
from rarecast_models.errors import Notice

FileFormat = Literal["csv", "parquet", "xlsx", "xls", "json", "arff"]
MOST_ENTITY_COLUMNS, MOST_SUBGROUP_COLUMNS = 8, 10

# The options that describe one file, and for each format those of them that it has no use for.
READING_OPTIONS = (
    "encoding",
    "delimiter",
    "header",
    "header_line",
    "sheet",
    "decimal",
    "date_order",
    "time_zone",
    "missing",
)
_NOT_FOR = {
    "csv": ("sheet",),
    "xlsx": ("encoding", "delimiter"),
    "xls": ("encoding", "delimiter"),
    "arff": ("delimiter", "header", "header_line", "sheet"),
    "parquet": ("encoding", "delimiter", "header", "header_line", "sheet"),
    "json": ("delimiter", "header", "header_line", "sheet"),
}


class TableOptions(BaseModel):
    """Each option overrides what the reader would otherwise work out from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: str = Field(
        default="utf-8",
        description="Text encoding, such as cp1252 or gb18030. A byte order mark overrides it.",
    )
    delimiter: str | None = Field(
        default=None,
        description="The character between fields. A space stands for any run of spaces or tabs.",
    )
    header: bool | None = Field(
        default=None,
        description="false: the file has no header, and its columns are named column_1, "
        "column_2 and so on. true: it has one, even if the names look like data.",
    )
    header_line: int | None = Field(
        default=None,
        ge=1,
        description="The line on which the table starts, counted from 1. Lines above are skipped.",
    )
    sheet: str | None = Field(default=None, description="The worksheet to read from a workbook.")
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark. The other mark then groups thousands."
    )
    date_order: DateOrder | None = Field(
        default=None, description="The order of day, month and year in dates such as 01/02/03."
    )
    time_zone: str | None = Field(
        default=None,
        description="The zone of times that have no offset, such as America/Chicago, UTC or "
        "+01:00. The model remembers it.",
    )
    missing: tuple[str, ...] = Field(
        default=(), description="More words or numbers that mean a missing value, in any column."
    )
    ignore: tuple[str, ...] = Field(default=(), description="Columns that are not features.")
    categorical: tuple[str, ...] = Field(
        default=(), description="Columns to use as categories, whatever they look like."
    )
    numeric: tuple[str, ...] = Field(
        default=(), description="Columns to use as numbers, whatever they look like."
    )
    keep: tuple[str, ...] = Field(
        default=(),
        description="Columns to use as they are, even if they look like ids, "
        "the event time or leaks.",
    )
    required: tuple[str, ...] = Field(
        default=(), description="Features that a scored record may not leave empty."
    )
    id_column: str | None = Field(
        default=None, description="A column returned with each prediction. Never a feature."
    )
    group_column: str | None = Field(
        default=None,
        description="Rows that share this value (a patient, a card) stay on one side of every "
        "split. Never a feature.",
    )
    entity_columns: tuple[str, ...] = Field(
        default=(),
        max_length=MOST_ENTITY_COLUMNS,
        description="Columns such as a card or a patient, whose earlier rows give history "
        "features. Needs time_column. Never features themselves.",
    )
    time_column: str | None = Field(
        default=None, description="A number or datetime column that puts the rows in time order."
    )
    amount_column: str | None = Field(
        default=None, description="A number column that holds the money at stake in each row."
    )
    subgroup_column: str | None = Field(
        default=None, description="A column for whose values the metrics are given separately."
    )
    subgroup_columns: tuple[str, ...] = Field(
        default=(),
        max_length=MOST_SUBGROUP_COLUMNS,
        description="More such columns. One of over ten numbers is cut at its quartiles.",
    )
    bands: dict[str, Annotated[list[FiniteFloat], Field(min_length=1, max_length=20)]] = Field(
        default={},
        max_length=MOST_SUBGROUP_COLUMNS,
        description="Number columns to give the metrics by, with the values where bands start.",
        examples=[{"age": [40, 65]}],
    )

    @property
    def subgroup_names(self) -> tuple[str, ...]:
        return (*filter(None, [self.subgroup_column]), *self.subgroup_columns, *self.bands)

    @property
    def counts_in_days(self) -> bool:
        """Whether another option takes a date that is written as a number for a number."""
        return False

    def unused_warnings(self, kind: str) -> list[Notice]:
        """Name the options that were given, but mean nothing in this kind of input."""
        defaults = TableOptions.model_fields
        names = [name for name in _NOT_FOR[kind] if getattr(self, name) != defaults[name].default]
        message = f"The input is {kind}, which has no use for the option {' or '.join(names)}."
        return [Notice("unused_options", message)] if names else []

    @field_validator("encoding")
    @classmethod
    def _is_text_encoding(cls, name: str) -> str:
        try:
            "a".encode(name).decode(name)
        except LookupError, ValueError:
            raise ValueError(
                f"{name!r} is not a known text encoding; try utf-8, cp1252, gb18030 or shift_jis"
            ) from None
        return name

    @field_validator("time_zone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        if name is not None and find_zone(name) is None:
            raise ValueError(f"{name!r} is not a time zone; try Europe/London, UTC or -05:00")
        return name

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, mark: str | None) -> str | None:
        if mark is None:
            return None
        mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(mark, mark)
        if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"+-.\r\n\0':
            raise ValueError("the delimiter must be one character such as , ; | a tab or a space")
        return mark


class ReadSettings(BaseModel):
    """The settings that were used, whether given as options or worked out from the file."""

    format: FileFormat
    compression: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = Field(default=None, description="null if there is no header line.")
    sheet: str | None = None


@dataclass(frozen=True)
class Limits:
    """`max_bytes` counts bytes after decompression."""

    max_bytes: int = 2 * 2**30
    max_columns: int = 2000
    max_classes: int = 100
