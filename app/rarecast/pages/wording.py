"""The words that pages use for goals and options, in place of the API's names."""

import re

from rarecast_models.evaluation.goals import PER_CLASS, Goal, goal_name

GOALS = {
    "f1": "Best F1",
    "native": "The method's own rule",
    "balanced_accuracy": "Best balanced accuracy",
    "min_recall": "Recall of at least",
    "min_precision": "Precision of at least",
    "alert_rate": "Alert rate of",
    "threshold": "Fixed threshold of",
    "review_cost": "Lowest cost, when a review costs",
    "costs": "Lowest cost",
}
# What a column can be chosen to be, in the column table.
CHOICES = {
    "keep": "Always use",
    "ignore": "Leave out",
    "numeric": "Number",
    "categorical": "Category",
    "id_column": "Row id",
    "group_column": "Group",
    "entity_columns": "Entity with history",
    "time_column": "Time",
    "amount_column": "Amount",
    "subgroup_column": "Subgroups",
    "required": "Required",
}
FIELDS = {
    "encoding": "Encoding",
    "delimiter": "Separator",
    "header": "Header",
    "header_line": "First line",
    "sheet": "Sheet",
    "decimal": "Decimal mark",
    "date_order": "Date order",
    "time_zone": "Time zone",
    "missing": "Words for missing",
    "validation": "Validation",
    "folds": "Folds",
    "seed": "Seed",
    "positive_class": "Class to alert on",
    "intended_use": "Intended use",
    "prevalence": "Prevalence where it is used",
    "time_gap": "Label delay",
    "bands": "Bands start at",
}
_LABELS = CHOICES | FIELDS
_ANY = "|".join(sorted(_LABELS, key=len, reverse=True))
_JOINED = "|".join(name for name in _LABELS if "_" in name)
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# The user's own text comes first, so that it is passed over whatever it holds.
_MENTION = re.compile(
    rf"{_QUOTED}"
    r"|(?P<verb>[Ll]ist) (?:it|one|this one|the column) in (?:the option )?(?P<choice>\w+)"
    r"|(?P<being>is) (?:one of )?the (?P<role>\w+_columns?)\b"
    rf"|(?:(?:[Tt]he )?option |options\.|(?<=listed in )|(?<=, or )(?=header )|(?<= or )(?=ignore))"
    rf"(?P<named>{_ANY})\b|\b(?P<joined>{_JOINED})\b"
)
_VERBS = {"List": "Choose ", "list": "choose ", "is": "has the role "}
_API_ADVICE = re.compile(r" GET /[^.]*\.$")


def _option(match: re.Match[str]) -> str | None:
    name = match["choice"] or match["role"] or match["named"] or match["joined"]
    return name if name in _LABELS else None


def options_in(message: str) -> list[str]:
    return list(filter(None, map(_option, _MENTION.finditer(message))))


def in_form_words(message: str) -> str:
    def reworded(match: re.Match[str]) -> str:
        if (name := _option(match)) is None:
            return match[0]
        verb = _VERBS.get(match["verb"] or match["being"], "")
        return f"{verb}“{_LABELS[name]}”"

    return _MENTION.sub(reworded, _API_ADVICE.sub("", message))


def percent(value: float | None) -> str:
    if value is None:
        return "–"
    # 99.96% must not read as all.
    return f"{100 * value:.{3 if value < 0.9995 else 6}g}%" if value > 1e-6 else f"{value:.0%}"


def goal_in_words(goal: Goal) -> str:
    title = GOALS[goal_name(goal) or ""]
    value = next(iter(dict(goal).values())) if not isinstance(goal, str) else None
    if not isinstance(goal, PER_CLASS):
        return f"{title} {value:,.6g}" if isinstance(value, float) else title
    if isinstance(value, dict):
        return f"{title} {', '.join(f'{percent(own)} for {name}' for name, own in value.items())}"
    return f"{title} {percent(value)}"
