"""Colors, axes and layout shared by all figures."""

import html
from datetime import datetime, timedelta
from typing import Any

from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _

type Figure = dict[str, Any]
type Trace = dict[str, Any]

TEXT_COLOR = "#e8edf2"
MUTED_COLOR = "#9aa7b4"
FORECAST_COLOR = "#5cb8ff"
WARNING_COLOR = "#ffb454"
ERROR_COLOR = "#ff6b6b"
ALIGNED_MARGIN = {"l": 62, "r": 32, "t": 8, "b": 8}
"""Shared by all time-series figures, so that the time axes of stacked charts align."""
_STOPPAGE_COLOR = "rgba(154,167,180,0.3)"
_GRID_COLOR = "#2a3441"
_PANEL_COLOR = "#171e27"
_TRANSPARENT = "rgba(0,0,0,0)"
_DAY_MS = 86_400_000
_MIN_PERIOD_WITH_YEAR_TICKS = timedelta(days=60)


def escape_label(text: str) -> str:
    """Escape `text`, because Plotly interprets HTML tags and entities in every label."""
    return html.escape(text, quote=False)


def build_figure(traces: list[Trace], x_axis: Row, y_axis: Row, **layout: Any) -> Figure:
    axis_defaults = {
        "gridcolor": _GRID_COLOR,
        "linecolor": _GRID_COLOR,
        "zeroline": False,
        "automargin": True,
        "ticks": "",
    }
    y_axis_defaults = {"fixedrange": True, "exponentformat": "none", "ticksuffix": " "}
    layout_defaults = {
        "paper_bgcolor": _TRANSPARENT,
        "plot_bgcolor": _TRANSPARENT,
        "font": {"color": MUTED_COLOR, "family": "system-ui, sans-serif"},
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hoverlabel": {
            "bgcolor": _PANEL_COLOR,
            "bordercolor": _GRID_COLOR,
            "font": {"color": TEXT_COLOR},
        },
        "xaxis": axis_defaults | x_axis,
        "yaxis": axis_defaults | y_axis_defaults | y_axis,
    }
    return {"data": traces, "layout": layout_defaults | layout}


def build_time_axis(reader: WarehouseReader, start: datetime, end: datetime) -> Row:
    day_format = _("%-d %b")
    date_format = day_format if end - start < _MIN_PERIOD_WITH_YEAR_TICKS else f"{day_format}\n%Y"
    return {
        "type": "date",
        "range": [reader.format_naive(start), reader.format_naive(end)],
        "hoverformat": "%Y-%m-%d %H:%M",
        "tickangle": 0,
        "tickformatstops": [
            {"dtickrange": [0, _DAY_MS - 1], "value": f"%H:%M\n{day_format}"},
            {"dtickrange": [_DAY_MS, None], "value": date_format},
        ],
    }


def build_band_shape(reader: WarehouseReader, start: datetime, end: datetime, color: str) -> Row:
    x0, x1 = map(reader.format_naive, (start, end))
    bounds = {"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "rect", "layer": "below", "fillcolor": color, "line": {"width": 0}, **bounds}


def build_stoppage_shapes(reader: WarehouseReader, result: Row, end: datetime) -> list[Row]:
    """Shade the `stoppages` of a view's `result`, from its `from` to `end`."""
    return [
        build_band_shape(
            reader,
            max(stoppage["started_at"], result["from"]),
            min(stoppage["ended_at"] or end, end),
            _STOPPAGE_COLOR,
        )
        for stoppage in result["stoppages"]
    ]


def build_cursor_shapes(
    reader: WarehouseReader, timestamp: datetime | None, color: str = FORECAST_COLOR
) -> list[Row]:
    """Return a vertical line at `timestamp`, or no shape if it is None."""
    if timestamp is None:
        return []
    x = reader.format_naive(timestamp)
    bounds = {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    return [{"type": "line", "line": {"color": color, "width": 1.5}, **bounds}]
