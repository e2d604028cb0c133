"""How a table was read, in the form that is shown to the user and stored."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from rarecast_models.cells.text import DateOrder, DecimalMark
from rarecast_models.errors import Notice
from rarecast_models.reading.options import ReadSettings

ColumnType = Literal["number", "category", "text", "datetime", "unused"]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class ValueCount(_Part):
    value: str
    count: int


class ColumnProfile(_Part):
    name: str = Field(description="The name as written in the file.")
    type: ColumnType
    missing: int = Field(description="How many cells have no value.")
    reason: str | None = Field(default=None, description="Why the column is unused.")
    minimum: float | str | None = Field(default=None, description="A number or an ISO 8601 time.")
    median: float | str | None = Field(
        default=None, description="In a long table, the median of evenly spaced rows."
    )
    maximum: float | str | None = None
    distinct: int | None = Field(default=None, description="How many categories there are.")
    top: list[ValueCount] | None = Field(default=None, description="The commonest categories.")
    decimal: DecimalMark | None = Field(default=None, description="The decimal mark that was used.")
    date_order: DateOrder | None = Field(default=None, description="The date order that was used.")


class Profile(_Part):
    rows: int = Field(description="Data rows in the file, with or without a label.")
    columns: list[ColumnProfile]
    warnings: list[Notice]
    settings: ReadSettings
    target: str | None = Field(default=None, description="The label column, as spelt in the file.")
    classes: dict[str, int] | None = Field(default=None, description="Rows of each class.")
    unlabelled: int = Field(default=0, description="Rows left out because they have no label.")
    duplicates: int = Field(default=0, description="Rows whose features repeat an earlier row's.")
    suspected_leaks: list[str] = Field(
        default_factory=list, description="Columns that give the label away, left out or not."
    )
    entities: list[str] = Field(
        default_factory=list, description="Columns that name a card, patient or the like."
    )
    event_time: str | None = Field(default=None, description="The column of when a row happened.")
    history_options: dict[str, Any] | None = Field(
        default=None, description="The options that would turn history on, while it is off."
    )
