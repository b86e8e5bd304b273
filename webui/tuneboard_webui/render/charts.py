"""Charts as SVG: a few kilobytes a refresh, and the page's own colours in light and dark."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from tuneboard.runs.preflight_report import Groups, Histogram, RateCurve
from tuneboard_locales import translate

COLOURS = 8
_MARGINS = (52, 26, 10, 22)  # left, right, top, bottom
_HISTOGRAM_MARGINS = (40, 16, 16, 22)
_DOTS_UP_TO = 12


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[tuple[float, float]]
    colour: int = 0


def chart(
    title: str,
    lines: Sequence[Line],
    last_step: float = 0,
    width: int = 310,
    height: int = 130,
    marked: tuple[int, str] | None = None,
) -> str:
    """Draw the lines, or nothing if none has a point. `marked` is a step to point out, and its label."""
    lines = [line for line in lines if line.points]
    if not lines:
        return ""
    steps, values = zip(*(point for line in lines for point in line.points), strict=True)
    # Room for the steps to come, but not so much that a long run's start is a sliver.
    last_step = max(min(last_step, 3 * max(steps) + 10), *steps, 1)
    y_ticks = ticks(min(values), max(values))
    left, right, top, bottom = _MARGINS

    def x(step: float) -> float:
        return round(left + (width - left - right) * step / last_step, 1)

    def y(value: float) -> float:
        return round(top + (height - top - bottom) * (y_ticks[-1] - value) / (y_ticks[-1] - y_ticks[0]), 1)

    parts = []
    for value in y_ticks:
        parts.append(f'<line class="grid" x1="{left}" x2="{width - right}" y1="{y(value)}" y2="{y(value)}"/>')
        parts.append(f'<text x="{left - 6}" y="{y(value) + 4}" text-anchor="end">{value:.5g}</text>')
    for step in ticks(0, last_step):
        if step <= last_step and step == round(step):
            parts.append(f'<text x="{x(step)}" y="{height - 5}" text-anchor="middle">{step:,.0f}</text>')
    for line in lines:
        path = " ".join(f"{x(step)},{y(value)}" for step, value in line.points)
        dots = line.points if len(line.points) <= _DOTS_UP_TO else ()
        circles = "".join(f'<circle cx="{x(step)}" cy="{y(value)}" r="3"/>' for step, value in dots)
        parts.append(f'<g class="colour{line.colour % COLOURS}"><polyline points="{path}"/>{circles}</g>')
    if marked:
        at = x(marked[0])
        parts.append(f'<line class="marked" x1="{at}" x2="{at}" y1="{top}" y2="{height - bottom}"/>')
    legend = "".join(f'<span class="key colour{v.colour % COLOURS}">{escape(v.name)}</span>' for v in lines if v.name)
    if marked:
        legend += f'<span class="marked">{escape(marked[1])}</span>'
    return figure(title, parts, width, height, legend)


def lengths_chart(histogram: Histogram, language: str, width: int = 520, height: int = 110) -> str:
    left, right, top, bottom = _HISTOGRAM_MARGINS
    span: float = len(histogram.rows) * histogram.width
    # A cutoff far beyond the longest row is marked at the edge, so that the bars keep their room.
    beyond = histogram.cutoff > 2 * span
    span = span * 1.1 if beyond else max(span, histogram.cutoff)
    tallest = max(histogram.rows)

    def x(tokens: float) -> float:
        return round(left + (width - left - right) * tokens / span, 1)

    def y(rows: int) -> float:
        return round(height - bottom - max((height - top - bottom) * rows / tallest, 1.5 * bool(rows)), 1)

    parts = []
    for rows in (0, tallest):
        parts.append(f'<line class="grid" x1="{left}" x2="{width - right}" y1="{y(rows)}" y2="{y(rows)}"/>')
        parts.append(f'<text x="{left - 6}" y="{y(rows) + 4}" text-anchor="end">{rows:,}</text>')
    for tokens in ticks(0, span):
        if tokens <= span and tokens == round(tokens):
            parts.append(f'<text x="{x(tokens)}" y="{height - 5}" text-anchor="middle">{tokens:,.0f}</text>')
    for number, (rows, over) in enumerate(zip(histogram.rows, histogram.rows_over, strict=True)):
        place = f'x="{x(number * histogram.width)}" width="{x(histogram.width) - left - 1:.1f}"'
        tip = f"<title>{histogram.span(number, number)}: {rows:,}</title>"
        for colour, low, high in ((0, 0, rows - over), (1, rows - over, rows)):
            if high > low:
                extent = f'y="{y(high)}" height="{y(low) - y(high):.1f}"'
                parts.append(f'<rect class="colour{colour}" {place} {extent}>{tip}</rect>')
    at = x(span if beyond else histogram.cutoff)
    label = translate("report.cutoff", language, cutoff=f"{histogram.cutoff:,}") + " →" * beyond
    if not beyond:
        parts.append(f'<line class="cutoff" x1="{at}" x2="{at}" y1="0" y2="{y(0)}"/>')
    parts.append(f'<text class="cutoff" x="{at - 5}" y="10" text-anchor="end">{escape(label)}</text>')
    return figure(translate("report.lengths", language), parts, width, height)


def rates_chart(groups: Groups, language: str) -> str:
    """Draw the learning rate by layer."""

    def name(curve: RateCurve) -> str:
        factor = "" if curve.factor == 1 else f" ×{curve.factor:.3g}"
        return curve.stack + factor + ("" if curve.is_scaled else f", {translate('groups.unscaled', language)}")

    lines = [
        Line(name(curve), [(layer, rate) for layer, rate in curve.points], colour)
        for colour, curve in enumerate(groups.curves)
    ]
    return chart(translate("groups.plot", language), lines, width=640)


def figure(title: str, shapes: Sequence[str], width: int, height: int, legend: str = "") -> str:
    frame = f'viewBox="0 0 {width} {height}" style="--width:{width}" role="img" aria-label="{escape(title)}"'
    caption = f"<figcaption><b>{escape(title)}</b>{legend}</figcaption>"
    return Markup(f'<figure class="chart">{caption}<svg {frame}>{"".join(shapes)}</svg></figure>')


def ticks(low: float, high: float) -> list[float]:
    """Return round numbers that enclose the range."""
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-30):
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    magnitude = 10 ** math.floor(math.log10((high - low) / 4))
    gap = next(magnitude * factor for factor in (1, 2, 5, 10) if (high - low) / (magnitude * factor) <= 5)
    return [gap * number for number in range(math.floor(low / gap), math.ceil(high / gap) + 1)]
