"""Queries shared by several views. A period covers the hours with start < hour_end <= end."""

from datetime import datetime

from tuyere.dashboard.downsampling import downsample_min_max
from tuyere.dashboard.formatting import get_label, get_unit
from tuyere.dashboard.reader import Row, WarehouseReader

KEY_PARAMETERS = (
    "blast_volume",
    "pressure_drop",
    "permeability_index",
    "top_temperature",
    "gas_utilisation",
    "blast_temperature",
    "oxygen_flow",
    "coal_injection",
)
MIN_POINTS_LOST = 0.0005
"""A smaller loss is displayed as 0.000, so it is not listed as a cause."""
CLOSED_HOURS = """(
    select *, stopped or is_measured is not null as has_data from dwd_furnace_hourly
    left join (select furnace, hour_end, true as is_measured from ads_input_outcomes)
        using (furnace, hour_end)
)"""
"""`dwd_furnace_hourly`, which also has rows for the first two days of a gap, with `has_data`."""
PERIOD_DAYS = """(
    select day from dwd_furnace_hourly where furnace = $1 and hour_end > $2 and hour_end <= $3
)"""
"""A subquery for the production days that a period touches."""
_HOT_METAL_PARAMETERS = ("hot_metal_v", "hot_metal_si", "hot_metal_temperature")


def describe_parameter(name: str) -> Row:
    return {"parameter": name, "label": get_label(name), "unit": get_unit(name)}


def query_monitored_parameters(reader: WarehouseReader, furnace: str) -> list[Row]:
    """Return the main hot-metal assays that have a tag, and the targets, with `min` and `max`."""
    targets = {row["target"]: row for row in reader.fetch_all("select * from udm_targets")}
    tags = reader.fetch_frame("select parameter from udm_tags where furnace = ?", furnace)
    names = [name for name in _HOT_METAL_PARAMETERS if name in tags["parameter"]] + list(targets)
    return [
        describe_parameter(name) | {key: targets.get(name, {}).get(key) for key in ("min", "max")}
        for name in dict.fromkeys(names)
        if name in reader.catalog
    ]


def find_limit_violation(value: float, parameter: Row) -> str | None:
    """Return "low" or "high" if `value` is outside the parameter's `min` and `max`."""
    if parameter["min"] is not None and value < parameter["min"]:
        return "low"
    return "high" if parameter["max"] is not None and value > parameter["max"] else None


def query_scores(
    reader: WarehouseReader, furnace: str, start: datetime, end: datetime
) -> list[Row]:
    hourly = reader.fetch_frame(
        """select hour_end, score, grade from ads_score_hourly
        where furnace = ? and hour_end > ? and hour_end <= ?""",
        *(furnace, start, end),
    )
    return downsample_min_max(hourly, start, end, "score")


def query_trends(
    reader: WarehouseReader, furnace: str, parameters: list[Row], start: datetime, end: datetime
) -> list[Row]:
    """Add `hours` to each of `parameters`: its measured values in running hours, none imputed."""
    # The catalog lookup ensures that only known column names are interpolated into the SQL.
    columns = {reader.catalog[parameter["parameter"]].parameter for parameter in parameters}
    hourly = reader.fetch_frame(
        f"""select hour_end, {", ".join(columns)} from ads_input_outcomes
        where furnace = ? and hour_end > ? and hour_end <= ?""",
        *(furnace, start, end),
    )
    trends = []
    for parameter in parameters:
        values = hourly.select("hour_end", value=parameter["parameter"])
        trends.append(parameter | {"hours": downsample_min_max(values, start, end, "value")})
    return trends


def query_stoppages(
    reader: WarehouseReader, furnace: str, start: datetime, end: datetime
) -> list[Row]:
    return reader.fetch_all(
        """select started_at, ended_at, source from dwd_stoppages
        where furnace = $1 and started_at < $3 and coalesce(ended_at, $3) > $2
        order by started_at""",
        *(furnace, start, end),
    )


def query_causes(reader: WarehouseReader, furnace: str, hour_end: datetime) -> list[Row]:
    """Return every score index of one hour: alarms first, then by descending points lost."""
    rows = reader.fetch_all(
        """select parameter, value, target, points_lost, alarm, alarm_limit, change_1h,
            tag, detail, alarm and alarm_limit is null as is_event
        from ads_score_causes where furnace = ? and hour_end = ? order by rank""",
        *(furnace, hour_end),
    )
    return [describe_parameter(row["parameter"]) | row for row in rows]


def query_score_losses(
    reader: WarehouseReader, furnace: str, start: datetime, end: datetime
) -> list[Row]:
    """Return each index's mean points lost and worst value in the period, alarms first.

    Hours are ranked by alarm, having a value, lowest `mark` and distance from the target, in that
    order. `mark` precedes distance because a higher-is-better index loses nothing above its target.
    """
    rows = reader.fetch_all(
        f"""select parameter, avg(points_lost) as points_lost,
            count(*) filter (alarm) as alarm_hours,
            bool_and(alarm and alarm_limit is null) as is_event,
            unnest(arg_max(struct_pack(value, target := reference), severity))
        from (
            select *, coalesce(alarm_limit, target) as reference,
                (alarm, value is not null, if(alarm, 0, -mark), abs(value - reference)) as severity
            from ads_score_causes where furnace = ? and hour_end > ? and hour_end <= ?
        )
        group by parameter having avg(points_lost) >= {MIN_POINTS_LOST} or alarm_hours > 0
        order by alarm_hours > 0 desc, 2 desc, parameter""",
        *(furnace, start, end),
    )
    return [describe_parameter(row["parameter"]) | row for row in rows]


def query_hour_score(reader: WarehouseReader, furnace: str, hour_end: datetime) -> Row | None:
    return reader.fetch_one(
        """select score, grade, coverage, version, missing, score_at_best, alarm, change_1h,
            change_shift, out_of_date
        from ads_score_hourly where furnace = ? and hour_end = ?""",
        *(furnace, hour_end),
    )
