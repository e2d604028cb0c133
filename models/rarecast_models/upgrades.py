"""Bringing the contents of older model files up to the current format."""

from typing import Any

from rarecast_models.encoding.columns import CategoryColumn, NumberColumn
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.schema import Schema
from rarecast_models.features.features import Features, make_features

_COLUMNS: dict[str, Any] = {
    "number": NumberColumn,
    "category": CategoryColumn,
    "datetime": DateColumn,
}


def features_of_format_1(encoder: dict[str, Any]) -> Features:
    """Format 1 kept the schema and the parts of each date together, as an encoder."""
    rules, amount = encoder.pop("rules"), encoder.pop("amount")
    parts = {fields["name"]: fields.pop("parts") for _, fields in rules if "parts" in fields}
    times = [fields["name"] for _, fields in rules if fields.pop("is_time", False)]
    columns = tuple(_COLUMNS[kind](**fields) for kind, fields in rules)
    if amount:
        del amount["is_time"]
        encoder["amount_column"] = amount["name"]
        if amount["name"] in encoder["others"]:
            encoder["optional"] = (NumberColumn(**amount),)
    return make_features(Schema(columns, time_column=next(iter(times), None), **encoder), parts)
