"""Errors of the service itself. Faults in a file or an option are `InputError`s."""

from typing import Any


class ServiceError(Exception):
    """`more` is added to the problem document."""

    def __init__(self, status: int, code: str, detail: str, **more: Any) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail, self.more = status, code, detail, more


def not_found(kind: str, name: object, remedy: str) -> ServiceError:
    shown = repr(name)[:120]
    return ServiceError(404, f"{kind}_not_found", f"There is no {kind} {shown}. {remedy}")


def in_use(what: str, dependants: list[str], effect: str) -> ServiceError:
    detail = f"{what} is in use by {', '.join(dependants[:20])}. Add ?force=true to {effect}."
    return ServiceError(409, "in_use", detail, dependants=dependants)


def unavailable(part: str) -> ServiceError:
    return ServiceError(
        503, f"{part}_unavailable", f"The {part} cannot be reached. Try again soon."
    )


def log_unavailable() -> ServiceError:
    detail = (
        "The decision could not be stored in the model's log, so it was not answered. Send it "
        "again soon: a retry with the same id is counted once."
    )
    return ServiceError(503, "log_unavailable", detail)


def disk_full() -> ServiceError:
    detail = "The server's disk is full, and nothing was changed. Free some space and try again."
    return ServiceError(507, "disk_full", detail)


def out_of_memory() -> ServiceError:
    return ServiceError(503, "out_of_memory", "The server is short of memory. Try again soon.")
