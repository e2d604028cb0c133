"""Which column of the matrix is made from which column of the rows, and how."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells.dates import CALENDAR_PARTS, DAY, calendar_parts
from rarecast_models.cells.text import spell
from rarecast_models.cells.words import length_of, words_of
from rarecast_models.encoding.columns import CategoryColumn, Column
from rarecast_models.encoding.rows import Rows
from rarecast_models.encoding.schema import Schema
from rarecast_models.features.history.history import History
from rarecast_models.features.history.recall import Recall
from rarecast_models.kernels.compiling import kernel

AS_IT_IS, DISTANCE, LENGTH, WORD = -1, -2, -3, -4


@dataclass(frozen=True, eq=False)
class Features:
    """For each column of the matrix: its `source` among `schema.inputs`, and the `part` taken.

    A part is AS_IT_IS, a position in CALENDAR_PARTS, a date's DISTANCE before the event time, or
    a text's LENGTH. The last may each flag a WORD of a text, which `words` has. The columns of
    `history` follow those.
    """

    schema: Schema
    source: Ints
    part: Ints
    history: History | None = None
    words: tuple[int, ...] = ()

    def matrix(self, rows: Rows) -> Floats:
        """Where nothing has been looked up, the rows have only one another as their history."""
        values = rows.values
        own = values if self._unchanged else _derive(values, self.source, self.part, self._event)
        for length, (name, words) in self._texts.items():
            _read_texts(rows.sent(name), own, length, words)
        if self.history is None:
            return own
        if rows.history is None:
            self.recall.attach([rows])
        assert rows.history is not None
        return np.concatenate((own, rows.history), axis=1)

    @cached_property
    def recall(self) -> Recall:
        """For use with no memory."""
        assert self.history is not None
        return Recall(self, self.history.tracking)

    def only(self, columns: Ints) -> Features:
        """Keep some columns of the matrix. Only words and history features may be left out."""
        width = len(self.source)
        own, past = columns[columns < width], columns[columns >= width] - width
        words = tuple(self.words[column - width] for column in own if self.part[column] == WORD)
        history = self.history and self.history.only(past)
        return Features(self.schema, self.source[own], self.part[own], history, words)

    def with_words(self, sources: list[int], words: list[int]) -> Features:
        source, part = np.append(self.source, sources), np.append(self.part, [WORD] * len(words))
        return replace(self, source=source.astype(int), part=part.astype(int), words=tuple(words))

    @cached_property
    def _texts(self) -> dict[int, tuple[str, dict[int, int]]]:
        """By the column of a text's length: its name, and the column of each of its words."""
        flags = list(enumerate(self.words, len(self.source) - len(self.words)))
        return {
            length: (
                self._columns[length].name,
                {word: at for at, word in flags if self.source[at] == self.source[length]},
            )
            for length in np.flatnonzero(self.part == LENGTH).tolist()
        }

    @cached_property
    def _remembered(self) -> list[str]:
        return self.history.names if self.history else []

    @cached_property
    def titles(self) -> list[str]:
        """What is explained and monitored: the user's columns, then the history features."""
        return self.schema.feature_names + self._remembered

    @cached_property
    def _event(self) -> int:
        return self.schema.positions.get(self.schema.time_column or "", 0)

    @cached_property
    def _unchanged(self) -> bool:
        return len(self.source) == len(self.schema.inputs) and bool((self.part == AS_IT_IS).all())

    @cached_property
    def _columns(self) -> list[Column]:
        return [self.schema.inputs[position] for position in self.source]

    @cached_property
    def names(self) -> tuple[str, ...]:
        titles = {**dict(enumerate(CALENDAR_PARTS)), DISTANCE: f"days to {self.schema.time_column}"}
        titles[LENGTH], words = "words", (f"has word {word:08x}" for word in self.words)
        own = (
            c.name if part == AS_IT_IS else f"{c.name} ({titles.get(part) or next(words)})"
            for c, part in zip(self._columns, self.part, strict=True)
        )
        return (*own, *self._remembered)

    @cached_property
    def dates(self) -> frozenset[str]:
        """The names of the columns that count days."""
        pairs = zip(self.names, self.part, strict=False)
        return frozenset(n for n, part in pairs if part in (DISTANCE, 0))

    @cached_property
    def category_names(self) -> tuple[tuple[str, ...], ...]:
        own = (c.code_names if isinstance(c, CategoryColumn) else () for c in self._columns)
        return (*own, *[()] * len(self._remembered))

    @property
    def categorical(self) -> Bools:
        return np.array([bool(names) for names in self.category_names])

    @cached_property
    def owners(self) -> tuple[int, ...]:
        """The position in `titles` under which each is explained and monitored."""
        positions = {name: position for position, name in enumerate(self.schema.feature_names)}
        own = (positions[column.name] for column in self._columns)
        return (*own, *range(len(positions), len(self.titles)))

    @cached_property
    def inputs_of(self) -> list[list[tuple[int, str]]]:
        """The position and name of each input that a column is made from."""
        pairs = zip(self.source.tolist(), self.part.tolist(), strict=True)
        used = ([source, *[self._event] * (part == DISTANCE)] for source, part in pairs)
        own = [[(at, self.schema.inputs[at].name) for at in positions] for positions in used]
        return own + [[]] * len(self._remembered)


def make_features(schema: Schema, parts: dict[str, tuple[int, ...]]) -> Features:
    """`parts` are those to take of each column of dates. Other features are taken as they are."""
    pairs = [
        (position, part)
        for position, column in enumerate(schema.inputs)
        if column not in schema.optional
        for part in parts.get(column.name, (LENGTH if column.type == "text" else AS_IT_IS,))
    ]
    return Features(schema, *np.array(pairs, dtype=np.int64).T.copy())


def _read_texts(texts: list[Any], matrix: Floats, length: int, words: dict[int, int]) -> None:
    """All of a text's columns hold its hash so far, and stay missing where that is."""
    rows = np.flatnonzero(~np.isnan(matrix[:, length]))
    matrix[np.ix_(rows, np.array([*words.values()], int))] = 0
    for row in rows.tolist():
        matrix[row, length] = length_of(text := spell(texts[row]))
        for word in words_of(text) & words.keys() if words else ():
            matrix[row, words[word]] = 1


@kernel
def _derive(values: Floats, source: Ints, part: Ints, event: int) -> Floats:
    matrix = np.empty((len(values), len(source)))
    for row in range(len(values)):
        for column in range(len(source)):
            value = values[row, source[column]]
            if part[column] == DISTANCE:
                value = (values[row, event] - value) / DAY
            elif part[column] >= 0 and not np.isnan(value):
                value = calendar_parts(value)[part[column]]
            matrix[row, column] = value
    return matrix
