"""Heat maps of the temperature block in `result`, colored by deviation from each point's median."""

import re
from collections import defaultdict

from tuyere.dashboard.figures.layout import (
    TEXT_COLOR,
    Figure,
    Trace,
    build_cursor_shapes,
    build_figure,
    build_time_axis,
    escape_label,
)
from tuyere.dashboard.reader import HOUR, Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _

# A diverging blue-orange scale, which is safe for red-green color blindness.
_COLOR_SCALE = [[0, "#1b7be0"], [0.5, "#2c3540"], [1, "#e0620d"]]
_MIN_COLOR_LIMIT_DEGREES = 5
_COLOR_LIMIT_QUANTILE = 0.995
_MAX_LABELED_POINTS = 30
_OUTLINE_STYLES = {
    "hottest_point": {"color": "#fff", "width": 3},
    "largest_rise": {"color": "#fff", "width": 2, "dash": "dot"},
}


def plot_shell(result: Row) -> Figure:
    """Plot the unrolled furnace shell at one hour, with a row for each level."""
    points = result["points"]
    levels = _group_by_level(points)
    positions = sorted({position for level in levels.values() for position in level})
    grid = [
        [points[level[position]] if position in level else None for position in positions]
        for level in levels.values()
    ]
    trace = _build_heatmap_trace(
        points,
        x=[str(position) for position in positions],
        y=[escape_label(level) for level in levels],
        z=[[point and _compute_deviation(point["value"], point) for point in row] for row in grid],
        text=[[_format_cell(point) for point in row] for row in grid],
        texttemplate="%{text}",
        textfont={"color": "#fff"},
        hovertemplate="%{y} %{x}: %{text} (" + _("%{z:+} from usual") + ")<extra></extra>",
        xgap=2,
        ygap=2,
    )
    axis = {"type": "category", "showgrid": False, "fixedrange": True}
    outlines = [
        {"type": "rect", "x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5, "line": line}
        for key, line in _OUTLINE_STYLES.items()
        for y, row in enumerate(grid)
        for x, point in enumerate(row)
        if point and point is result[key]
    ]
    return build_figure([trace], axis, axis, shapes=outlines)


def plot_history(reader: WarehouseReader, result: Row) -> Figure:
    """Plot each point's maximum in each time column. Large blocks get one tick for each level."""
    points = result["points"]
    if len(points) <= _MAX_LABELED_POINTS:
        tick_labels = {index: point["label"] for index, point in enumerate(points)}
    else:
        tick_labels = {
            sorted(indexes.values())[len(indexes) // 2]: level
            for level, indexes in _group_by_level(points).items()
        }
    half_column = result["column_hours"] * HOUR / 2
    trace = _build_heatmap_trace(
        points,
        x=[reader.format_naive(end - half_column) for end in result["columns"]],
        meta=[reader.format_iso(end) for end in result["columns"]],
        z=[[_compute_deviation(value, point) for value in point["hottest"]] for point in points],
        y=[escape_label(f"{point['label']} ({point['feed']})") for point in points],
        hovertemplate="%{y}<br>%{x}: " + _("%{z:+} from usual") + "<extra></extra>",
    )
    x_axis = build_time_axis(reader, result["from"], result["to"]) | {"showgrid": False}
    y_axis = {
        "type": "category",
        "showgrid": False,
        "tickvals": list(tick_labels),
        "ticktext": [escape_label(label) for label in tick_labels.values()],
    }
    shapes = build_cursor_shapes(reader, result["hour_end"] - HOUR / 2, TEXT_COLOR)
    return build_figure([trace], x_axis, y_axis, shapes=shapes)


def _group_by_level(points: list[Row]) -> dict[str, dict[int, int]]:
    """Map level and position to an index into `points`. A label's last number is its position."""
    levels: dict[str, dict[int, int]] = defaultdict(dict)
    for index, point in enumerate(points):
        match = re.fullmatch(r"(.*?)[\s_#.-]*(\d{1,3})\D*", point["label"])
        level, position = (match[1], int(match[2])) if match else (point["label"], 1)
        if position in levels[level]:
            level = f"{point['label']} ({point['feed']})"
        levels[level][position] = index
    return levels


def _compute_deviation(value: float | None, point: Row) -> float | None:
    return None if value is None or point["usual"] is None else round(value - point["usual"], 1)


def _format_cell(point: Row | None) -> str:
    return f"{point['value']:.0f}" if point and point["value"] is not None else ""


def _build_heatmap_trace(points: list[Row], **attributes: object) -> Trace:
    """Limit the color scale at a quantile of the deviations, so that outliers do not stretch it."""
    deviations = sorted(
        abs(value - point["usual"])
        for point in points
        for value in point["hottest"]
        if value is not None
    )
    quantile = deviations[int(_COLOR_LIMIT_QUANTILE * len(deviations))] if deviations else 0
    color_limit = max(_MIN_COLOR_LIMIT_DEGREES, quantile)
    return {
        "type": "heatmap",
        "hoverongaps": False,
        "colorscale": _COLOR_SCALE,
        "zmin": -color_limit,
        "zmax": color_limit,
        "colorbar": {"thickness": 10, "outlinewidth": 0, "tickformat": "+~r", "xpad": 4},
        **attributes,
    }
