"""The Trends view: any tags and parameters on one time axis, with another period laid over."""

from datetime import datetime, timedelta

import polars as pl

from tuyere.dashboard.downsampling import downsample_points
from tuyere.dashboard.queries import common
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _
from tuyere_warehouse.config.derivations import list_measured_inputs
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import minutes

MAX_SERIES_COUNT = 12
MAX_MINUTE_PERIOD = timedelta(days=3, hours=2)
"""Three days and the open hour. A longer period is shown by the hour."""
_DEFAULT_SERIES = ("blast_volume", "pressure_drop", "top_temperature")


def query_trends(reader: WarehouseReader, params: QueryParams) -> Row:
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace, default_days=1)
    if not params.has_end:  # include the open hour
        query = "select greatest(max(last_sample_at), ?) from ads_feed_health where furnace = ?"
        end = reader.fetch_frame(f"{query} and kind = 'sensor'", end, furnace).item()
    keys = list(dict.fromkeys(params.series or _DEFAULT_SERIES))
    if len(keys) > MAX_SERIES_COUNT:
        raise UsageError(_("Choose at most {count} series.").format(count=MAX_SERIES_COUNT))
    tags = _query_tags(reader, furnace)
    series = _SeriesReader(reader, furnace, tags, keys, start, end).read_all()
    compared_start = params.compare and reader.to_utc(params.compare)
    if compared_start:
        bounds = (compared_start, compared_start + (end - start))
        compared = _SeriesReader(reader, furnace, tags, keys, *bounds).read_all()
        for row, compared_row in zip(series, compared, strict=True):
            row["compared"] = compared_row["points"]
    measured = set(tags["parameter"])
    parameters = [
        name for name in reader.catalog if list_measured_inputs(name, reader.catalog, measured)
    ]
    return {
        "furnace": furnace,
        "from": start,
        "to": end,
        "compare": compared_start,
        "series": series,
        "stoppages": common.query_stoppages(reader, furnace, start, end),
        "parameters": ["score", *parameters],
        "tags": tags.select("key", "feed", "label").to_dicts(),
    }


def query_series(
    reader: WarehouseReader, furnace: str, key: str, start: datetime, end: datetime
) -> Row:
    tags = _query_tags(reader, furnace)
    return _SeriesReader(reader, furnace, tags, [key], start, end).read_all()[0]


def _query_tags(reader: WarehouseReader, furnace: str) -> pl.DataFrame:
    return reader.fetch_frame(
        """select feed || ':' || tag as key, * from udm_tags where furnace = ?
        order by kind <> 'sensor', feed, label""",
        furnace,
    )


class _SeriesReader:
    """Reads each of `keys`, a parameter's name or FEED:TAG, at its finest resolution."""

    def __init__(
        self,
        reader: WarehouseReader,
        furnace: str,
        tags: pl.DataFrame,
        keys: list[str],
        start: datetime,
        end: datetime,
    ) -> None:
        self._reader, self._tags, self._keys = reader, tags, keys
        self._furnace, self._start, self._end = furnace, start, end
        self._has_minutes = end - start <= MAX_MINUTE_PERIOD

    def read_all(self) -> list[Row]:
        names = [key for key in self._keys if key in self._reader.catalog]
        tag_minutes, parameter_minutes = self._read_minutes(names)
        series = []
        for key in self._keys:
            if key in names or key == "score":
                row = self._read_parameter(key, parameter_minutes)
            elif tag := next(self._tags.filter(key=key).iter_rows(named=True), None):
                row = self._read_tag(tag, tag_minutes)
            else:
                raise UsageError(f"{self._furnace} has no parameter or FEED:TAG named {key!r}.")
            row["points"] = downsample_points(row["points"], self._start, self._end)
            series.append({"key": key} | row)
        return series

    def _read_minutes(self, names: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
        if not self._has_minutes:
            return pl.DataFrame(), pl.DataFrame()
        catalog, db = self._reader.catalog, self._reader.connection
        measured = set(self._tags["parameter"])
        inputs = [item for name in names for item in list_measured_inputs(name, catalog, measured)]
        is_needed = pl.col("key").is_in(self._keys) | pl.col("parameter").is_in(inputs)
        tags = self._tags.filter(is_needed, kind="sensor")
        values = minutes.read_tag_minutes(db, self._reader.paths, tags, self._start, self._end)
        if values.is_empty() or not names:
            return values, pl.DataFrame()
        # A change-only tag has no value in most minutes, so its parameters stay hourly.
        valid_minutes = minutes.drop_faulty_minutes(db, values.filter(~pl.col("is_change_only")))
        return values, minutes.compute_parameter_minutes(db, self._furnace, valid_minutes, names)

    def _read_parameter(self, name: str, parameter_minutes: pl.DataFrame) -> Row:
        row = common.describe_parameter(name)
        if name in parameter_minutes and parameter_minutes[name].count():
            points = parameter_minutes.select("sampled_at", value=name)
            return row | {"resolution": "minute", "points": points}
        assay_tags = self._tags.filter(
            pl.col("kind") != "sensor", ~pl.col("is_amount"), parameter=name
        )
        if self._has_minutes and assay_tags["material"].null_count() == assay_tags.height > 0:
            points = self._read_values("sampled_at", "value", "dwd_assays", parameter=name)
            return row | {"resolution": "sample", "points": points}
        table = "ads_score_hourly" if name == "score" else "ads_input_outcomes"
        return row | {"resolution": "hour", "points": self._read_values("hour_end", name, table)}

    def _read_tag(self, tag: Row, tag_minutes: pl.DataFrame) -> Row:
        filters = {"feed": tag["feed"], "tag": tag["tag"]}
        row = {"label": tag["label"], "unit": "t" if tag["is_amount"] else tag["unit"]}
        if tag["kind"] != "sensor":
            points = self._read_values("sampled_at", "value", "dwd_assays", **filters)
            return row | {"resolution": "sample", "points": points}
        if not self._has_minutes:
            points = self._read_values("hour_end", "value", "dwd_tag_hourly", **filters)
            return row | {"resolution": "hour", "points": points}
        points = tag_minutes.filter(tag_id=pl.lit(tag["tag_id"], pl.UInt64))
        resolution = "change" if points["is_change_only"].any() else "minute"
        return row | {"resolution": resolution, "points": points.select("sampled_at", "value")}

    def _read_values(self, time: str, value: str, table: str, **filters: str) -> pl.DataFrame:
        """`value` is a literal or a name from the catalog, so it is safe in SQL."""
        conditions = "".join(f" and {column} = ?" for column in filters)
        return self._reader.fetch_frame(
            f"""select {time} as sampled_at, "{value}" as value from {table}
            where furnace = ? and {time} > ? and {time} <= ? {conditions}""",
            *(self._furnace, self._start, self._end, *filters.values()),
        )
