"""Made-up tables for trying the service. No row describes a real person or payment."""

import csv
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = list[dict[str, Any]]


def fraud(rows: int = 20_000, seed: int = 0) -> Records:
    """Card payments, about 1.5% of them fraud. The label is `outcome`."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(rows) < 0.015

    def either(if_fraud: NDArray[Any], otherwise: NDArray[Any]) -> NDArray[Any]:
        # One fraud in four looks ordinary on any one column.
        return np.where(is_fraud & (rng.random(rows) < 0.75), if_fraud, otherwise)

    merchants = ["grocery", "fuel", "restaurant", "travel", "electronics", "gift cards"]
    usual, risky = [0.38, 0.2, 0.24, 0.08, 0.08, 0.02], [0.02, 0.06, 0.02, 0.2, 0.4, 0.3]
    return _records(
        payment_id=np.char.add("P", np.arange(100_000, 100_000 + rows).astype(str)),
        amount=either(rng.lognormal(5.6, 0.9, rows), rng.lognormal(3.4, 1.0, rows)).round(2),
        merchant=either(rng.choice(merchants, rows, p=risky), rng.choice(merchants, rows, p=usual)),
        hour=either(rng.integers(0, 6, rows), rng.normal(14, 4, rows).astype(int) % 24),
        km_from_home=_with_gaps(
            either(rng.lognormal(5, 1.2, rows), rng.lognormal(2, 1.2, rows)).round(1), 0.05, rng
        ),
        payments_last_hour=either(rng.poisson(3, rows), rng.poisson(0.4, rows)),
        card_present=np.where(either(rng.random(rows) < 0.1, rng.random(rows) < 0.7), "yes", "no"),
        outcome=np.where(is_fraud, "fraud", "legit"),
    )


def payments(cards: int = 150, days: int = 70, seed: int = 0) -> Records:
    """Raw payments in time order, whose frauds show only against a card's or terminal's past.

    A stolen card spends several times its usual amounts abroad, for a few hours. A skimming
    terminal makes frauds of its ordinary payments for three weeks. The label is `outcome`.
    """
    rng, day, terminals = np.random.default_rng(seed), 86_400, 2 * cards
    ordinary, thefts = 2 * cards * days, cards * days // 250
    stolen = np.repeat(np.arange(thefts), rng.integers(2, 7, thefts))
    card = np.append(rng.integers(cards, size=ordinary), rng.integers(cards, size=thefts)[stolen])
    theft_times = rng.uniform(0, days * day, thefts)[stolen] + rng.exponential(3000, len(stolen))
    time = np.append(rng.uniform(0, days * day, ordinary), theft_times)
    is_theft, terminal = np.arange(len(card)) >= ordinary, rng.integers(terminals, size=len(card))
    usual = rng.lognormal(3.3, 0.9, cards)[card] * np.where(is_theft, 4, 1)
    abroad = is_theft | (rng.random(len(card)) < 0.02)
    country = (rng.integers(6, size=cards)[card] + abroad * rng.integers(1, 6, len(card))) % 6
    skimming_from = rng.uniform(-21, 50 * days, terminals)[terminal] * day
    is_skimmed = (skimming_from < time) & (time < skimming_from + 21 * day)
    order, start = np.argsort(time), np.datetime64("2026-01-01T00:00:00")
    return _records(
        payment_id=np.char.add("P", np.arange(500_000, 500_000 + len(card)).astype(str)),
        time=(start + time[order].astype("m8[s]")).astype(str),
        card_id=np.char.add("C", (1000 + card[order]).astype(str)),
        terminal_id=np.char.add("T", (1000 + terminal[order]).astype(str)),
        amount=(usual * rng.lognormal(0, 0.45, len(card)))[order].round(2),
        country=np.array(["DE", "ES", "FR", "IT", "NL", "PL"])[country[order]],
        outcome=np.where(is_theft | is_skimmed, "fraud", "legit")[order],
    )


PAYMENT_HISTORY = {
    "entity_columns": ["card_id", "terminal_id"],
    "time_column": "time",
    "time_gap": 3 * 86_400,
}


def thyroid(rows: int = 4000, seed: int = 0) -> Records:
    """Thyroid-like blood tests, with two rare diagnoses. The label is `diagnosis`."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, rows, p=[0.92, 0.055, 0.025])
    activity = np.array([0.0, -1.0, 1.0])[kind] * rng.normal(1, 0.25, rows)

    def level(usual: float, effect: float, spread: float, gaps: float) -> NDArray[Any]:
        values = usual * np.exp(effect * activity + rng.normal(0, spread, rows))
        return _with_gaps(values.round(2), gaps, rng)

    return _records(
        patient_id=np.char.add("T", np.arange(10_000, 10_000 + rows).astype(str)),
        age=rng.normal(52 - 5 * activity, 17).clip(18, 95).astype(int),
        sex=np.where(rng.random(rows) < np.where(kind > 0, 0.8, 0.6), "F", "M"),
        on_thyroxine=np.where(rng.random(rows) < 0.1, "yes", "no"),
        TSH=level(1.6, -2.4, 0.7, 0.05),
        T3=level(2.0, 0.5, 0.25, 0.2),
        TT4=level(105, 0.5, 0.2, 0.05),
        diagnosis=np.array(["negative", "hypothyroid", "hyperthyroid"])[kind],
    )


def _with_gaps(values: NDArray[Any], share: float, rng: np.random.Generator) -> NDArray[Any]:
    with_gaps = values.astype(object)
    with_gaps[rng.random(len(values)) < share] = None
    return with_gaps


def _records(**columns: NDArray[Any]) -> Records:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def as_csv(records: Records) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()
