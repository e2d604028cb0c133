"""Short free text as features."""

import zlib

import numpy as np
import pytest

from rarecast.synthetic import as_csv
from rarecast_models import artifact
from rarecast_models.model import Model
from tests.input.tables import score
from tests.made_tables import chance_of, fit, rows_of

FILLER = [
    "car",
    "door",
    "rear",
    "front",
    "road",
    "evening",
    "parked",
    "driver",
    "other",
    "side",
    "van",
    "left",
    "right",
    "damage",
]


def claims(count, seed=0, telling=True):
    """A "witness" makes fraud unlikely, and "no witness" likely. Each note names a person."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(count) < 0.15
    alone = rng.random(count) < (np.where(fraud, 0.85, 0.1) if telling else 0.2)
    starts = (" ".join(rng.choice(FILLER, size)) for size in rng.integers(2, 12, count))
    ends = np.where(alone, "one injury, no witness", "no injury, one witness")
    notes = [f"{start}, {ends[n]}. Quux{n}x" for n, start in enumerate(starts)]
    return rows_of(note=notes, age=rng.integers(18, 90, count), y=fraud * 1)


@pytest.fixture(scope="module")
def trained():
    return fit(claims(1500), folds=3)


def test_words_and_their_order_are_learnt(trained):
    assert {f.name: f.type for f in trained.report.features}["note"] == "text"
    assert trained.report.metrics.per_class["1"].roc_auc > 0.8
    assert trained.report.importance[0].feature == "note"
    notes = ["Rear door: one injury, NO  Witness!", "rear door, no injury, one witness"]
    high, low = chance_of(trained.model, [{"note": n, "age": 40} for n in notes], "1")
    assert high > 5 * low


def test_the_note_is_a_reason(trained):
    (answer,) = trained.model.predict([claims(1)[0] | {"note": "one injury, no witness"}], 2)
    assert answer["reasons"][0]["feature"] == "note"


def test_nothing_of_one_rows_words_is_stored(trained):
    stored = artifact.dumps(trained.model) + trained.report.model_dump_json().encode()
    assert not any(word in stored.lower() for word in (b"quux", b"witness"))
    words = set(trained.model.features.words)
    assert zlib.crc32(b"no witness") in words
    assert words.isdisjoint(zlib.crc32(b"quux%dx" % n) for n in range(1500))


def test_a_file_a_record_and_a_saved_model_agree(trained):
    rows, features = claims(30, 1), trained.model.features
    rows[3]["note"], rows[4]["note"] = None, 12
    (from_file,) = score(features, as_csv(rows))
    expected = trained.model.predict(rows)
    assert trained.model.answers(trained.model.score(from_file), 0) == expected
    loaded = artifact.loads(artifact.dumps(trained.model), Model)
    assert [loaded.predict([row])[0] for row in rows] == expected


def test_a_record_may_leave_the_note_out(trained):
    assert trained.model.predict([{"age": 40}]) == trained.model.predict([{"age": 40, "note": ""}])


def test_words_that_mean_nothing_report_chance():
    rng = np.random.default_rng(0)
    notes = [" ".join(f"w{n}" for n in rng.integers(800, size=12)) for _ in range(1500)]
    report = fit(rows_of(note=notes, y=(rng.random(1500) < 0.15) * 1), folds=3).report
    assert report.metrics.per_class["1"].roc_auc == pytest.approx(0.5, abs=0.06)


def test_a_word_that_gives_the_label_away_is_a_leak():
    rows = claims(800, telling=False)
    rows = [row | {"note": row["note"] + " Fraud confirmed." * row["y"]} for row in rows]
    report = fit(rows, folds=3).report
    assert [feature.name for feature in report.features] == ["age"]
    assert any("'note'" in w.message and "certain words" in w.message for w in report.warnings)
    assert fit(rows, folds=3, keep=["note"]).report.metrics.average_precision > 0.95
