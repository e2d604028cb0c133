"""The words of a free text. A model knows them only as hashes, which are a stored format."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise
from zlib import crc32

import numpy as np

from rarecast_models.arrays import Ints
from rarecast_models.cells.text import fold

# Characters. The rest of a longer text is not read.
LONGEST_TEXT = 2000
_WORD = re.compile(r"\w+")


def words_of(text: str) -> set[int]:
    """Neighbouring words count as a word too, so that "no pain" differs from "pain"."""
    words = _WORD.findall(fold(text)[:LONGEST_TEXT])
    return set(map(crc32, map(str.encode, chain(words, map(" ".join, pairwise(words))))))


def length_of(text: str) -> int:
    return len(fold(text).split())


def occurrences(texts: Sequence[str]) -> tuple[Ints, Ints, Ints]:
    """Return the distinct words, and for each occurrence its text and its place among them."""
    found = [np.fromiter(words_of(text), np.int64) for text in texts]
    words, places = np.unique(np.concatenate([np.empty(0, np.int64), *found]), return_inverse=True)
    return words, np.repeat(np.arange(len(texts)), list(map(len, found))), places
