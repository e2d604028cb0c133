"""Curves as data, for one class against the rest."""

import numpy as np
from pydantic import BaseModel, Field

from rarecast_models.evaluation.ranking import Ranking

POINTS = 60
TOP_K = (10, 20, 50, 100, 200, 500, 1000, 5000)
CALIBRATION_EDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9)
BENEFIT_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, *(n / 20 for n in range(1, 20)))


class PrecisionRecall(BaseModel):
    threshold: list[float]
    precision: list[float]
    recall: list[float]
    caught: list[int]
    false_alarms: list[int]


class Roc(BaseModel):
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Reliability(BaseModel):
    predicted: list[float] = Field(description="The mean probability in each band that has rows.")
    observed: list[float]
    rows: list[int]


class NetBenefit(BaseModel):
    """Cases caught per row, less false alarms weighted by the odds at the threshold."""

    threshold: list[float]
    model: list[float]
    flag_all: list[float]


class TopK(BaseModel):
    k: int
    precision: float
    recall: float


class Curves(BaseModel):
    precision_recall: PrecisionRecall
    roc: Roc
    calibration: Reliability
    net_benefit: NetBenefit
    precision_at_k: list[TopK]


def curves(ranking: Ranking) -> Curves:
    """The ranking must hold both cases and other rows."""
    cases, rows = ranking.caught[-1], ranking.alerts[-1]
    # Even steps in recall show the rare end; even steps in alerts show the rest.
    by_recall = np.searchsorted(ranking.caught, np.linspace(min(1, cases), cases, POINTS))
    by_alerts = np.searchsorted(ranking.alerts, np.geomspace(1, rows, POINTS).round())
    steps = np.union1d(by_recall, np.append(by_alerts[:-1], len(ranking.alerts) - 1))
    alerts, caught = ranking.alerts[steps], ranking.caught[steps]
    return Curves(
        precision_recall=PrecisionRecall(
            threshold=ranking.thresholds[steps].tolist(),
            precision=(caught / alerts).tolist(),
            recall=(caught / cases).tolist(),
            caught=caught.round().tolist(),
            false_alarms=(alerts - caught).round().tolist(),
        ),
        roc=Roc(
            false_positive_rate=[0.0, *((alerts - caught) / (rows - cases))],
            true_positive_rate=[0.0, *(caught / cases)],
        ),
        calibration=_reliability(ranking),
        net_benefit=_net_benefit(ranking),
        precision_at_k=_top_k(ranking),
    )


def _reliability(ranking: Ranking) -> Reliability:
    band = np.digitize(ranking.sorted, CALIBRATION_EDGES)
    rows, chances, cases = (
        np.bincount(band, ranking.weights * part)[np.unique(band)]
        for part in (1, ranking.sorted, ranking.is_case)
    )
    return Reliability(
        predicted=(chances / rows).tolist(),
        observed=(cases / rows).tolist(),
        rows=np.ceil(rows).tolist(),
    )


def _net_benefit(ranking: Ranking) -> NetBenefit:
    thresholds, rows = np.array(BENEFIT_THRESHOLDS), len(ranking.sorted)
    odds = thresholds / (1 - thresholds)
    alerts, caught = ranking.from_threshold(thresholds)
    return NetBenefit(
        threshold=thresholds.tolist(),
        model=((caught - (alerts - caught) * odds) / rows).tolist(),
        flag_all=((ranking.cases - (rows - ranking.cases) * odds) / rows).tolist(),
    )


def _top_k(ranking: Ranking) -> list[TopK]:
    sizes = [k for k in TOP_K if k <= len(ranking.sorted)]
    # Where k falls among tied rows, each of them counts for its share of a case.
    caught = np.interp(sizes, np.append(0, ranking.alerts), np.append(0, ranking.caught))
    return [
        TopK(k=k, precision=found / k, recall=found / ranking.cases)
        for k, found in zip(sizes, caught, strict=True)
    ]
