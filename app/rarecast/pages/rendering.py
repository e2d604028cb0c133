"""Filling templates. Everything is escaped unless it is `Markup`."""

import base64
import hashlib
import json
import math
import shlex
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rarecast.pages import charts, wording
from rarecast.pages.table_rows import table_rows
from rarecast_models.cells.text import spell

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


def _figure(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e6 or abs(value) > 1e15 else f"{value:,.0f}"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_short(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_short, value))
    return "–" if value is None else str(value)


def _brief(value: float | str) -> str:
    """A summary needs no time of day beside a date, and few digits."""
    return value.partition("T")[0] if isinstance(value, str) else _short(float(f"{value:.4g}"))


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
        "percent": wording.percent,
        "short": _short,
        "brief": _brief,
        "table_rows": table_rows,
        "goal": wording.goal_in_words,
        "in_form_words": wording.in_form_words,
        "cell": lambda value: "missing" if value is None else spell(value),
        "count": lambda number: f"{number:,}",
        "when": lambda time: f"{time.day}\xa0{time:%b}\xa0{time.year} {time:%H:%M}\xa0UTC",
        "shell": lambda text: shlex.quote(str(text)),
        "paired": lambda first, second: (first, second),
        "twice": lambda value: (value, value),
        "prefixed": lambda text, prefix: prefix + text,
        "pretty": lambda value: json.dumps(value, ensure_ascii=False, indent=1),
        "json": lambda value: json.dumps(value, ensure_ascii=False),
    }
    environment.globals |= {
        "style": Markup(STYLE),
        "draw": charts.draw,
        "over_time": charts.over_time,
        "words": wording,
        "log": math.log,
    }
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)
