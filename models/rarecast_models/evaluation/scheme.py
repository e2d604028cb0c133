"""Choosing how to validate, from the table's structure and the options."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from rarecast_models.cells.text import listed, shown
from rarecast_models.errors import InputError
from rarecast_models.evaluation.plan import Plan, make_plan, tested_cases
from rarecast_models.features.training_data import TrainingData

Scheme = Literal["stratified", "grouped", "time"]
# A plan must test this share of the rare cases. Time order tests about half of them.
LEAST_TESTED, ENOUGH_TO_JUDGE = 0.05, 20


class Wanted(NamedTuple):
    """What the options say. The two flags are set where they name the column."""

    validation: Scheme | Literal["auto"]
    names_time: bool
    names_group: bool
    folds: int | None
    seed: int
    gap: float


class Chosen(NamedTuple):
    plan: Plan
    scheme: Scheme
    reason: str


def choose_validation(data: TrainingData, wanted: Wanted) -> Chosen:
    schema, validation = data.features.schema, wanted.validation
    if schema.time_column is None and (wanted.gap or validation == "time"):
        option = "time_gap" if wanted.gap else "validation by time"
        raise InputError(
            "invalid_option", f"No event time was found, so {option} needs time_column."
        )
    if validation == "grouped" and not schema.entity_columns:
        message = "No repeated identifier was found, so grouped validation needs group_column."
        raise InputError("invalid_option", message)
    if validation in ("grouped", "stratified"):
        if wanted.gap and not schema.history_columns:
            raise InputError(
                "invalid_option", f"time_gap has no effect on {validation} validation."
            )
        return _without_time(data, wanted, validation == "grouped", "the option validation says so")
    if validation == "time" or wanted.gap or (wanted.names_time and not data.time_is_relative):
        return _in_time_order(data, wanted, "the options say so")
    why = _why_no_time(data, wanted)
    if why is None:
        with suppress(InputError):
            chosen = _in_time_order(data, wanted, "that column looks like the time of each event")
            if tested_cases(chosen.plan)[0]:
                return chosen
        why = f"too few rare cases come late enough to be tested in order of {_time(data)}"
    return _without_time(data, wanted, bool(schema.entity_columns), why)


def _time(data: TrainingData) -> str:
    return shown(data.features.schema.time_column or "")


def _why_no_time(data: TrainingData, wanted: Wanted) -> str | None:
    if data.time_is_relative:
        return f"{_time(data)} starts again for each of them"
    if wanted.names_group:
        return "the option group_column says so"
    if data.times is not None:
        return None
    if data.entities:
        return "rows repeat for each of them and no column looks like an event time"
    return "no column looks like an event time or a repeated identifier"


def _in_time_order(data: TrainingData, wanted: Wanted, why: str) -> Chosen:
    by_group = wanted.names_group or data.time_restarts
    entities = data.entities if by_group else data.entities[:1]
    plan = make_plan(
        data.sample, wanted.folds, wanted.seed, entities, data.times, wanted.gap, by_group
    )
    whose = f" of held-out values of {_entities(data, plan)}" if by_group else ""
    reason = f"Tested on later rows{whose}, in order of {_time(data)}, because {why}."
    return _checked(Chosen(plan if by_group else replace(plan, grouped_by=0), "time", reason))


def _without_time(data: TrainingData, wanted: Wanted, by_group: bool, why: str) -> Chosen:
    entities = data.entities if by_group else []
    plan = make_plan(data.sample, wanted.folds, wanted.seed, entities, texts=data.texts)
    if not by_group:
        return Chosen(plan, "stratified", f"Tested on rows drawn at random, because {why}.")
    reason = f"Tested on held-out values of {_entities(data, plan)}, because {why}."
    return _checked(Chosen(plan, "grouped", reason))


def _entities(data: TrainingData, plan: Plan) -> str:
    return listed(data.features.schema.entity_columns[: plan.grouped_by])


def _checked(chosen: Chosen) -> Chosen:
    tested, cases = tested_cases(chosen.plan)
    if cases >= ENOUGH_TO_JUDGE and tested < LEAST_TESTED * cases:
        raise InputError(
            "too_few_cases_tested",
            f"Only {tested:,} of the {cases:,} rare cases could be tested, so the report would say "
            f"nothing. The plan was: {chosen.reason} Add later cases or more groups, shorten "
            "time_gap, or set the option validation.",
        )
    return chosen
