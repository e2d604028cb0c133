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
