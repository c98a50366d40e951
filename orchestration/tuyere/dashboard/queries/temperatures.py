"""The Heat map view: blocks of stave and hearth temperatures."""

import math
import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tuyere.dashboard.downsampling import compute_bucket_hours
from tuyere.dashboard.queries import common
from tuyere.dashboard.query_params import QueryParams, resolve_choice
from tuyere.dashboard.reader import HOUR, Row, WarehouseReader

_MAX_COLUMN_COUNT = 200
_TEMPERATURE_TAGS_SQL = r"""
    select coalesce(tags.tag_group, parameters.label) as block,
        tag_id, feed, tag, tags.label, tags.unit
    from udm_tags as tags left join udm_parameters as parameters using (parameter)
    where furnace = ? and kind = 'sensor'
        and regexp_full_match(tags.unit, '(?i)(°|deg\.?)?\s*[cf]|℃|°С|K')
        and (tags.tag_group is not null or parameters.theme in ('hearth', 'body'))
"""


def query_temperatures(reader: WarehouseReader, params: QueryParams) -> Row:
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace)
    tags = reader.fetch_frame(_TEMPERATURE_TAGS_SQL, furnace)
    block_sizes = tags.group_by("block").len().sort("len", "block", descending=[True, False])
    blocks = block_sizes["block"].to_list()
    result = {"furnace": furnace, "from": start, "to": end, "blocks": blocks}
    if not blocks:
        return result | {"block": None}
    block = resolve_choice("block", params.block, blocks)
    points = sorted(tags.filter(block=block).drop("block").to_dicts(), key=_get_natural_sort_key)

    last_hour_end = reader.fetch_frame(
        """select coalesce(max(hour_end), $3) from dwd_furnace_hourly
        where furnace = $1 and hour_end > $2 and hour_end <= $3""",
        *(furnace, start, end),
    ).item()
    column_hours = compute_bucket_hours(start, end, _MAX_COLUMN_COUNT)
    column_width = column_hours * HOUR
    maxima, means = _aggregate_columns(reader, furnace, points, start, last_hour_end, column_width)

    selected_hour = reader.to_utc(params.hour) if params.hour else last_hour_end
    selected_rows = reader.fetch_frame(
        """select tag_id, value, hour_end from dwd_tag_hourly
        where furnace = ? and hour_end >= ? and hour_end < ?""",
        *(furnace, selected_hour, selected_hour + HOUR),
    )
    values_by_tag_id = dict(selected_rows.select("tag_id", "value").iter_rows())
    for point, point_maxima, point_means in zip(points, maxima, means, strict=True):
        point["value"] = values_by_tag_id.get(point.pop("tag_id"))
        point["usual"] = pl.Series(point_means, nan_to_null=True).median()
        point["hottest"] = pl.Series(point_maxima, nan_to_null=True).to_list()
    measured = [point for point in points if point["value"] is not None]
    points_with_baseline = [point for point in measured if point["usual"] is not None]
    return result | {
        "block": block,
        "hottest_point": max(measured, key=lambda point: point["value"], default=None),
        "largest_rise": max(
            points_with_baseline, key=lambda point: point["value"] - point["usual"], default=None
        ),
        "hour_end": selected_rows["hour_end"].max() or selected_hour,
        "column_hours": column_hours,
        "columns": [last_hour_end - lag * column_width for lag in reversed(range(maxima.shape[1]))],
        "points": points,
        "stoppages": common.query_stoppages(reader, furnace, start, end),
    }


def _aggregate_columns(
    reader: WarehouseReader,
    furnace: str,
    points: list[Row],
    start: datetime,
    end: datetime,
    column_width: timedelta,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the maxima and means, each of shape (points, columns). The last column ends at `end`.

    A cell without data is NaN.
    """
    maxima, means = np.full((2, len(points), math.ceil((end - start) / column_width)), np.nan)
    end_us, column_width_us = int(end.timestamp()) * 10**6, column_width // timedelta.resolution
    for feed in {point["feed"] for point in points}:
        tag_names = [point["tag"] if point["feed"] == feed else None for point in points]
        # A single join key and integer group keys halve the query time on years of data.
        cells = reader.fetch_frame(
            """select row_index, ($1 - epoch_us(hour_end)) // $2 as lag, max(value), avg(value)
            from dwd_tag_hourly inner join (
                select unnest($3) as tag, unnest(range(len($3)))::smallint as row_index
            ) using (tag)
            where furnace = $4 and feed = $5 and hour_end > $6 and hour_end <= $7 group by all""",
            *(end_us, column_width_us, tag_names, furnace, feed, start, end),
        )
        row_index, lag, cell_maxima, cell_means = (column.to_numpy() for column in cells)
        maxima[row_index, -1 - lag] = cell_maxima
        means[row_index, -1 - lag] = cell_means
    return maxima.round(1), means.round(1)


def _get_natural_sort_key(point: Row) -> list[float | str]:
    """Compare the numbers in a label by value, so that level 9 sorts before level 10."""
    tokens = re.split(r"(\d+(?:\.\d+)?)", point["label"])
    return [float(token) if index % 2 else token for index, token in enumerate(tokens)]
