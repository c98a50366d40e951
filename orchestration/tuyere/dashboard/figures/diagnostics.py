"""The reliability diagram, and the papers' diagnostics. Each function plots one table."""

from itertools import groupby
from operator import itemgetter

from tuyere.dashboard.figures.layout import (
    FORECAST_COLOR,
    MUTED_COLOR,
    TEXT_COLOR,
    WARNING_COLOR,
    Figure,
    Trace,
    build_figure,
    escape_label,
)
from tuyere.dashboard.formatting import get_label
from tuyere.dashboard.reader import Row
from tuyere.dashboard.translation import N_
from tuyere.dashboard.translation import gettext as _

_COLOR_CYCLE = [FORECAST_COLOR, WARNING_COLOR, "#35c48d", "#c792ea", TEXT_COLOR, "#ff8fa3"]
_SCREENING_MARKERS = {
    N_("Dropped"): {"color": MUTED_COLOR, "symbol": "circle-open", "size": 8},
    N_("Screened"): {"color": FORECAST_COLOR, "symbol": "circle", "size": 8},
    N_("Selected"): {"color": WARNING_COLOR, "symbol": "diamond", "size": 8},
}


def plot_reliability(rows: list[Row]) -> Figure:
    line = {"color": MUTED_COLOR, "dash": "dot"}
    traces: list[Trace] = [
        {"x": [0, 1], "y": [0, 1], "name": _("Calibrated"), "mode": "lines", "line": line}
    ]
    for name, group in groupby(rows, format_limit):
        bins = list(group)
        text = [_("{hours:.0f} h").format(hours=row["hours"]) for row in bins]
        style = {"name": name, "mode": "lines+markers", "text": text}
        traces.append(_build_trace(bins, "mean_probability", "observed_rate", **style))
    x_axis = build_axis(_("Forecast probability"), tickformat=".0%")
    y_axis = build_axis(_("Observed rate"), tickformat=".0%")
    return build_figure(traces, x_axis, y_axis, showlegend=True, colorway=_COLOR_CYCLE)


def format_limit(row: Row) -> str:
    text = _("Above {limit:g}") if row["side"] == "above_max" else _("Below {limit:g}")
    return text.format(limit=row["limit_value"])


def plot_autocorrelation(rows: list[Row]) -> Figure:
    bars = _build_trace(rows, "lag_h", "acf", type="bar", marker={"color": FORECAST_COLOR})
    y_axis = build_axis(_("Autocorrelation"), hoverformat=".2f")
    return build_figure([bars], build_axis(_("Lag, h")), y_axis)


def plot_explained_variance(rows: list[Row]) -> Figure:
    traces = []
    for block, group in groupby(rows, itemgetter("block")):
        components = list(group)
        marker = {"symbol": ["circle" if row["kept"] else "circle-open" for row in components]}
        style = {"name": escape_label(block), "mode": "lines+markers", "marker": marker}
        traces.append(_build_trace(components, "component", "cumulative_share", **style))
    x_axis = build_axis(_("Components (filled: kept)"), range=[0.5, 20.5])
    y_axis = build_axis(_("Variance explained"), tickformat=".0%", rangemode="tozero")
    return build_figure(traces, x_axis, y_axis, showlegend=True, colorway=_COLOR_CYCLE)


def plot_screening(rows: list[Row]) -> Figure:
    traces = []
    for status, marker in _SCREENING_MARKERS.items():
        features = [row for row in rows if _get_screening_status(row) == status]
        labels = [
            _("{label}, lag {hours} h").format(label=get_label(row["feature"]), hours=row["lag_h"])
            for row in features
        ]
        style = {"name": _(status), "mode": "markers", "marker": marker, "hoverinfo": "text"}
        text = [escape_label(label) for label in labels]
        traces.append(_build_trace(features, "spearman", "mic", text=text, **style))
    x_axis = build_axis(_("Spearman correlation"), range=[-1, 1])
    return build_figure(traces, x_axis, build_axis("MIC", rangemode="tozero"), showlegend=True)


def plot_elimination(rows: list[Row]) -> Figure:
    selected_rows = [row for row in rows if row["chosen"]]
    line = {"name": _("Tried"), "mode": "lines", "line": {"color": FORECAST_COLOR}}
    marker = {"color": WARNING_COLOR, "symbol": "diamond", "size": 12}
    selection = {"name": _("Chosen"), "mode": "markers", "marker": marker}
    traces = [
        _build_trace(rows, "features", "cv_score", **line),
        _build_trace(selected_rows, "features", "cv_score", **selection),
    ]
    y_axis = build_axis(_("Cross-validated R²"), hoverformat=".3f")
    return build_figure(traces, build_axis(_("Features kept")), y_axis, showlegend=True)


def _get_screening_status(row: Row) -> str:
    if row["selected"]:
        return "Selected"
    return "Screened" if row["screened"] else "Dropped"


def build_axis(title: str, **attributes: object) -> Row:
    return {"title": {"text": title, "standoff": 6}, "fixedrange": True, **attributes}


def _build_trace(rows: list[Row], x_column: str, y_column: str, **attributes: object) -> Trace:
    x, y = ([row[column] for row in rows] for column in (x_column, y_column))
    return {"x": x, "y": y, **attributes}
