"""The grade caps that critical events impose."""

import polars as pl

from tuyere_ml.events.kinds import HOUR
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.storage import results

GRADE_CAPS = {
    "hanging": "D",
    "channelling": "D",
    "cold_hearth": "D",
    "hot_spot": "D",
    "water_leak": "D",
    "slip": "C",
    "wind_cut": "C",
    "hot_hearth": "C",
    "skull_loss": "C",
}


def read_event_caps(plant: Plant, furnace: str) -> pl.DataFrame:
    """Return `hour_end, parameter, grade, detail` for each hour in which an event was critical.

    `parameter` is the event's kind. The frame has no columns if there is no event at all.
    """
    events = results.read_result(plant.paths, "events")
    if events.is_empty():
        return events

    def to_local(time: pl.Expr) -> pl.Expr:
        return time.dt.convert_time_zone(plant.settings.timezone)

    def to_hour_end(time: pl.Expr) -> pl.Expr:
        hour_start = to_local(time - pl.duration(microseconds=1)).dt.truncate("1h")
        return hour_start.dt.convert_time_zone("UTC") + HOUR

    last_at = pl.max_horizontal("critical_at", "last_at")
    return (
        events.filter(pl.col("kind").is_in(list(GRADE_CAPS)), furnace=furnace, severity="critical")
        .select(
            hour_end=pl.datetime_ranges(
                to_hour_end(pl.col("critical_at")), to_hour_end(last_at), HOUR
            ),
            parameter="kind",
            grade=pl.col("kind").replace_strict(GRADE_CAPS, return_dtype=pl.String),
            detail=to_local(pl.col("started_at")).dt.strftime("since %Y-%m-%d %H:%M"),
        )
        .explode("hour_end")
        .unique(["hour_end", "parameter"], keep="first", maintain_order=True)
    )
