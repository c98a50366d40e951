"""The History view: a period's score and hot-metal trends, and the details of one hour."""

from datetime import datetime, timedelta

import polars as pl

from tuyere.dashboard.queries import common
from tuyere.dashboard.queries.events import list_alert_episodes, list_events, list_notes
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import HOUR, Row, WarehouseReader

_MIN_TREND_COUNT = 3
_NEIGHBOR_COUNT = 5
_MIN_NEIGHBOR_SEPARATION = 24 * HOUR
"""Hours closer together than this belong to the same episode, which yields one neighbor."""
_MIN_INDEX_COVERAGE = 0.8
"""The fraction of the selected hour's indexes that a candidate neighbor must have."""
_OUTCOME_LAGS_HOURS = (2, 4, 8)


def query_history(reader: WarehouseReader, params: QueryParams) -> Row:
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace)
    scores = common.query_scores(reader, furnace, start, end)
    parameters = _select_trend_parameters(reader, furnace)

    # Select the hour that contains `hour`; with only `from`, the lowest score; else the last hour.
    timestamp = reader.to_utc(params.hour) if params.hour else None
    if params.start and scores and not timestamp:
        timestamp = min(scores, key=lambda row: row["score"])["hour_end"]
    window = (timestamp, timestamp + HOUR) if timestamp else (start, end + timedelta(seconds=1))
    hour = reader.fetch_one(
        """select hour_end, stopped, day, shift from dwd_furnace_hourly
        where furnace = ? and hour_end >= ? and hour_end < ? order by hour_end desc limit 1""",
        *(furnace, *window),
    )
    return {
        "furnace": furnace,
        "from": start,
        "to": end,
        "scores": scores,
        "grades": reader.fetch_all(
            """select grade, count(*) as hours from ads_score_hourly
            where furnace = ? and hour_end > ? and hour_end <= ? and grade is not null
            group by grade order by grade[1], length(grade) desc""",
            *(furnace, start, end),
        ),
        "losses": common.query_score_losses(reader, furnace, start, end),
        "stoppages": common.query_stoppages(reader, furnace, start, end),
        "trends": common.query_trends(reader, furnace, parameters, start, end),
        "events": list_events(reader, furnace, start, end),
        "notes": list_notes(reader, furnace, start, end),
        "hour": hour and hour | _query_hour_details(reader, furnace, hour["hour_end"], parameters),
    }


def _select_trend_parameters(reader: WarehouseReader, furnace: str) -> list[Row]:
    """Return the monitored parameters, padded with key parameters to `_MIN_TREND_COUNT`."""
    monitored = common.query_monitored_parameters(reader, furnace)
    monitored_names = {parameter["parameter"] for parameter in monitored}
    padding = [name for name in common.KEY_PARAMETERS if name not in monitored_names]
    padding_count = max(0, _MIN_TREND_COUNT - len(monitored))
    return monitored + [common.describe_parameter(name) for name in padding[:padding_count]]


def _query_hour_details(
    reader: WarehouseReader, furnace: str, hour_end: datetime, parameters: list[Row]
) -> Row:
    causes = common.query_causes(reader, furnace, hour_end)
    # A cause can also name an event or a tag.
    index_names = [cause["parameter"] for cause in causes if cause["parameter"] in reader.catalog]
    index_names = index_names or list(common.KEY_PARAMETERS)
    neighbors = _find_nearest_hours(reader, furnace, hour_end, index_names)
    return {
        "scored": common.query_hour_score(reader, furnace, hour_end),
        "causes": causes,
        "events": list_events(reader, furnace, hour_end - HOUR, hour_end),
        "alerts": list_alert_episodes(reader, furnace, hour_end - HOUR, hour_end),
        "notes": list_notes(reader, furnace, hour_end - HOUR, hour_end),
        "groups": reader.fetch_all(
            """select index_group as "group", score, points_lost from ads_score_groups
            where furnace = ? and hour_end = ? order by points_lost desc""",
            *(furnace, hour_end),
        ),
        "similar": _attach_outcomes(reader, furnace, neighbors, parameters),
    }


def _find_nearest_hours(
    reader: WarehouseReader, furnace: str, hour_end: datetime, index_names: list[str]
) -> list[Row]:
    """Return the earlier hours nearest to `hour_end` by the RMS of standardized differences."""
    hourly = reader.fetch_frame(
        """select hour_end, columns(lambda name: name in $3) from pds_parameter_hourly
        where furnace = $1 and hour_end <= $2""",
        *(furnace, hour_end, index_names),
    )
    selected = hourly.filter(hour_end=hour_end)
    squared_differences = [
        ((pl.col(name) - selected[name].item()) / hourly[name].std()) ** 2
        for name in index_names
        if len(selected) and selected[name].item() is not None and hourly[name].std()
    ]
    if not squared_differences:
        return []
    non_null_count = pl.sum_horizontal(term.is_not_null() for term in squared_differences)
    candidates = (
        hourly.filter(
            pl.col("hour_end") <= hour_end - _MIN_NEIGHBOR_SEPARATION,
            non_null_count >= _MIN_INDEX_COVERAGE * len(squared_differences),
        )
        .select("hour_end", distance=pl.mean_horizontal(squared_differences).sqrt())
        .sort("distance", "hour_end")
    )
    neighbors: list[Row] = []
    while len(candidates) and len(neighbors) < _NEIGHBOR_COUNT:
        neighbors.append(candidates.row(0, named=True))
        separation = (pl.col("hour_end") - neighbors[-1]["hour_end"]).abs()
        candidates = candidates.filter(separation >= _MIN_NEIGHBOR_SEPARATION)
    return neighbors


def _attach_outcomes(
    reader: WarehouseReader, furnace: str, neighbors: list[Row], parameters: list[Row]
) -> list[Row]:
    """Add the score and `parameters` at each neighbor (`then`) and at later lags (`after`)."""
    if not neighbors:
        return []
    hour_ends = [
        row["hour_end"] + lag * HOUR for row in neighbors for lag in (0, *_OUTCOME_LAGS_HOURS)
    ]
    parameter_columns = "".join(f", parameters.{row['parameter']}" for row in parameters)
    rows = reader.fetch_all(
        f"""select hour_end, hours.stopped, scores.score, scores.grade {parameter_columns}
        from (from dwd_furnace_hourly where furnace = $1 and hour_end in (select unnest($2))) hours
        left join ads_score_hourly as scores using (furnace, hour_end)
        left join pds_parameter_hourly as parameters using (furnace, hour_end)""",
        *(furnace, hour_ends),
    )
    rows_by_hour = {row["hour_end"]: row for row in rows}
    return [
        {
            **neighbor,
            "then": rows_by_hour.get(neighbor["hour_end"]),
            "after": {
                str(lag): rows_by_hour.get(neighbor["hour_end"] + lag * HOUR)
                for lag in _OUTCOME_LAGS_HOURS
            },
        }
        for neighbor in neighbors
    ]
