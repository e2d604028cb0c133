"""Ids and other values as numbers that are the same in every process and release."""

from collections.abc import Iterable, Set
from hashlib import blake2b, sha256
from typing import Any

import numpy as np

from rarecast_models.arrays import Floats
from rarecast_models.cells.text import key_of, spell

LONGEST_ID = 200
NO_MARK = 0.0


def stored_id(value: Any) -> str:
    """12 and "12" are one id. A database can neither index any length nor hold any character."""
    text = spell(value).strip()
    fits = len(text) <= LONGEST_ID and text.isprintable()
    return text if fits else sha256(ascii(text).encode()).hexdigest()


def hash_text(text: str) -> int:
    """Return 63 bits."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def marks_of(ids: Iterable[Any]) -> Floats:
    """Hash each id to 52 bits, which a float holds exactly."""
    hashes = [hash_text(text) >> 11 if text else NO_MARK for text in map(stored_id, ids)]
    return np.array(hashes, dtype=np.float64)


def value_hash(prefix: str, missing: Set[str], value: Any) -> int:
    """All spellings of a value get one hash, and a gap gets 0. JSON drops the zeros of 0042."""
    key = key_of(spell(value))
    if key in missing:
        return 0
    return hash_text(f"{prefix}\0{key.lstrip('0') if key.isdigit() else key}")
