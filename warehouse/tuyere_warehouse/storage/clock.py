"""The pipeline's current time: the last closed hour of each furnace."""

from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

LAST_CLOSED_HOURS = """(
    select
        furnace,
        min(hour_end) as first_hour_end,
        max(hours.hour_end) as hour_end,
        arg_max(hours.stopped, hours.hour_end) as stopped,
        max(hours.hour_end) filter (not hours.stopped) as last_running_hour_end
    from dwd_furnace_hourly as hours
    group by furnace
)"""
"""A subquery with one row for each furnace that has a closed hour."""


def get_last_closed_hours(db: DuckDBPyConnection) -> dict[str, datetime]:
    """Return the end of each furnace's last closed hour in UTC, ordered by furnace."""
    rows = db.sql(f"select furnace, epoch(hour_end) from {LAST_CLOSED_HOURS} order by furnace")
    return {furnace: datetime.fromtimestamp(seconds, UTC) for furnace, seconds in rows.fetchall()}
