"""The grade caps of a furnace's hours: alarms on its parameters and tags, and critical events."""

from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import polars as pl

from tuyere.steps.events.caps import read_event_caps
from tuyere.steps.score.inputs import to_utc
from tuyere_ml.scoring.alarms import (
    BASELINE_DAYS,
    WATCHED_PARAMETERS,
    Signal,
    Timeline,
    evaluate_alarms,
)
from tuyere_ml.scoring.baseline import get_day_numbers
from tuyere_ml.scoring.caps import CAP_SCHEMA, ROW_CAP_SCHEMA
from tuyere_ml.scoring.model import extract_readings
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.score import ScoreRules
from tuyere_warehouse.config.vocabulary import Catalog

_LOOKBACK_DAYS = BASELINE_DAYS + 2
_STOPPED_HOURS_QUERY = """
    from (
        select furnace, hour_end, day, shift_start, stopped from dwd_furnace_hourly
        where stopped and furnace = $furnace
    )
    left join (
        select columns(lambda name: name in $columns) from dwd_parameter_hourly
        where basis = 'hindsight' and stopped and furnace = $furnace
    ) using (furnace, hour_end, stopped)
"""
_TAG_VALUES = """(
    select feed, tag, hour_end, value, false as stopped from ads_input_tags
    where furnace = $furnace
    union all
    select feed, tag, hour_end, value, stopped from dwd_tag_hourly
    where furnace = $furnace and stopped and coverage > 0 and value is not null
)"""
# The tags of a total, such as the flows of the cooling circuits, are not comparable to its limit.
_WATCHED_TAGS = """(
    select
        feed, tag, parameter, kind = 'sensor' as is_sensor,
        list_has_any($configured, [tag, parameter]) as is_configured
    from udm_tags
    where furnace = $furnace and (
        list_contains($configured, tag)
        or (kind = 'sensor' and list_contains($parameters, parameter))
        or (list_contains($parameters, parameter) and list_contains($configured, parameter))
    )
)"""
# A configured alarm latches, so its tags' last value before `start` becomes the first row.
_WINDOW_QUERY = f"""
    select
        tag, parameter, is_sensor, feed, greatest(hour_end, $start) as window_hour_end,
        arg_max(value, hour_end) as value
    from (
        from {_TAG_VALUES} inner join {_WATCHED_TAGS} using (feed, tag)
        where hour_end between $start and $end
        union all
        from {_TAG_VALUES} inner join {_WATCHED_TAGS} using (feed, tag)
        where hour_end < $start and is_configured
    )
    group by all
"""
# A running hour's fingerprint covers its parameters only.
_TAG_CHECKSUM_QUERY = f"""
    select hour_end, bit_xor(hash(feed, tag, value::float)) as tag_checksum
    from {_TAG_VALUES} where stopped or list_contains($tags, tag)
    group by hour_end
"""


def read_external_caps(plant: Plant, furnace: str) -> pl.DataFrame:
    """Return the caps that other steps have stored, with `CAP_SCHEMA`."""
    return pl.concat([CAP_SCHEMA.to_frame(), read_event_caps(plant, furnace)], how="diagonal")


def read_all_hours(
    db: duckdb.DuckDBPyConnection, furnace: str, running_hours: pl.DataFrame, rules: ScoreRules
) -> pl.DataFrame:
    """Add the stopped hours to `running_hours`, with `row` and `tag_checksum`."""
    arguments = {"furnace": furnace, "columns": running_hours.columns}
    stopped_hours = to_utc(db.sql(_STOPPED_HOURS_QUERY, params=arguments).pl())
    tags = [name for name in rules.alarms if name not in running_hours.columns]
    checksums = db.sql(_TAG_CHECKSUM_QUERY, params={"furnace": furnace, "tags": tags}).pl()
    return (
        pl.concat([running_hours, stopped_hours], how="diagonal_relaxed")
        .join(to_utc(checksums), on="hour_end", how="left")
        .sort("hour_end")
        .with_row_index("row")
    )


def build_caps(
    db: duckdb.DuckDBPyConnection,
    hours: pl.DataFrame,
    first_row: int,
    rules: ScoreRules,
    external_caps: pl.DataFrame,
    use_defaults: bool,
    catalog: Catalog,
) -> pl.DataFrame:
    """Return the caps of `hours` from `first_row` on, with `ROW_CAP_SCHEMA`.

    `hours` is the result of `read_all_hours`. Without `use_defaults`, only the alarms in `rules`
    apply.
    """
    days = get_day_numbers(hours)
    start = int(np.searchsorted(days, days[first_row] - _LOOKBACK_DAYS))
    window = hours[start:]
    timeline = Timeline(
        window["hour_end"].dt.epoch("s").to_numpy() // 3600,
        days[start:] - days[start],
        ~window["stopped"].to_numpy(),
    )
    names = [*(WATCHED_PARAMETERS if use_defaults else ()), *rules.alarms]
    parameters = [name for name in dict.fromkeys(names) if name in hours.columns]
    values = extract_readings(window, parameters)
    last_values = hours[: start + 1].select(pl.col(parameters).last(ignore_nulls=True))
    values[:1] = extract_readings(last_values, parameters)
    averaged_parameters = [
        name for name in parameters if name in catalog and catalog[name].combine == "mean"
    ]
    signals = [
        *(Signal(name, None, column) for name, column in zip(parameters, values.T, strict=True)),
        *_read_tag_signals(db, window, averaged_parameters, rules),
    ]
    alarm_caps = evaluate_alarms(signals, timeline, _get_alarm_settings(rules), use_defaults)
    alarm_caps = alarm_caps.with_columns(pl.col("row") + start)
    event_caps = external_caps.join(hours["row", "hour_end"], on="hour_end", maintain_order="left")
    return (
        pl.concat(
            [ROW_CAP_SCHEMA.to_frame(), event_caps.filter(use_defaults), alarm_caps],
            how="diagonal_relaxed",
        )
        .filter(pl.col("row") >= first_row)
        .select(ROW_CAP_SCHEMA.names())
        .cast(ROW_CAP_SCHEMA)
    )


def _get_alarm_settings(rules: ScoreRules) -> dict[str, dict[str, Any]]:
    """Only the keys that are set, so that a tag's alarm inherits the rest from its parameter's."""
    return {name: alarm.model_dump(exclude_unset=True) for name, alarm in rules.alarms.items()}


def _read_tag_signals(
    db: duckdb.DuckDBPyConnection, window: pl.DataFrame, parameters: list[str], rules: ScoreRules
) -> Iterator[Signal]:
    arguments = {
        "furnace": window["furnace"][0],
        "start": window["hour_end"][0],
        "end": window["hour_end"][-1],
        "configured": list(rules.alarms),
        "parameters": parameters,
    }
    readings = to_utc(db.sql(_WINDOW_QUERY, params=arguments).pl())
    rows = window.select(window_hour_end="hour_end").with_row_index("row")
    readings = readings.join(rows, on="window_hour_end")
    for (tag, parameter, is_sensor, _), group in readings.group_by(
        "tag", "parameter", "is_sensor", "feed"
    ):
        values = np.full(len(window), np.nan)
        values[group["row"].to_numpy()] = group["value"].to_numpy()
        is_comparable = parameter in arguments["parameters"]
        # An idle taphole's last assay must not latch, but a burnt-out thermocouple's reading must.
        yield Signal(
            parameter if is_comparable else None,
            tag,
            values,
            is_latching=is_sensor or tag in rules.alarms,
        )
