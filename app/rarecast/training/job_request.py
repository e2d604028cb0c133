"""What a job is to do. It is stored with the job, so later releases must still read it."""

from collections import Counter
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from rarecast.datasets.uploads import TableInput
from rarecast.infra.errors import ServiceError
from rarecast.infra.tables import Dataset, Json
from rarecast.registry.versions import ModelRef, check_name
from rarecast.registry.views import VersionView
from rarecast_models.comparison import BASELINE
from rarecast_models.request import MethodChoice, TrainOptions, merge_options, parse

MAX_ENTRIES = 32
_OF_ONE_FILE = ("encoding", "delimiter", "header_line", "sheet", "decimal", "date_order")


class JobRequest(BaseModel):
    """With a `model` to add a version to, there is one method. Without, they are compared.

    `from_log` is the version that is being retrained with its model's log.
    """

    model: str | None
    target: str
    methods: list[MethodChoice]
    options: Json
    promote: bool = False
    # Left out when unset, since a retry is recognised by the hash of the whole request.
    from_log: int | None = Field(default=None, exclude_if=lambda number: number is None)

    @property
    def log_of(self) -> ModelRef | None:
        return ModelRef(self.model, None, self.from_log) if self.model and self.from_log else None

    def options_for(self, entry: MethodChoice) -> Json:
        return self.options | {"parameters": entry.parameters}


def to_train(table: TableInput, name: str, method: str, promote: bool = False) -> JobRequest:
    parameters = parse(TrainOptions, table.options, "options").parameters
    return JobRequest(
        model=check_name(name),
        target=_required(table.target),
        methods=[MethodChoice(method=method, parameters=parameters)],
        options=table.options,
        promote=promote,
    )


def to_retrain(
    table: TableInput, version: VersionView, promote: bool, from_log: bool
) -> JobRequest:
    """A version's options carry over. Those that describe one file do only to that same file."""
    same_file = isinstance(table.source, Dataset) and table.source.id == version.dataset
    options = version.options if same_file else for_another_file(version.options)
    merged = merge_options(options, table.given if same_file else table.options)
    target = version.target if same_file and from_log else table.target or version.target
    request = to_train(
        replace(table, target=target, options=merged), version.model, version.method, promote
    )
    return request.model_copy(update={"from_log": version.version if from_log else None})


def for_another_file(options: Json) -> Json:
    return {name: value for name, value in options.items() if name not in _OF_ONE_FILE}


def to_compare(table: TableInput, methods: list[Any]) -> JobRequest:
    if table.options.get("parameters"):
        detail = 'Give each method its own parameters: [{"method": "smote", "parameters": {...}}].'
        raise ServiceError(422, "invalid_option", detail)
    if not 0 < len(methods) <= MAX_ENTRIES:
        raise ServiceError(422, "invalid_option", f"methods: name 1 to {MAX_ENTRIES} of them.")
    given = [m if isinstance(m, dict) else {"method": m} for m in methods]
    entries = [parse(MethodChoice, m, "methods") for m in given]
    baseline = MethodChoice(method=BASELINE)
    entries = [baseline, *(entry for entry in entries if entry != baseline)]
    target = _required(table.target)
    return JobRequest(model=None, target=target, methods=_named(entries), options=table.options)


def _named(entries: list[MethodChoice]) -> list[MethodChoice]:
    """Name each entry after its method, with a number where that is taken."""
    named: dict[str, MethodChoice] = {}
    tries: Counter[str] = Counter()
    for entry in entries:
        name = stem = entry.name or entry.method
        while name in named:
            tries[stem] += 1
            name = f"{stem}-{tries[stem] + 1}"
        named[name] = entry.model_copy(update={"name": name})
    return list(named.values())


def _required(target: str | None) -> str:
    if not target:
        raise ServiceError(422, "target_required", "Name the label column: -F target=COLUMN.")
    return target
