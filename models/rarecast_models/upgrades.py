"""Bringing the contents of older model files up to the current format."""

from typing import Any

from rarecast_models.encoding.columns import CategoryColumn, NumberColumn
from rarecast_models.encoding.date_column import DateColumn
from rarecast_models.encoding.schema import Schema, Subgroup
from rarecast_models.features.features import Features, make_features
from rarecast_models.profiling.subgroups import Grouping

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
    if subgroup := encoder.pop("subgroup_column", None):
        encoder["subgroups"] = (Subgroup(subgroup),)
    return make_features(Schema(columns, time_column=next(iter(times), None), **encoder), parts)


def groupings_of_format_1(subgroups: Any) -> tuple[Grouping, ...]:
    """Format 1 had one column at most, and kept its name with the model alone."""
    return (Grouping("subgroup", *subgroups),) if subgroups else ()
