"""Errors and warnings meant for the user. Each has a stable code."""

from dataclasses import dataclass


class InputError(ValueError):
    """The user's file, option or record cannot be used. The message says why and what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class LimitError(InputError):
    """The input is over a size limit."""


@dataclass(frozen=True)
class Notice:
    """A warning: the work went ahead, and the user should know how."""

    code: str
    message: str
