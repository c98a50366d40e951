"""Sparklines as SVG paths, for tiles that are too small to justify a Plotly chart."""

from datetime import datetime

from tuyere.dashboard.reader import HOUR, Row

_VIEWBOX_SIZE = 100
_MIN_RELATIVE_RANGE = 0.1
"""Minimum y range as a fraction of the midpoint, so that noise on a steady value stays flat."""


def build_sparkline_path(hours: list[Row], start: datetime, end: datetime) -> str:
    """Return the `d` attribute of a path in a square viewBox, with a gap at each missing hour."""
    values = [row["value"] for row in hours]
    midpoint = (min(values) + max(values)) / 2
    y_range = max(max(values) - min(values), _MIN_RELATIVE_RANGE * abs(midpoint)) or 1
    commands = []
    previous_hour_end: datetime | None = None
    for row in hours:
        x = _VIEWBOX_SIZE * ((row["hour_end"] - start) / (end - start))
        y = _VIEWBOX_SIZE * (0.5 - (row["value"] - midpoint) / y_range)
        is_contiguous = previous_hour_end and row["hour_end"] - previous_hour_end <= HOUR
        # The zero-length segment `h0` draws an isolated point as a dot.
        commands.append(f"{'L' if is_contiguous else 'M'}{x:z.1f} {y:z.1f}h0")
        previous_hour_end = row["hour_end"]
    return "".join(commands)
