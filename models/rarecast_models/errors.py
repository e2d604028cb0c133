"""Errors and warnings meant for the user. Each has a stable code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import groupby
from typing import Any


class InputError(ValueError):
    """The user's file, option or record cannot be used. The message says why and what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def after(self, place: str) -> InputError:
        """Return this error with the place of the fault in front of its message."""
        return type(self)(self.code, place + self.message)


class LimitError(InputError):
    """The input is over a size limit."""


@dataclass(frozen=True)
class Notice:
    """A warning: the work went ahead, and the user should know how."""

    code: str
    message: str


def describe_invalid(
    errors: Sequence[Mapping[str, Any]], where: str = "", known: Sequence[str] = ()
) -> str:
    """Put pydantic's errors into a sentence each. `known` are the names that are accepted."""
    sentences = []
    for error in errors[:5]:
        # A member of a tagged union repeats its own key in the location.
        path = ".".join(key for key, _ in groupby(map(str, [where, *error["loc"]])) if key)
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        if error["type"] == "extra_forbidden":
            message = "there is no such field"
            if known and len(error["loc"]) == 1:
                near = get_close_matches(str(error["loc"][0]), known, n=3) or known
                message += f"; try {', '.join(near)}"
        sentences.append(f"{path}: {message[0].lower()}{message[1:]}.")
    return " ".join(sentences)
