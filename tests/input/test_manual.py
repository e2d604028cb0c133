"""The manual explains every option and code of the reader."""

import re
from pathlib import Path

import rarecast_models
from rarecast_models.reading.options import TableOptions

MANUAL = (Path(__file__).parents[2] / "docs" / "input.md").read_text(encoding="utf-8")


def first_column(start: str, end: str | None = None) -> list[str]:
    section = MANUAL[MANUAL.index(start) : MANUAL.index(end) if end else None]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return sorted(re.findall(r"`(\w+)`", " ".join(cells)))


def test_each_option_is_explained_once():
    assert first_column("## Options", "## Warnings") == sorted(TableOptions.model_fields)


def test_each_code_is_explained_once():
    root, parts = Path(rarecast_models.__file__).parent, "cells reading encoding profiling features"
    files = [file for part in parts.split() for file in (root / part).rglob("*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    raised = re.findall(r'(?:Error|Notice)\(\s*"(\w+)"', source)
    assert first_column("## Warnings") == sorted(set(raised))
