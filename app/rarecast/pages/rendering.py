"""Filling templates. Everything is escaped unless it is `Markup`."""

import base64
import hashlib
import json
import shlex
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rarecast.pages import charts
from rarecast_models.cells.text import spell
from rarecast_models.evaluation.goals import PER_CLASS, Goal, goal_name

STYLE = files(__package__).joinpath("style.css").read_text()
_STYLE_HASH = base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()

# The one style sheet is inline, so that a saved report needs no other file.
SECURITY_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; "
    "script-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_GOALS = {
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


def _goal(goal: Goal) -> str:
    value = next(iter(dict(goal).values())) if not isinstance(goal, str) else None
    title = _GOALS[goal_name(goal) or ""]
    if isinstance(goal, PER_CLASS) and isinstance(value, dict):
        return f"{title} {', '.join(f'{share:.4g} for {name}' for name, share in value.items())}"
    return f"{title} {value:.4g}" if isinstance(value, float) else title


def _figure(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{100 * value:.3g}%"


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_short(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_short, value))
    return "–" if value is None else str(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": _figure,
        "percent": _percent,
        "short": _short,
        "goal": _goal,
        "cell": lambda value: "missing" if value is None else spell(value),
        "count": lambda number: f"{number:,}",
        "when": lambda time: f"{time:%Y-%m-%d %H:%M} UTC",
        "shell": lambda text: shlex.quote(str(text)),
        "prefixed": lambda text, prefix: prefix + text,
        "pretty": lambda value: json.dumps(value, ensure_ascii=False, indent=1),
        "json": lambda value: json.dumps(value, ensure_ascii=False),
    }
    environment.globals |= {
        "style": Markup(STYLE),
        "draw": charts.draw,
        "over_time": charts.over_time,
        "goal_titles": _GOALS,
    }
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)
