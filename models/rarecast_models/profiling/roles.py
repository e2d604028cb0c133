"""Matching the column names in the options to the file's header."""

from collections.abc import Sequence
from dataclasses import dataclass

from rarecast_models.cells.text import match_names, shown, suggestion
from rarecast_models.errors import InputError
from rarecast_models.reading.options import TableOptions

_SINGLE = ("id_column", "group_column", "time_column", "amount_column")
_LISTS = ("ignore", "categorical", "numeric", "keep", "required", "entity_columns")
_CONFLICTS = {
    "target": ("ignore", "required", "numeric", "subgroup_column", *_SINGLE),
    "categorical": ("numeric", "time_column", "amount_column"),
    "id_column": ("keep", "required", "numeric", "time_column", "amount_column", "subgroup_column"),
    "group_column": ("keep", "required", "numeric", "time_column", "amount_column"),
    "entity_columns": ("target", "keep", "required", "numeric", "time_column", "amount_column"),
    "ignore": ("keep", "required"),
}


@dataclass(frozen=True)
class Roles:
    """The columns, as the file spells them, that the target and each option name."""

    by_option: dict[str, frozenset[str]]

    def one(self, option: str) -> str | None:
        return next(iter(self.by_option[option]), None)

    def has(self, name: str, *options: str) -> bool:
        return any(name in self.by_option[option] for option in options)


def named_columns(target: str | None, options: TableOptions) -> dict[str, tuple[str, ...]]:
    single = {"target": target} | {option: getattr(options, option) for option in _SINGLE}
    named = {option: () if name is None else (name,) for option, name in single.items()}
    lists = {option: getattr(options, option) for option in _LISTS}
    return named | lists | {"subgroup_column": options.subgroup_names}


def find_roles(names: Sequence[str], target: str | None, options: TableOptions) -> Roles:
    found = {
        option: frozenset(names[find_column(name, names, option)] for name in wanted)
        for option, wanted in named_columns(target, options).items()
    }
    for option, others in _CONFLICTS.items():
        for other in others:
            if both := found[option] & found[other]:
                raise InputError(
                    "conflicting_options",
                    f"Column {shown(min(both))} is named by both {option} and {other}, and cannot "
                    "be both. Remove it from one of them.",
                )
    if found["entity_columns"] and not found["time_column"]:
        message = "entity_columns needs time_column, to tell which of an entity's rows came first."
        raise InputError("invalid_option", message)
    return Roles(found)


def find_column(wanted: str, names: Sequence[str], option: str) -> int:
    found = match_names([wanted], names)
    if found:
        return found[wanted]
    if option == "target":
        message = f"The file has no column {shown(wanted)} to use as the target."
        raise InputError("target_not_found", f"{message} {suggestion(wanted, names)}")
    message = f"The option {option} names {shown(wanted)}, but the file has no such column."
    raise InputError("column_not_found", f"{message} {suggestion(wanted, names)}")
