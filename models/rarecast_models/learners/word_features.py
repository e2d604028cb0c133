"""Adding a flag for each word of a free text that bears on the label, for each fit on its own."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from rarecast_models.arrays import Bools, Floats, Ints
from rarecast_models.cells.categories import Levels
from rarecast_models.cells.words import occurrences
from rarecast_models.evaluation.plan import Plan
from rarecast_models.features.features import Features
from rarecast_models.learners.cross_fit import Task
from rarecast_models.profiling.table import Table

# A word in fewer different texts may be a name or a number that points to one person.
FEWEST_TEXTS = 10
# A long table gets fewer words, as each is a column.
MOST_WORDS, FEWEST_WORDS, MOST_CELLS = 120, 20, 20_000_000
# On the scale of chi-squared, for each rare class.
LEAST_EVIDENCE = 6.0


def with_words(task: Task, table: Table, features: Features) -> tuple[Plan, Features]:
    """Return the plan and the features, with every word that any fit chose."""
    assert table.labels is not None
    labelled, sample = table.labels.codes >= 0, task.plan.sample
    sources, words, flags, blanks = list[int](), list[int](), [], {}
    for position, column in enumerate(table.schema.inputs):
        if texts := table.columns[column.name].texts:
            own, of_texts = _common_words(texts)
            sources, words = sources + [position] * len(own), words + own.tolist()
            flags.append(of_texts[texts.codes[labelled]])
            blanks[position] = texts.codes[labelled] < 0
    every = sparse.hstack(flags, format="csr")
    most = int(np.clip(MOST_CELLS // len(sample), FEWEST_WORDS, MOST_WORDS))

    def chosen(number: int) -> Ints:
        evidence = _evidence(every[rows := task.rows_of(number)], sample.labels[rows])
        best = np.argsort(-evidence, kind="stable")[:most]
        is_clear: Bools = evidence[best] > LEAST_EVIDENCE * (len(sample.classes) - 1) ** 0.5
        return np.sort(best[is_clear])

    used = np.unique(np.concatenate(by_fit := task.map(chosen)))
    matrix = np.hstack([sample.matrix, every[:, used].toarray()])
    for at, word in enumerate(used, sample.matrix.shape[1]):
        matrix[blanks[sources[word]], at] = np.nan
    plan = task.plan.widened(matrix, [np.searchsorted(used, own) for own in by_fit])
    return plan, features.with_words([sources[n] for n in used], [words[n] for n in used])


def _common_words(texts: Levels) -> tuple[Ints, sparse.csr_array]:
    """Return the words, and which each text has. One more row stands for no text."""
    words, text, word = occurrences(texts.names)
    shape, ones = (len(texts.names) + 1, len(words)), np.ones(len(word), np.int8)
    common = np.flatnonzero(np.bincount(word) >= FEWEST_TEXTS)
    return words[common], sparse.csr_array((ones, (text, word)), shape)[:, common]


def _evidence(flags: sparse.csr_array, labels: Ints) -> Floats:
    """The G-test of each word against the classes."""
    classes = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    totals = np.bincount(labels)[:, None]
    present = (classes @ flags).toarray()

    def log_likelihood(counts: Floats | Ints) -> Floats:
        return np.asarray(xlogy(counts, counts / np.maximum(counts.sum(axis=0), 1)).sum(axis=0))

    return 2 * (log_likelihood(present) + log_likelihood(totals - present) - log_likelihood(totals))
