"""What a column's name hints at."""

import re

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#")
_ID_WORDS = frozenset({"id", "uuid", "guid", "identifier", "mrn", "ssn", "rowid", "编号", "序号"})
_NUMBER_WORDS = frozenset({"no", "nr", "num", "number", "key", "ref", "reference", "serial", "#"})
_MEASURES = frozenset({"time", "timestamp", "age", "day", "days", "year", "step", "amount"})
_QUANTITIES = frozenset(
    {"age", "amount", "balance", "cost", "count", "duration", "income", "price", "rate", "salary"}
    | {"score", "size", "total", "value", "weight", "height", "distance", "level", "tenure"}
)
_SUBJECT = re.compile(
    r"(hashed|masked|credit|debit|bank|icu|hospital|source|sender|orig|origin|dest|from|to|id)*"
    r"(card|cc|pan|account|acct|iban|customer|cust|client|user|member|holder|patient|pat|pt"
    r"|subject|person|participant|mrn|stay|admission|hadm|encounter|visit|terminal|device|policy)"
    r"(holder)?(id|uuid|guid|identifier|no|nr|nbr|num|number|key|ref|hash|token|code|name|#)?"
)
_CATEGORIES = frozenset(
    {"code", "codes", "icd", "dx", "diag", "diagnosis", "procedure", "drg", "cpt", "drug", "mcc"}
    | {"type", "category", "class", "group", "product", "merchant", "shop", "brand", "model"}
    | {"zip", "zipcode", "postcode", "city", "county", "country", "state", "region", "district"}
)
_CODES = frozenset(
    {"code", "codes", "icd", "dx", "diag", "diagnosis", "procedure", "proc", "drg", "cpt", "mcc"}
    | {"zip", "zipcode", "postcode"}
)
_TIME = re.compile(
    r"(event|trans(action)?|txn?|unix|epoch|created|order|visit|payment)?"
    r"(time|timestamp|ts|date|datetime|dt|step|day|at)(ms|s|utc)?"
)
_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|geburt|naissance|nacimiento|出生")


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def named_as_id(name: str) -> bool:
    found = words(name)
    return bool(found) and (found[-1] in _ID_WORDS or found[0] == "id")


def named_as_number(name: str) -> bool:
    """Such names, as in policy_number and customerid, are also given to counts and to lipids."""
    last = (words(name) or [""])[-1]
    return last in _NUMBER_WORDS or last.endswith(("id", "number"))


def named_as_measure(name: str) -> bool:
    return not _MEASURES.isdisjoint(words(name))


def named_as_quantity(name: str) -> bool:
    return not _QUANTITIES.isdisjoint(words(name))


def named_as_subject(name: str) -> bool:
    return _SUBJECT.fullmatch("".join(words(name))) is not None


def named_as_category(name: str) -> bool:
    return not _CATEGORIES.isdisjoint(words(name))


def named_as_code(name: str) -> bool:
    is_measured = named_as_quantity(name) or named_as_measure(name)
    return not is_measured and not _CODES.isdisjoint(words(name))


def named_as_date(name: str) -> bool:
    found = words(name)
    is_date = not {"date", "datum", "dob", "datetime", "timestamp", "fecha"}.isdisjoint(found)
    # Spending "to date" is an amount.
    is_sum = named_as_quantity(name) or "to date" in " ".join(found) or "since" in found
    return not is_sum and (is_date or (found or [""])[-1].endswith(("birthdate", "datum")))


def named_as_time(name: str) -> bool:
    return _TIME.fullmatch("".join(words(name))) is not None


def named_as_birth(name: str) -> bool:
    return _BIRTH.search(" ".join(words(name))) is not None
