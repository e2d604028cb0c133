"""Turning what is typed into a form into options, and back."""

from decimal import Decimal
from typing import Annotated, Any, get_args

from fastapi import Depends, Request
from starlette.datastructures import FormData

from rarecast.infra.errors import ServiceError
from rarecast_models.cells.numbers import read_numeral
from rarecast_models.cells.text import shown
from rarecast_models.evaluation.goals import NamedGoal

# The goals whose number is a share, and so is typed as a percentage.
SHARES = ("min_recall", "min_precision", "alert_rate", "threshold")
NAMED_GOALS = get_args(NamedGoal)


async def _submitted(request: Request) -> FormData:
    return await request.form()


# For a form whose fields depend on the table, and so cannot be declared.
Submitted = Annotated[FormData, Depends(_submitted)]


def texts(form: FormData, name: str) -> list[str]:
    return [value for value in form.getlist(name) if isinstance(value, str)]


def text(form: FormData, name: str) -> str:
    return next(iter(texts(form, name)), "")


def refusal(field: str, detail: str, **place: Any) -> ServiceError:
    return ServiceError(422, "invalid_request", detail, field=field, **place)


def number(typed: str, field: str, **place: Any) -> float:
    numeral = read_numeral(typed.strip().removesuffix("%"))
    if numeral is None or numeral.unit or numeral.limit or numeral.unsure == ",":
        problem = f"{shown(typed)} is not a plain number." if typed.strip() else "Give a number."
        raise refusal(field, problem, **place)
    return numeral.value


def share(typed: str, field: str, from_zero: bool = False) -> float:
    value = number(typed, field)
    if not 0 <= value <= 100 or (value == 0 and not from_zero):
        raise refusal(field, f"Give a percentage {'from' if from_zero else 'above'} 0, up to 100.")
    return float(Decimal(repr(value)).scaleb(-2))


def as_percent(value: float) -> str:
    return f"{Decimal(repr(value)).scaleb(2).normalize():f}"


def goal_number(kind: str, typed: str, field: str) -> float:
    if kind in SHARES:
        return share(typed, field, from_zero=kind == "threshold")
    if (cost := number(typed, field)) < 0:
        raise refusal(field, "A cost cannot be negative.")
    return cost


def prevalence(typed: str) -> float | None:
    if not typed.strip():
        return None
    if (found := share(typed, "prevalence")) == 1:
        raise refusal("prevalence", "Give a percentage below 100.")
    return found
