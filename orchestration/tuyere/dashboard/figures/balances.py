"""The daily balances over time, and one day's Rist diagram."""

import polars as pl

from tuyere.dashboard.figures.diagnostics import build_axis
from tuyere.dashboard.figures.layout import (
    FORECAST_COLOR,
    MUTED_COLOR,
    TEXT_COLOR,
    WARNING_COLOR,
    Figure,
    build_figure,
)
from tuyere.dashboard.figures.panels import Line, Panel, format_title, plot_panels
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _

_WUSTITE_POINT = (1.29, 1.056)
"""O/C of a gas in equilibrium with wustite and iron near 950 degC, and O/Fe of wustite."""


def plot_days(reader: WarehouseReader, result: Row) -> Figure:
    """A day that is under way, or that lacks hours, has no total to plot."""

    def build_line(name: str, column: str, color: str = TEXT_COLOR) -> Line:
        days = result["days"].filter(pl.col("is_complete") | (not column.startswith("iron")))
        return Line(name, days.select("sampled_at", value=column), color)

    iron_lines = [
        build_line(_("From the burden"), "iron_from_burden_t", FORECAST_COLOR),
        build_line(_("Tapped"), "iron_tapped_t", WARNING_COLOR),
        build_line(_("From the blast"), "iron_from_blast_t"),
    ]
    iron_lines = [line for line in iron_lines if line.points["value"].count()]
    legend = "  ".join(
        f"<span style='color:{line.color}'>— {line.name}</span>" for line in reversed(iron_lines)
    )
    panels = [Panel(f"{format_title(_('Iron'), 't')}  {legend}", iron_lines)]
    for name, column, unit in (
        (_("Heat left for the hearth"), "hearth_heat_gj_t", "GJ/t"),
        (_("Direct reduction"), "direct_reduction", "%"),
        (_("Fuel ratio"), "fuel_ratio", "kg/t"),
    ):
        panels.append(Panel(format_title(name, unit), [build_line(name, column)]))
    return plot_panels(reader, result, panels)


def plot_rist(result: Row) -> Figure:
    """Plot the operating line from E, the oxygen that is not the ore's, to A, the top gas."""

    def build_line(row: Row, name: str, **attributes: object) -> Row:
        y = [-row["rist_y_f"] - row["rist_y_b"], row["rist_y_a"]]
        return {"x": [0, row["rist_x_a"]], "y": y, "name": name, **attributes}

    day = result["day"]
    mean = result["days"].select(pl.col("^rist_.*$").mean()).row(0, named=True)
    labels = {"mode": "lines+markers+text", "textfont": {"color": TEXT_COLOR}}
    traces = [
        build_line(
            mean, _("Period's mean"), mode="lines", line={"color": MUTED_COLOR, "dash": "dot"}
        ),
        build_line(
            day,
            str(day["day"]),
            line={"color": FORECAST_COLOR},
            text=["E", "A"],
            textposition=["bottom right", "middle right"],
            **labels,
        ),
        {
            "x": [_WUSTITE_POINT[0]],
            "y": [_WUSTITE_POINT[1]],
            "name": _("Wustite equilibrium"),
            "marker": {"color": WARNING_COLOR, "symbol": "diamond", "size": 8},
            "text": ["W"],
            "textposition": "middle right",
            **labels,
            "mode": "markers+text",
        },
    ]
    zero_line = {"zeroline": True, "zerolinecolor": MUTED_COLOR, "hoverformat": ".2f"}
    x_axis = build_axis("O/C", range=[-0.02, 2], dtick=0.5, hoverformat=".2f")
    return build_figure(traces, x_axis, build_axis("O/Fe", **zero_line), showlegend=True)
