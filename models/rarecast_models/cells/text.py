"""Rules for text in any cell or header: when two spellings are the same, and what is missing."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Literal

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

NO_CATEGORY = frozenset({"", "?", "#n/a"})
# Words for nothing that may also be a category. The later ones, Namibia and "none", often are.
NOTHING_WORDS = ("null", "nan", "\\n", "<na>", "n/a", "na", "none")
NO_TEXT = NO_CATEGORY.union(NOTHING_WORDS)
NO_LABEL = NO_TEXT - {"none"}
NO_NUMBER = NO_TEXT | {"n.a", "#na", "-nan", "nat", ".", "0000-00-00", "0000-00-00 00:00:00"}

# What a failed formula leaves behind, in the main languages of Excel and in LibreOffice.
_ERROR_CELL = re.compile(
    r"#[¡¿]?(div/0|deel/0|value|wert|valeur|valor|valore|waarde|ref|bezug|rif|verw|name|nom|nome"
    r"|nombre|naam|num|núm|zahl|getal|null|nul|nulo|spill|calc|field|blocked|connect|busy|unknown"
    r"|error|python)[!?]|#(nv|n/d|n/b|getting_data|##+)|err:5[0-9]{2}"
)

_INVISIBLE = re.compile("[\0\x1a\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
# 12.0 and 1.2e+01 are 12. Codes such as 012, 1E2 and 12,000 are left as they are.
_WHOLE = re.compile(r"[+-]?(0|[1-9][0-9]{0,30})(\.0*|,00?|(\.[0-9]{1,30}e[+-]?|e[+-])[0-9]{1,2})?")


def fold(text: str) -> str:
    """Remove differences of letter case, spacing and Unicode form."""
    if text.isascii() and text.isprintable():
        return " ".join(text.lower().split())
    visible = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return " ".join(unicodedata.normalize("NFKC", visible.casefold()).split())


def key_of(text: str) -> str:
    """Return the form that all spellings of one category or label share."""
    folded = fold(text)
    if folded.isdigit():
        return folded
    if folded.startswith(("#", "err:")) and _ERROR_CELL.fullmatch(folded):
        return "#n/a"
    if _WHOLE.fullmatch(folded):
        number = Decimal(folded.replace(",", "."))
        if number == int(number):
            return str(int(number))
    # A full stop after a word makes no new value: Inc. is Inc, and fraud. is fraud.
    return folded[:-1] if folded[-1:] == "." and folded[-2:-1].isalpha() else folded


def is_error_cell(text: str) -> bool:
    """#N/A is left out, as it is the usual way to say that a value is unknown."""
    return _ERROR_CELL.fullmatch(fold(text)) is not None


def keys_of(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(map(key_of, texts))


def spell(value: object) -> str:
    """Write a JSON or spreadsheet value as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value)


def shown(text: str) -> str:
    """Quote a user's text in a message, at a bounded length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Sequence[str] | Sequence[int], most: int = 10) -> str:
    head = ", ".join(shown(item) if isinstance(item, str) else str(item) for item in items[:most])
    return head if len(items) <= most else f"{head} and {len(items) - most:,} more"


def suggestion(wanted: str, names: Collection[str]) -> str:
    """Return a sentence that offers the nearest names, or else lists some."""
    by_key = {fold(name)[:100]: name for name in names}
    near = difflib.get_close_matches(fold(wanted)[:100], by_key, n=3, cutoff=0.6)
    if near:
        return f"Did you mean {' or '.join(shown(by_key[key]) for key in near)}?"
    return f"Choose from {listed(list(names), 30)}."


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, int]:
    """Give each wanted name its position in `offered`, where exactly one name there fits it."""
    exact = {name: position for position, name in enumerate(offered)}
    found = {name: exact.pop(name) for name in wanted if name in exact}
    if len(found) < len(wanted):
        spare: dict[str, list[int]] = {}
        for name, position in exact.items():
            spare.setdefault(fold(name), []).append(position)
        for name in wanted:
            if name not in found and len(spare.get(fold(name), ())) == 1:
                found[name] = spare.pop(fold(name))[0]
    return found
