"""The shape of a catalogue entry."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict


class Parameters(BaseModel):
    """A method's parameters. Every field has a default, bounds and a description."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def in_use(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    parameters: type[Parameters]
