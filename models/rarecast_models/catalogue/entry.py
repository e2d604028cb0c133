"""The shape of a catalogue entry."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


class Parameters(BaseModel):
    """A method's parameters. Every field has a default, bounds and a description."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    parameters: type[Parameters]
