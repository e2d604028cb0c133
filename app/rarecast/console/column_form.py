"""The column table as a form: what each column is used for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from starlette.datastructures import FormData

from rarecast.console import fields
from rarecast.console.fields import texts
from rarecast.infra.tables import Json
from rarecast.pages.wording import CHOICES
from rarecast_models.cells.text import match_names, shown, spell

# A column has one choice from each of these lists at most.
MENUS = {
    "use": ("keep", "ignore"),
    "kind": ("numeric", "categorical"),
    "role": ("id_column", "group_column", "entity_columns", "time_column", "amount_column"),
}
_TICKS = ("required", "subgroup_columns")


@dataclass
class ColumnChoice:
    """`options` name the column."""

    options: set[str] = field(default_factory=set)
    cuts: str = ""


def column_options(form: FormData) -> Json:
    names, options = texts(form, "column"), Json()
    for menu, allowed in MENUS.items():
        for name, option in zip(names, texts(form, menu), strict=False):
            if option in allowed and not option.endswith("_column"):
                options.setdefault(option, []).append(name)
            elif option in allowed and options.setdefault(option, name) != name:
                detail = f"{shown(options[option])} is “{CHOICES[option]}” already. Choose one."
                raise fields.refusal("", detail, column=name)
    for name, typed in zip(names, texts(form, "cuts"), strict=False):
        if cuts := typed.replace(",", " ").split():
            found = [fields.number(cut, "", column=name) for cut in cuts]
            options.setdefault("bands", {})[name] = found
    return options | {tick: texts(form, tick) for tick in _TICKS if tick in form}


def take_column_choices(options: Json, names: Sequence[str]) -> dict[str, ColumnChoice]:
    """Remove from `options` all that the table can show."""
    choices = {name: ColumnChoice() for name in names}

    def find(wanted: str) -> ColumnChoice:
        found = match_names([wanted], names)
        return choices[names[found[wanted]]] if found else ColumnChoice()

    if single := options.pop("subgroup_column", None):
        find(single).options.add("subgroup_columns")
    for name, cuts in options.pop("bands", {}).items():
        find(name).cuts = ", ".join(map(spell, cuts))
        find(name).options.add("subgroup_columns")
    for menu in (*MENUS.values(), *([tick] for tick in _TICKS)):
        for option in menu:
            given = options.get(option) or []
            named = [find(name) for name in ([given] if isinstance(given, str) else given)]
            if all(choice.options.isdisjoint({*menu} - {option}) for choice in named):
                options.pop(option, None)
                for choice in named:
                    choice.options.add(option)
    return choices
