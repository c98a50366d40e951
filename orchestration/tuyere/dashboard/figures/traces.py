"""Line and interval traces of hourly series.

`result` is a view's query result, with the period in `from` and `to`, and its `stoppages`.
"""

from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from tuyere.dashboard.downsampling import compute_bucket_hours
from tuyere.dashboard.figures.layout import FORECAST_COLOR, TEXT_COLOR, Trace
from tuyere.dashboard.reader import HOUR, Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _

_MIN_DENSE_POINT_COUNT = 60
"""A shorter series gets a marker at every point; a longer one only at isolated points."""
_HOVER_FORMAT = ".4~r"
_INTERVAL_STYLE = {
    "mode": "lines",
    "fill": "toself",
    "fillcolor": "rgba(92,184,255,0.2)",
    "line": {"width": 0},
    "hoverinfo": "skip",
}


def build_line_trace(
    reader: WarehouseReader,
    result: Row,
    hours: list[Row],
    column: str,
    max_gap_hours: int = 1,
    color: str = TEXT_COLOR,
    line_style: Row | None = None,
    **attributes: Any,
) -> Trace:
    """Plot `column` of `hours`, breaking the line at gaps longer than `max_gap_hours`."""
    # Points of adjacent min-max buckets can be almost two bucket widths apart.
    bucket_hours = compute_bucket_hours(result["from"], result["to"])
    max_gap = max(max_gap_hours, 2 * bucket_hours - 1) * HOUR
    stoppages = result["stoppages"] if bucket_hours == 1 else []
    points: list[Row | None] = []  # Plotly breaks the line at None.
    for row in hours:
        if row[column] is None:
            continue
        previous = points[-1] if points else None
        if previous and _is_gap(previous["hour_end"], row["hour_end"], max_gap, stoppages):
            points.append(None)
        points.append(row)
    padded = [None, *points, None]
    is_isolated = [not (left or right) for left, right in zip(padded, padded[2:], strict=False)]
    is_sparse = len(points) < _MIN_DENSE_POINT_COUNT
    return {
        "x": [row and reader.format_naive(row["hour_end"]) for row in points],
        "y": [row and float(f"{row[column]:.6g}") for row in points],
        "customdata": [row and reader.format_iso(row["hour_end"]) for row in points],
        "mode": "lines+markers" if is_sparse or any(is_isolated) else "lines",
        "marker": {
            "size": 6 if is_sparse else [5 if isolated else 0 for isolated in is_isolated],
            "opacity": 1,
            "line": {"width": 0},
            "color": color,
        },
        "line": {"color": color, "width": 2.5 if is_sparse else 1.4, **(line_style or {})},
        "yhoverformat": _HOVER_FORMAT,
        **attributes,
    }


def _is_gap(start: datetime, end: datetime, max_gap: timedelta, stoppages: list[Row]) -> bool:
    """Return whether the hours missing between two points exceed `max_gap` or hold a stoppage."""
    if end - start <= HOUR:
        return False
    return end - start > max_gap or any(start <= row["started_at"] < end for row in stoppages)


def build_forecast_traces(
    reader: WarehouseReader, forecasts: list[Row], hours: list[Row], column: str
) -> list[Trace]:
    """Plot `forecasts` and their prediction interval, starting at the last value in `hours`."""
    if not forecasts:
        return []
    origin: list[Row] = [
        row | dict.fromkeys(("forecast", "low", "high"), row[column]) for row in hours[-1:]
    ]
    rows = origin + forecasts
    x = [reader.format_naive(row["hour_end"]) for row in rows]
    outline = [row["low"] for row in rows] + [row["high"] for row in reversed(rows)]
    return [
        {"x": x + x[::-1], "y": outline, **_INTERVAL_STYLE},
        {
            "x": x,
            "y": [row["forecast"] for row in rows],
            "mode": "lines",
            "line": {"color": FORECAST_COLOR, "dash": "dot"},
            "hoverinfo": "skip",
        },
        {
            "x": x[len(origin) :],
            "y": [row["forecast"] for row in forecasts],
            "name": _("Forecast"),
            "mode": "markers",
            "marker": {"color": FORECAST_COLOR, "size": 8, "symbol": "diamond"},
            "yhoverformat": _HOVER_FORMAT,
        },
    ]


def build_interval_trace(reader: WarehouseReader, result: Row, hours: list[Row]) -> Trace:
    """Fill the area between `low` and `high`, with one polygon for each run of hours."""
    low, high = (build_line_trace(reader, result, hours, bound) for bound in ("low", "high"))
    points = zip(low["x"], low["y"], high["y"], strict=True)
    trace: Trace = {"x": [], "y": [], "name": _("Range"), **_INTERVAL_STYLE}
    for is_gap, run in groupby(points, key=lambda point: point[0] is None):
        x, lows, highs = zip(*run, strict=True)
        trace["x"] += [None] if is_gap else x + x[::-1]
        trace["y"] += [None] if is_gap else lows + highs[::-1]
    return trace
