"""The Tags view: one tag's raw and cleaned values, or one parameter's trend."""

from datetime import datetime

from tuyere.dashboard.downsampling import downsample_min_max
from tuyere.dashboard.queries import common
from tuyere.dashboard.query_params import QueryParams, resolve_choice
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.translation import gettext
from tuyere_warehouse.config.derivations import list_direct_inputs, list_measured_inputs
from tuyere_warehouse.errors import UsageError

_MAX_LISTED_REPAIRS = 50
_DEFAULT_PARAMETER = "blast_volume"


def query_tag(reader: WarehouseReader, params: QueryParams) -> Row:
    """Return the requested tag. A requested parameter resolves to its tag if it has exactly one."""
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace)
    tags = reader.fetch_all(
        """select feed, tag, label, unit, parameter, kind, status, since, detail
        from udm_tags left join ads_tag_health using (furnace, feed, tag)
        where furnace = ? order by kind <> 'sensor', feed, label""",
        furnace,
    )
    result: Row = {
        "furnace": furnace,
        "from": start,
        "to": end,
        "stoppages": common.query_stoppages(reader, furnace, start, end),
        "tags": [{key: row[key] for key in ("feed", "tag", "label", "parameter")} for row in tags],
        "parameter": None,
        "tag": None,
    }
    if params.parameter and not params.tag:
        name = resolve_choice("parameter", params.parameter, list(reader.catalog))
        tags = [row for row in tags if row["parameter"] == name]
        if len(tags) != 1:
            parameter = common.describe_parameter(name)
            [trend] = common.query_trends(reader, furnace, [parameter], start, end)
            trend["description"] = gettext(reader.catalog[name].description)
            return result | {"parameter": trend | _find_inputs(reader, name, result["tags"])}
    matches = [
        row
        for row in tags
        if params.feed in (None, row["feed"]) and params.tag in (None, row["tag"])
    ]
    if not matches and (params.tag or params.feed):
        raise UsageError(
            f"{furnace} has no tag {params.tag or params.feed!r}. Choose one from the list."
        )
    if not matches:
        return result
    tag = next((row for row in matches if row["parameter"] == _DEFAULT_PARAMETER), matches[0])
    return result | {"tag": tag | _query_tag_values(reader, furnace, tag, start, end)}


def _find_inputs(reader: WarehouseReader, name: str, tags: list[Row]) -> Row:
    """Return the parameters in the formula of `name` (`inputs`), and the tags behind it."""
    catalog, measured = reader.catalog, {tag["parameter"] for tag in tags}
    sources = list_measured_inputs(name, catalog, measured)
    inputs = [] if name in measured else list_direct_inputs(name, catalog)
    return {
        "inputs": [item for item in inputs if list_measured_inputs(item, catalog, measured)],
        "related": [tag for tag in tags if tag["parameter"] in sources],
    }


def _query_tag_values(
    reader: WarehouseReader, furnace: str, tag: Row, start: datetime, end: datetime
) -> Row:
    where_clause = "where furnace = ? and feed = ? and tag = ? and hour_end > ? and hour_end <= ?"
    arguments = (furnace, tag["feed"], tag["tag"], start, end)
    hourly = reader.fetch_frame(
        f"select hour_end, value, raw_value, quality from dwd_tag_hourly {where_clause}", *arguments
    )
    qualities = hourly.group_by("quality").len("hours").sort("hours", "quality", descending=True)
    repairs = reader.fetch_frame(
        f"""select sampled_at, raw_value, value, rule, count(*) over () as total_count
        from dwd_repairs {where_clause} order by sampled_at desc limit {_MAX_LISTED_REPAIRS}""",
        *arguments,
    )
    return {
        "hours": downsample_min_max(hourly, start, end, "value", "raw_value"),
        "qualities": qualities.to_dicts(),
        "repairs": repairs.drop("total_count").to_dicts(),
        "repair_count": repairs["total_count"].max() or 0,
    }
