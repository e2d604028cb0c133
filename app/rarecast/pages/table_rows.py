"""Fitting a table's rows to a narrow page. They are escaped already, so every tag is our own."""

import re
from collections.abc import Sequence

from markupsafe import Markup

_TAG = re.compile(r"<(tr|th|td)\b([^>]*)>([^<]*)")
_COLSPAN = re.compile(r'colspan="(\d+)"')
_LONG_WORD = re.compile(r"\S{16,}")


def table_rows(rows: Markup, headings: Sequence[str]) -> Markup:
    """Give each cell its heading, and let a long name break after its underscores."""
    column = 0

    def fitted(found: re.Match[str]) -> str:
        nonlocal column
        tag, attributes, text = found.groups()
        span = _COLSPAN.search(attributes)
        if tag == "td" and not span and (heading := headings[column].removeprefix(">")):
            attributes += str(Markup(' data-label="{}"').format(heading))
        column = 0 if tag == "tr" else column + (int(span[1]) if span else 1)
        text = _LONG_WORD.sub(lambda word: word[0].replace("_", "_<wbr>"), text)
        return f"<{tag}{attributes}>{text}"

    return Markup(_TAG.sub(fitted, str(rows)))
