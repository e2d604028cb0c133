"""The forms and JSON bodies that routes take. An unknown field is refused, never ignored."""

from typing import Annotated, Any, cast

import msgspec
from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from rarecast.api.whole_request import refuse_repeated_keys
from rarecast.auth.keys import Scope
from rarecast.datasets.uploads import TableInput, Upload, table_input
from rarecast.infra.errors import ServiceError
from rarecast.infra.resources import Resources
from rarecast.infra.tables import Json
from rarecast.training.publishing import PROMOTE
from rarecast_models.catalogue.listing import DEFAULT_METHOD
from rarecast_models.reading.archives import pack

MAX_VERSION = 999_999_999
TITLE = r"^[^\x00-\x1f]{1,100}$"
_FILES = "CSV, Excel, Parquet, JSON or ARFF. Several files with the same columns make one table"


def json_field(text: str, field: str, kind: type, example: str) -> Any:
    try:
        decoded: Any = msgspec.json.decode(text, type=kind)
        refuse_repeated_keys(text)
        return decoded
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        detail = f"{field} must be JSON such as {example}: {error}."
        raise ServiceError(422, "invalid_option", detail) from None


def json_object(text: str) -> Json:
    return cast(Json, json_field(text or "{}", "options", dict, '{"ignore": ["notes"]}'))


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _WithOptions(_Strict):
    # /docs fills each field in with its example, or with the word "string" if it has none.
    target: str | None = Field(
        default=None, description="The column that holds the label.", examples=[""]
    )
    options: str = Field(
        default="{}",
        description='One JSON object, such as {"id_column": "id"}. See the TrainOptions schema.',
    )


def as_upload(files: list[UploadFile]) -> Upload:
    first, *others = named = [(file.filename or "", file.file) for file in files]
    if not others:
        return Upload(first[1], first[0])
    return Upload(pack(named), f"{first[0][:200]} and {len(others)} more")


class DatasetForm(_WithOptions):
    file: list[UploadFile] = Field(min_length=1, description=f"{_FILES}.")


class TableForm(_WithOptions):
    file: list[UploadFile] = Field(default=[], description=f"{_FILES}. Or else give dataset.")
    dataset: str | None = Field(
        default=None, description="An uploaded data set's id.", examples=[""]
    )

    def table(self, resources: Resources) -> TableInput:
        upload = as_upload(self.file) if self.file else None
        return table_input(resources, upload, self.dataset, self.target, json_object(self.options))


class EvaluateForm(TableForm):
    keep_as: str | None = Field(
        default=None,
        pattern=TITLE,
        description="A name under which to add the result to the first version's report.",
        examples=[""],
    )


class ImportForm(_Strict):
    file: UploadFile = Field(description="A bundle, as it was exported.")
    dataset: str | None = Field(
        default=None,
        description="For a version with history: an uploaded table of past events to start it on.",
        examples=[""],
    )
    promote: bool = Field(default=False, description=PROMOTE)


class _VersionForm(TableForm):
    promote: bool = Field(default=False, description=PROMOTE)


class RetrainForm(_VersionForm):
    from_log: bool = Field(
        default=False,
        description="Add the labelled decisions in the log, to the version's own table unless "
        "another is given. Needs the log scope too.",
    )


class TrainForm(_VersionForm):
    name: str = Field(description="The model that gets the new version.", examples=["thyroid"])
    method: str = Field(default=DEFAULT_METHOD, description="One of GET /methods.")


class CompareForm(TableForm):
    methods: list[str] = Field(
        description="Names, repeated or with commas between; or a JSON array of names and "
        "{method, parameters, name} objects. none is always included.",
        examples=[["smote,baboost"]],
    )

    def entries(self) -> list[Any]:
        entries = []
        for text in self.methods:
            if text.lstrip().startswith("["):
                entries += json_field(text, "methods", list, '["smote", {"method": "ksid"}]')
            else:
                entries += text.replace(",", " ").split()
        return entries


class AliasBody(_Strict):
    version: Annotated[StrictInt, Field(ge=1, le=MAX_VERSION, examples=[2])]


class KeyBody(_Strict):
    name: str = Field(pattern=TITLE, examples=["card gateway"])
    scopes: list[Scope] = Field(min_length=1, examples=[["predict"]])
