"""Time-series figures of the score, parameters, tags and forecast outcomes.

`result` is a view's query result, with the period in `from` and `to`, and its `stoppages`.
"""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from tuyere.dashboard.event_text import format_event_name
from tuyere.dashboard.figures.layout import (
    ALIGNED_MARGIN,
    ERROR_COLOR,
    FORECAST_COLOR,
    MUTED_COLOR,
    WARNING_COLOR,
    Figure,
    Trace,
    build_cursor_shapes,
    build_figure,
    build_stoppage_shapes,
    build_time_axis,
    escape_label,
)
from tuyere.dashboard.figures.traces import (
    build_forecast_traces,
    build_interval_trace,
    build_line_trace,
)
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _
from tuyere_ml.scoring.grades import GRADES

_GRADE_COLORS = {
    "A+": "#35c48d",
    "A": "#35c48d",
    "B+": "#c9cf5a",
    "B": "#f2c14e",
    "C": "#ff9147",
    "D": "#ff5d5d",
}
_X_PADDING_FRACTION = 1 / 80
_Y_PADDING_FRACTION = 0.08
_SCORE_AXIS_INCLUDES = 0.55
"""The score axis always reaches this value, so that the grade C band is visible."""
_SCORE_AXIS_PADDING = 0.05
_MAX_ASSAY_GAP_HOURS = 6
_MAX_RECORD_GAP_HOURS = 24


def plot_score(
    reader: WarehouseReader, result: Row, selected_hour: datetime | None = None
) -> Figure:
    hours, forecasts = result["scores"], result.get("forecasts", [])
    lower_bounds = [row["low"] for row in forecasts if row["low"] is not None]
    min_score = min([_SCORE_AXIS_INCLUDES, *(row["score"] for row in hours), *lower_bounds])
    axis_min = max(0.0, min_score - _SCORE_AXIS_PADDING)
    bands, band_labels = _build_grade_bands(axis_min)
    traces = [
        *build_forecast_traces(reader, forecasts, hours, "score"),
        build_line_trace(reader, result, hours, "score", name=_("Score"), cliponaxis=False),
        _build_event_trace(reader, result, axis_min),
    ]
    y_axis = {"range": [axis_min, 1.005], "tickvals": [0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1]}
    shapes = bands + build_cursor_shapes(reader, selected_hour)
    return _build_time_figure(
        reader, result, traces, y_axis, shapes, forecasts, annotations=band_labels
    )


def plot_trend(
    reader: WarehouseReader, result: Row, trend: Row, selected_hour: datetime | None = None
) -> Figure:
    """Plot a parameter's `hours` with its `min`, `max` and `forecasts`, where present."""
    hours, forecasts = trend["hours"], trend.get("forecasts", [])
    limits = [trend[key] for key in ("min", "max") if trend.get(key) is not None]
    limit_style = {"type": "line", "line": {"color": WARNING_COLOR, "width": 1, "dash": "dash"}}
    shapes = [{"xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, **limit_style} for y in limits]
    shapes += build_cursor_shapes(reader, selected_hour)
    traces = [
        *build_forecast_traces(reader, forecasts, hours, "value"),
        build_line_trace(reader, result, hours, "value", _MAX_ASSAY_GAP_HOURS, name=_("Measured")),
    ]
    bounds = [row[key] for row in forecasts for key in ("low", "high") if row[key] is not None]
    y_axis = _fit_axis([row["value"] for row in hours] + limits + bounds) | {"nticks": 5}
    return _build_time_figure(reader, result, traces, y_axis, shapes, forecasts)


def plot_raw_and_cleaned(
    reader: WarehouseReader, result: Row, selected_hour: datetime | None
) -> Figure:
    """Plot a tag. Raw outliers are left off the y axis, or they would flatten the cleaned line."""
    hours = result["tag"]["hours"]
    cleaned = [row["value"] for row in hours if row["value"] is not None]
    low, high = min(cleaned, default=0), max(cleaned, default=0)
    margin = 2 * (high - low) if cleaned else math.inf
    raw = [row["raw_value"] for row in hours if row["raw_value"] is not None]
    raw_inliers = [value for value in raw if low - margin <= value <= high + margin]
    max_gap_hours = 1 if result["tag"]["kind"] == "sensor" else _MAX_RECORD_GAP_HOURS
    build_line = partial(build_line_trace, reader, result, hours, max_gap_hours=max_gap_hours)
    traces = [
        build_line("raw_value", name=_("As delivered"), color=WARNING_COLOR),
        build_line("value", name=_("Cleaned")),
    ]
    y_axis, shapes = _fit_axis(cleaned + raw_inliers), build_cursor_shapes(reader, selected_hour)
    return _build_time_figure(reader, result, traces, y_axis, shapes, showlegend=True)


def plot_outcomes(reader: WarehouseReader, result: Row) -> Figure:
    build_line = partial(build_line_trace, reader, result, result["hours"])
    dotted_style = {"dash": "dot", "width": 1}
    traces = [
        build_interval_trace(reader, result, result["hours"]),
        build_line(
            "persistence", name=_("Persistence"), color=MUTED_COLOR, line_style=dotted_style
        ),
        build_line("forecast", name=_("Forecast"), color=FORECAST_COLOR),
        build_line("actual", _MAX_ASSAY_GAP_HOURS, name=_("Actual")),
    ]
    return _build_time_figure(reader, result, traces, {}, showlegend=True)


def _build_event_trace(reader: WarehouseReader, result: Row, y: float) -> Trace:
    """Mark the start of each furnace event at the height `y`. Stoppages are shaded instead."""
    events = [
        event
        for event in result.get("events", [])
        if event["kind"] not in ("instrument_fault", "stoppage")
        and event["started_at"] >= result["from"]
    ]
    colors = [ERROR_COLOR if event["severity"] == "critical" else WARNING_COLOR for event in events]
    return {
        "x": [reader.format_naive(event["started_at"]) for event in events],
        "y": [y] * len(events),
        "text": [escape_label(format_event_name(event)) for event in events],
        "mode": "markers",
        "marker": {"symbol": "triangle-up", "size": 12, "color": colors, "line": {"width": 0}},
        "hovertemplate": "%{text}<extra></extra>",
        "cliponaxis": False,
    }


def _build_time_figure(
    reader: WarehouseReader,
    result: Row,
    traces: list[Trace],
    y_axis: Row,
    shapes: Sequence[Row] = (),
    forecasts: Sequence[Row] = (),
    **layout: Any,
) -> Figure:
    """Shade the stoppages, and extend the time axis to the last of `forecasts`."""
    start, end = result["from"], max([result["to"], *(row["hour_end"] for row in forecasts)])
    return build_figure(
        traces,
        build_time_axis(reader, start, end + (end - start) * _X_PADDING_FRACTION),
        y_axis,
        hovermode="x unified",
        shapes=[*shapes, *build_stoppage_shapes(reader, result, end)],
        margin=ALIGNED_MARGIN,
        **layout,
    )


def _build_grade_bands(axis_min: float) -> tuple[list[Row], list[Row]]:
    """Return the background shapes and the annotations of the grades above `axis_min`."""
    shapes, annotations, top = [], [], 1.0
    for grade, lower_bound in GRADES.items():
        bottom, color = max(lower_bound, axis_min), _GRADE_COLORS[grade]
        if bottom < top:
            fill = {"fillcolor": color, "opacity": 0.14 if grade == "A+" else 0.09}
            bounds = {"xref": "paper", "x0": 0, "x1": 1, "y0": bottom, "y1": top}
            shapes.append({"type": "rect", "layer": "below", "line": {"width": 0}} | fill | bounds)
            position = {"xref": "paper", "x": 1, "xanchor": "left", "y": (bottom + top) / 2}
            annotations.append(
                {"text": grade, "showarrow": False, "font": {"color": color}} | position
            )
        top = bottom
    return shapes, annotations


def _fit_axis(values: list[float]) -> Row:
    """Return a padded axis range, or leave it to Plotly if `values` span no range."""
    if not values or min(values) == max(values):
        return {}
    padding = (max(values) - min(values)) * _Y_PADDING_FRACTION
    return {"range": [min(values) - padding, max(values) + padding]}
