"""Read-only access to the published warehouse. Timestamps stay in UTC until they are formatted."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import polars.selectors as cs

from tuyere.dashboard.formatting import CATALOG, MISSING_VALUE
from tuyere.dashboard.translation import gettext
from tuyere_warehouse.config.vocabulary import Parameter
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage.published import connect_warehouse, load_log, overlay_operator_records

type Row = dict[str, Any]
HOUR = timedelta(hours=1)
ALERTS = """(
    select
        alerts.*,
        state = 'raised' and id = max(id) over (partition by furnace, kind, subject) as is_firing,
        if(state = 'raised', last(if(state = 'cleared', "at", null) ignore nulls) over (
            partition by furnace, kind, subject order by id desc
        ), null) as cleared_at,
        acknowledged_by,
        acknowledged_at
    from (
        from ads_alerts union all by name
        select * exclude (held, sent) from alert_log
        where not held and id > (select coalesce(max(id), 0) from ads_alerts)
    ) as alerts
    left join (
        select alert_id as id, arg_min(author, recorded_at) as acknowledged_by,
            min(recorded_at) as acknowledged_at
        from ads_operator_records where action = 'acknowledge' group by alert_id
    ) using (id)
)"""
"""`ads_alerts` and the rows logged since it was published, such as that of a failed run."""


class WarehouseReader:
    """A connection to one published copy, with the plant's time zone and furnaces."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, paths: PlantPaths) -> None:
        self.connection, self.paths = connection, paths
        overlay_operator_records(connection, paths)
        if not load_log(connection, paths.results / "alerts" / "all.parquet", "alert_log"):
            connection.execute(
                "create temp view alert_log as select 0 as id, true as held, null as sent"
            )
        self.plant = self.fetch_all("select name, timezone, simulated from udm_plant")[0]
        self.timezone = ZoneInfo(self.plant["timezone"])
        parameters = self.fetch_all("from udm_parameters")
        self.catalog = {row["parameter"]: Parameter(**row) for row in parameters}
        self.furnaces = self.fetch_all(
            "select furnace, coalesce(label, furnace) as label from udm_furnaces"
        )

    def fetch_frame(self, sql: str, *parameters: object) -> pl.DataFrame:
        """Run `sql`. Timestamps are converted to UTC, and NaN and infinity to null."""
        frame = self.connection.sql(sql, params=parameters).pl()
        return frame.with_columns(
            cs.datetime().dt.convert_time_zone("UTC"),
            pl.when(cs.float().is_finite()).then(cs.float()),
        )

    def fetch_all(self, sql: str, *parameters: object) -> list[Row]:
        return self.fetch_frame(sql, *parameters).to_dicts()

    def fetch_one(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.fetch_all(sql, *parameters)), None)

    def to_utc(self, timestamp: datetime) -> datetime:
        """Convert to UTC, interpreting a naive `timestamp` in the plant's time zone."""
        return timestamp.replace(tzinfo=timestamp.tzinfo or self.timezone).astimezone(UTC)

    def format_time(self, timestamp: datetime | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
        """Format in plant time, with the zone abbreviation where DST makes the time ambiguous.

        A `pattern` with a month's name has a translation.
        """
        if timestamp is None:
            return MISSING_VALUE
        local, pattern = timestamp.astimezone(self.timezone), gettext(pattern)
        is_ambiguous = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
        return local.strftime(f"{pattern} %Z" if is_ambiguous and "%M" in pattern else pattern)

    def format_naive(self, timestamp: datetime) -> str:
        """Format in plant time without an offset, as Plotly and datetime-local inputs require."""
        return timestamp.astimezone(self.timezone).strftime("%Y-%m-%dT%H:%M")

    def format_iso(self, value: date) -> str:
        """Format as ISO 8601. A datetime gets the plant's UTC offset."""
        local = value.astimezone(self.timezone) if isinstance(value, datetime) else value
        return local.isoformat()


@contextmanager
def open_reader(paths: PlantPaths) -> Iterator[WarehouseReader]:
    with connect_warehouse(paths, is_isolated=True) as connection:
        reader = WarehouseReader(connection, paths)
        with CATALOG.set(reader.catalog):
            yield reader
