"""The Drift view: each parameter's weekly baseline against the score's reference period."""

from tuyere.dashboard.queries import common
from tuyere.dashboard.query_params import QueryParams, resolve_choice
from tuyere.dashboard.reader import Row, WarehouseReader

_DEFAULT_DAYS = 365
_CHART_COUNT = 4


def query_drift(reader: WarehouseReader, params: QueryParams) -> Row:
    """List the period's last day, largest drift first, with series of the first or `parameter`."""
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace, _DEFAULT_DAYS)
    period_rows = f"ads_score_drift where furnace = $1 and day in {common.PERIOD_DAYS}"
    latest = reader.fetch_all(
        f"""select day, parameter, baseline, reference, difference, drift from {period_rows}
        qualify day = max(day) over ()
        order by drift desc nulls last, abs(difference / nullif(reference, 0)) desc nulls last""",
        *(furnace, start, end),
    )
    names = [row["parameter"] for row in latest]
    if params.parameter:
        names = [resolve_choice("parameter", params.parameter, list(reader.catalog))]
    days = reader.fetch_frame(
        f"""select parameter, day::timestamptz as sampled_at, baseline as value, reference
        from {period_rows} and parameter in $4 order by day""",
        *(furnace, start, end, names[:_CHART_COUNT] or [""]),
    )
    return {
        "furnace": furnace,
        "from": days["sampled_at"].min() if days.height and not params.start else start,
        "to": end,
        "latest": [common.describe_parameter(row["parameter"]) | row for row in latest],
        "series": [
            common.describe_parameter(name)
            | {"usual": points["reference"][-1], "points": points.select("sampled_at", "value")}
            for name in names[:_CHART_COUNT]
            if not (points := days.filter(parameter=name)).is_empty()
        ],
    }
