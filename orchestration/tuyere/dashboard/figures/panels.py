"""Stacked panels of series that share one time axis."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from tuyere.dashboard.event_text import format_signal_name
from tuyere.dashboard.figures.layout import (
    ALIGNED_MARGIN,
    FORECAST_COLOR,
    MUTED_COLOR,
    TEXT_COLOR,
    WARNING_COLOR,
    Figure,
    Trace,
    build_band_shape,
    build_cursor_shapes,
    build_figure,
    build_stoppage_shapes,
    build_time_axis,
    escape_label,
)
from tuyere.dashboard.formatting import format_number, format_unit
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.translation import N_
from tuyere.dashboard.translation import gettext as _

_TITLE_FRACTION = 0.2
"""The share of a panel's height that its title takes."""
_GAP_FACTOR = 4
"""A line breaks where two points are this many typical intervals apart."""
_MAX_MARKED_POINTS = 100
_EVENT_COLOR = "rgba(255,107,107,0.16)"
_RESOLUTION_LABELS = {"hour": N_("hourly"), "sample": N_("each sample")}


class Line(NamedTuple):
    name: str
    points: pl.DataFrame
    """`sampled_at, value`, in order of time."""
    color: str = TEXT_COLOR
    is_held: bool = False
    """Each value holds until the next one."""


class Panel(NamedTuple):
    title: str
    lines: list[Line]
    level: float | None = None
    """A value to draw as a dashed line."""


def plot_trends(reader: WarehouseReader, result: Row) -> Figure:
    panels = []
    for series in result["series"]:
        is_held = series["resolution"] == "change"
        lines = [Line(series["label"], series["points"], is_held=is_held)]
        if result["compare"]:
            shifted_time = pl.col("sampled_at") + (result["from"] - result["compare"])
            points = series["compared"].with_columns(shifted_time)
            name = _("From {time}").format(time=reader.format_time(result["compare"]))
            lines.insert(0, Line(name, points, WARNING_COLOR, is_held))
        resolution = _(_RESOLUTION_LABELS.get(series["resolution"], ""))
        panels.append(Panel(format_title(series["label"], series["unit"], resolution), lines))
    return plot_panels(reader, result, panels, build_stoppage_shapes(reader, result, result["to"]))


def plot_event(reader: WarehouseReader, result: Row) -> Figure:
    panels = []
    for signal in result["signals"]:
        name = signal.get("label") or format_signal_name(signal)
        usual = signal.get("usual")
        note = "" if usual is None else _("usual {value}").format(value=format_number(usual))
        lines = [] if signal["points"].is_empty() else [Line(name, signal["points"])]
        panels.append(Panel(format_title(name, signal["unit"], note), lines, usual))
    event = result["event"]
    end = min(event["ended_at"] or result["to"], result["to"])
    shapes = [
        build_band_shape(reader, event["started_at"], end, _EVENT_COLOR),
        *build_cursor_shapes(reader, event["detected_at"], WARNING_COLOR),
    ]
    return plot_panels(reader, result, panels, shapes)


def plot_drift(reader: WarehouseReader, result: Row) -> Figure:
    panels = [
        Panel(
            format_title(series["label"], series["unit"]),
            [Line(series["label"], series["points"])],
            series["usual"],
        )
        for series in result["series"]
    ]
    return plot_panels(reader, result, panels)


def format_title(label: str, unit: str | None, note: str = "") -> str:
    """Return Plotly markup, with `label` and `unit` escaped."""
    details = " · ".join(filter(None, [format_unit(unit), note]))
    title = f"<b>{escape_label(label)}</b>"
    return f"{title}  <span style='color:{MUTED_COLOR}'>{escape_label(details)}</span>"


def plot_panels(
    reader: WarehouseReader, result: Row, panels: list[Panel], shapes: Sequence[Row] = ()
) -> Figure:
    """Plot `panels` from top to bottom, over the period of `result`."""
    x_axis = build_time_axis(reader, result["from"], result["to"]) | {"anchor": "free"}
    spike = {"spikemode": "across", "spikethickness": 1, "spikecolor": MUTED_COLOR}
    figure = build_figure(
        [],
        x_axis | spike,
        {"nticks": 5},
        hovermode="x unified",
        hoversubplots="axis",
        margin=ALIGNED_MARGIN | {"r": 12},
        shapes=list(shapes),
        annotations=[],
    )
    layout, y_axis = figure["layout"], figure["layout"]["yaxis"]
    for index, panel in enumerate(panels):
        suffix = str(index + 1) if index else ""
        bottom = 1 - (index + 1) / len(panels)
        top = bottom + (1 - _TITLE_FRACTION) / len(panels)
        layout[f"yaxis{suffix}"] = y_axis | {"domain": [max(0, bottom), top]}
        figure["data"] += [_build_trace(reader, line, f"y{suffix}") for line in panel.lines]
        position = {"xref": "paper", "x": 0, "yref": "paper", "y": top, "yanchor": "bottom"}
        layout["annotations"].append(
            {"text": panel.title, "showarrow": False, "font": {"color": TEXT_COLOR}} | position
        )
        if panel.level is not None:
            figure["data"].append(_build_level_trace(reader, result, panel.level, f"y{suffix}"))
    return figure


def _build_level_trace(reader: WarehouseReader, result: Row, level: float, y_axis: str) -> Trace:
    """A trace, unlike a shape, is always within the automatic range of its axis."""
    bounds: list[datetime] = [result["from"], result["to"]]
    return {
        "x": list(map(reader.format_naive, bounds)),
        "y": [level, level],
        "yaxis": y_axis,
        "mode": "lines",
        "line": {"color": FORECAST_COLOR, "width": 1.5, "dash": "dash"},
        "hoverinfo": "skip",
    }


def _build_trace(reader: WarehouseReader, line: Line, y_axis: str) -> Trace:
    time = pl.col("sampled_at")
    points = line.points.select(time, pl.col("value").round_sig_figs(6)).drop_nulls()
    if not line.is_held:
        # A downsampled series has uneven intervals, so the upper quartile stands for the typical.
        max_gap = _GAP_FACTOR * time.diff().quantile(0.75, "lower")
        breaks = points.filter(time.diff() > max_gap).select(time - timedelta(microseconds=1))
        points = pl.concat([points, breaks], how="diagonal").sort("sampled_at")
    is_missing = pl.col("value").is_null()
    is_isolated = is_missing.shift(1, fill_value=True) & is_missing.shift(-1, fill_value=True)
    is_sparse = points.height <= _MAX_MARKED_POINTS
    isolated = points.select(is_isolated & ~is_missing).to_series()
    local_times = points["sampled_at"].dt.convert_time_zone(reader.timezone.key)
    return {
        "x": local_times.dt.strftime("%Y-%m-%dT%H:%M").to_list(),
        "y": points["value"].to_list(),
        "yaxis": y_axis,
        "name": escape_label(line.name),
        "mode": "lines+markers" if is_sparse or isolated.any() else "lines",
        "marker": {
            "size": 4 if is_sparse else (4 * isolated.cast(int)).to_list(),
            "line": {"width": 0},
        },
        "line": {"color": line.color, "width": 1.5, "shape": "hv" if line.is_held else "linear"},
        "yhoverformat": ".4~r",
    }
