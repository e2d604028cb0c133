"""The manual stays true to the code."""

import re
from pathlib import Path

import pytest

from rarecast.infra.settings import Settings
from rarecast_models.catalogue.listing import METHODS
from rarecast_models.request import TrainOptions

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
MANUAL = "\n".join(PAGES.values())
CODE = re.compile(r'(?:Notice|Error)\(\s*(?:\d+,\s*)?"([a-z_]+)",')


def test_every_code_method_option_and_setting_is_explained():
    sources = [
        path.read_text() for root in ("app", "models") for path in (ROOT / root).rglob("*.py")
    ]
    codes = {code for source in sources for code in CODE.findall(source)}
    assert len(codes) > 60
    names = {*codes, *METHODS, *TrainOptions.model_fields, *map(str.upper, Settings.model_fields)}
    assert {name for name in names if f"`{name}`" not in MANUAL} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        text = (page.parent / file if file else page).read_text(errors="replace")
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]
        assert anchor in ["", *anchors], (file, anchor)


@pytest.mark.parametrize(
    "example",
    re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL),
    ids=lambda text: str(len(text)),
)
def test_python_examples_run_and_print(example, capsys):
    exec(example, {})
    assert capsys.readouterr().out
