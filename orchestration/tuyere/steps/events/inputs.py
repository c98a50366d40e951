"""Read one furnace's inputs for event detection from the build database."""

from datetime import datetime

import duckdb
import polars as pl

from tuyere_ml.events.kinds import ASSAY_PARAMETERS, SENSOR_PARAMETERS
from tuyere_ml.events.signals import HISTORY_HOURS, EventInputs

_TAGS = """
    with feeds as (
        select feed, max(last_ms) as last_ms, bool_or(is_change_only) as is_change_only
        from private.int_partitions where furnace = $furnace group by feed
    )
    select tag_id, feed, tag, parameter, circuit, kind = 'sensor' as is_sensor,
        if(is_sensor, greatest(period_ms, 60000), 3600000) as period,
        is_sensor and coalesce(is_change_only, false) as is_change_only,
        make_timestamptz(last_ms * 1000) as last_sample_at
    from udm_tags left join feeds using (feed)
    where furnace = $furnace and parameter in $parameters
    -- Manual entries are used only for a parameter that has no sensor.
    qualify is_sensor = bool_or(is_sensor) over (partition by parameter)
    order by feed, tag
"""
_SELECT_BATCH = """
    set variable batch = (
        select {
            day_ids: list(distinct day_id),
            paths: list(path order by path),
            files: list(getvariable('kept_directory') || 'raw/' || path order by path)
        }
        from private.int_partitions where furnace = $furnace and path in $paths
    )
"""
_PARTITIONS = """
    select path from private.int_partitions
    where furnace = $furnace and layout = 'minutes' and feed in $feeds
        and last_ms > epoch_ms($start::timestamptz) - 60000
        and first_ms <= epoch_ms($end::timestamptz)
"""
_SENSOR_SAMPLES = """
    select tag_id, sampled_at, known_at, value from private.int_cleaned_minutes as minutes
    anti join (from dwd_instrument_faults where kind not in ('dead', 'beyond_limits')) as faults
        on minutes.tag_id = faults.tag_id and sampled_at >= faults.detected_at
            and sampled_at <= coalesce(faults.ended_at, 'infinity')
    where tag_id in (select tag_id from event_tags) and sampled_at > $start and sampled_at <= $end
"""
_MANUAL_SAMPLES = """
    select tag_id, sampled_at, max(known_at) as known_at, median(value) as value
    from ads_input_assays inner join event_tags using (feed, tag)
    where furnace = $furnace and sampled_at > $start and sampled_at <= $end
    group by all
"""
_HOURS = f"""
    with hours as not materialized (
        select tag_id, hour_end, value, spread from dwd_known_hourly
        where furnace = $furnace and hour_end <= $end and tag_id in (select tag_id from event_tags)
    ),
    history as (
        select distinct hour_end from hours where hour_end <= $start
        order by hour_end desc limit {HISTORY_HOURS}
    )
    from hours where hour_end >= (select coalesce(min(hour_end), $start) from history)
"""
_ASSAYS = """
    select parameter, sampled_at, known_at, value from ads_input_assays
    where furnace = $furnace and parameter in $parameters
    union all
    -- Some plants export the metal's analysis or a pyrometer among their sensors.
    select parameter, hour_end, hour_end, value from dwd_known_hourly
    inner join (from udm_tags where kind = 'sensor' and parameter in $parameters)
        using (furnace, tag_id)
    where furnace = $furnace
"""
# Tags of one feed that fail together are one event.
_INSTRUMENT_FAULTS = """
    select
        'instrument_fault' as kind,
        if(count(*) = 1, min(tag), count(*) || ' tags of ' || feed) as subject,
        min(started_at) as started_at,
        detected_at,
        if(count(ended_at) = count(*), max(ended_at), null) as ended_at,
        'warning' as severity,
        false as needs_confirmation,
        array_to_string(list(tag order by tag)[:5], ', ') || if(count(*) > 5, ' and others', '')
            || ': ' || min(detail) || '.' as note
    from dwd_instrument_faults as faults where furnace = $furnace
    group by feed, faults.kind, detected_at
"""
_CHECKSUMS = """
    with inputs as (
        select first_ms as time_ms, hash(path, modified_ms, tie_rank) as checksum
        from private.int_partitions
        where furnace = $furnace and layout = 'minutes'
        union all
        select epoch_ms(sampled_at), hash(tag_id, sampled_at, known_at, value)
        from ads_input_assays inner join event_tags using (feed, tag) where furnace = $furnace
        union all
        -- The baseline leaves out logged stoppages.
        select unnest([epoch_ms(started_at), epoch_ms(ended_at)]), hash(started_at)
        from dwd_stoppages where furnace = $furnace and source = 'log'
        union all
        select unnest([epoch_ms(detected_at), epoch_ms(ended_at)]), hash(tag_id, detected_at)
        from dwd_instrument_faults semi join event_tags using (tag_id)
    )
    select make_timestamptz(time_ms // 3600000 * 3600000000) as time,
        hash(list(checksum order by checksum)) as checksum
    from inputs where time_ms is not null group by all
"""


class FurnaceReader:
    """Queries for one furnace. Creating a reader invalidates the connection's previous one."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, furnace: str) -> None:
        self.connection, self.furnace = connection, furnace
        tags = self._query(_TAGS, parameters=list(SENSOR_PARAMETERS))
        self.tags = tags.with_columns(pl.col("period").cast(pl.Duration("ms")))
        # Unlike `register`, this is safe while other threads use the database.
        connection.execute(
            "create or replace temp table event_tags as "
            "select tag_id, feed, tag from udm_tags where tag_id in ?",
            [tags["tag_id"].to_list()],
        )

    def read_time_range(self) -> tuple[datetime | None, datetime | None]:
        """Return the times of the first and the newest sample, the latter rounded to a minute."""
        return self._query(
            "select make_timestamptz(min(first_ms) * 1000) as first_at, "
            "make_timestamptz((max(last_ms) + 59999) // 60000 * 60000000) as last_at "
            "from private.int_partitions where furnace = $furnace and kind <> 'stoppages'"
        ).row(0)

    def read_window(self, start: datetime, end: datetime) -> EventInputs:
        window = {"start": start, "end": end}
        samples = [self._query(_MANUAL_SAMPLES, **window)]
        feeds = self.tags.filter("is_sensor")["feed"].unique().to_list()
        if feeds and (paths := self._query(_PARTITIONS, feeds=feeds, **window)["path"].to_list()):
            self.connection.execute(_SELECT_BATCH, {"furnace": self.furnace, "paths": paths})
            samples.append(self.connection.sql(_SENSOR_SAMPLES, params=window).pl())
        return EventInputs(self.tags, pl.concat(samples), self._query(_HOURS, **window), start, end)

    def read_assays(self) -> pl.DataFrame:
        return self._query(_ASSAYS, parameters=list(ASSAY_PARAMETERS))

    def read_stoppage_log(self) -> pl.DataFrame:
        return self._query(
            "select started_at, ended_at from dwd_stoppages "
            "where furnace = $furnace and source = 'log' order by all"
        )

    def read_instrument_faults(self) -> pl.DataFrame:
        """Return the faults that the warehouse found, as events."""
        return self._query(_INSTRUMENT_FAULTS)

    def read_checksums(self) -> pl.DataFrame:
        """Return `time, checksum`: a hash of the sensor rules' inputs that begin in each hour."""
        return self._query(_CHECKSUMS)

    def read_feed_signatures(self) -> list[str]:
        """Return hashes of the settings that determine how the furnace's feeds are cleaned."""
        query = "select signature from private.settings.feeds where furnace = $furnace order by 1"
        return self._query(query)["signature"].to_list()

    def _query(self, query: str, **values: object) -> pl.DataFrame:
        return self.connection.sql(query, params={"furnace": self.furnace, **values}).pl()
