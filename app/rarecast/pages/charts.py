"""The report's curves, and live performance, as inline SVG. No user's text goes into a chart."""

import math
from collections.abc import Sequence
from datetime import timedelta
from xml.etree import ElementTree

import leather
from markupsafe import Markup

from rarecast.decisions.performance import Performance
from rarecast_models.evaluation.curves import Curves

WIDTH, HEIGHT = 400, 300
MODEL, GUIDE = "#0b6b6f", "#98a2ad"

Points = Sequence[tuple[float, float]]
_DIAGONAL: Points = [(0.0, 0.0), (1.0, 1.0)]


class _Dots(leather.Dots):  # type: ignore[misc]
    """They mark the points of a line, which is in the legend already."""

    def legend_to_svg(self, *_: object) -> list[object]:
        return []


def _chart(
    x_name: str,
    y_name: str,
    model: Points,
    guide: Points,
    top: float = 1.0,
    guide_name: str = "chance",
) -> Markup:
    chart = leather.Chart()
    chart.add_x_scale(0, 1)
    chart.add_y_scale(0, top)
    quarters = [0, 0.25, 0.5, 0.75, 1]
    chart.add_x_axis(quarters, lambda value, *_: f"{value:g}", x_name)
    chart.add_y_axis([top * q for q in quarters], lambda value, *_: f"{value:.3g}", y_name)
    chart.add_line(guide, name=guide_name, stroke_color=GUIDE, stroke_dasharray="5 4")
    chart.add_line(model, name="model", stroke_color=MODEL)
    return _as_svg(chart, f"{y_name} against {x_name.lower()}")


def _round_top(highest: float) -> float:
    """The lowest top for an axis whose quarters are round numbers."""
    unit = 10.0 ** math.floor(math.log10(highest or 1))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= highest)


def _as_svg(chart: leather.Chart, label: str) -> Markup:
    drawing = chart.to_svg_group(WIDTH, HEIGHT)
    svg = ElementTree.Element("svg", {"viewBox": f"0 0 {WIDTH} {HEIGHT}", "role": "img"})
    svg.set("aria-label", label)
    svg.append(drawing)
    return Markup(ElementTree.tostring(svg, encoding="unicode"))


def over_time(found: Performance, metric: str, title: str) -> Markup | None:
    """Draw one of the positive class's metrics by period, beside what validation promised."""
    name, first = found.positive_class, found.periods[0].start
    values = [
        (p.start, getattr(p.metrics.per_class[name], metric)) for p in found.periods if p.metrics
    ]
    points = [
        ((start - first).total_seconds(), value) for start, value in values if value is not None
    ]
    if not points:
        return None
    span = (found.periods[-1].start - first).total_seconds()
    left, right = -(span / 20 or 1), span + (span / 20 or 1)
    starts = [(period.start - first).total_seconds() for period in found.periods]
    form = "%d %b %H:%M" if found.period == "hour" else "%d %b %y"
    chart = leather.Chart()
    chart.add_x_scale(left, right)
    chart.add_y_scale(0, 1)
    ticks = starts[:: len(starts) // 4 + 1]
    chart.add_x_axis(ticks, lambda at, *_: (first + timedelta(seconds=float(at))).strftime(form))
    chart.add_y_axis([0, 0.25, 0.5, 0.75, 1], lambda value, *_: f"{value:g}", title)
    if found.promised and (promised := getattr(found.promised.per_class[name], metric)) is not None:
        guide = [(left, promised), (right, promised)]
        chart.add_line(guide, name="validation", stroke_color=GUIDE, stroke_dasharray="5 4")
    chart.add_line(points, name="live", stroke_color=MODEL)
    chart.add_series(leather.Series(points), _Dots(MODEL, radius=4))
    return _as_svg(chart, f"{title} by {found.period}")


def draw(curves: Curves) -> dict[str, Markup]:
    """Return each chart under its caption."""
    found, roc, bands, benefit = (
        curves.precision_recall,
        curves.roc,
        curves.calibration,
        curves.net_benefit,
    )
    prevalence = found.precision[-1]

    def points(x: Sequence[float], y: Sequence[float]) -> Points:
        # Below zero a model does harm; how much is in the data, and would flatten the chart.
        return [(a, max(b, 0.0)) for a, b in zip(x, y, strict=True)]

    return {
        "Precision and recall": _chart(
            "Recall",
            "Precision",
            points(found.recall, found.precision),
            [(0, prevalence), (1, prevalence)],
        ),
        "ROC": _chart(
            "False alarm rate",
            "Recall",
            points(roc.false_positive_rate, roc.true_positive_rate),
            _DIAGONAL,
        ),
        "Calibration": _chart(
            "Predicted",
            "Observed",
            points(bands.predicted, bands.observed),
            _DIAGONAL,
            guide_name="ideal",
        ),
        "Net benefit": _chart(
            "Threshold",
            "Net benefit",
            points(benefit.threshold, benefit.model),
            points(benefit.threshold, benefit.flag_all),
            top=_round_top(prevalence),
            guide_name="flag all",
        ),
    }
