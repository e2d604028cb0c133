"""Matching labels to classes."""

from collections.abc import Sequence

from rarecast_models.errors import InputError


def match_label(label: str | float | bool, classes: Sequence[str]) -> int:
    """Return the position in `classes` of a label typed by the user."""
    for position, name in enumerate(classes):
        if name.casefold() == str(label).strip().casefold():
            return position
    raise InputError("unknown_label", f"{label!r} is not one of the classes {list(classes)}.")
