"""The Now view: each furnace at its last closed hour."""

from datetime import UTC

from tuyere.dashboard.queries import common
from tuyere.dashboard.queries.events import REVIEWED_EVENTS
from tuyere.dashboard.queries.standing import query_standing_items
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import HOUR, Row, WarehouseReader
from tuyere_warehouse.storage.published import LIVE_FORECASTS, get_furnace_states

_TREND_WINDOW = 24 * HOUR


def query_status(reader: WarehouseReader, params: QueryParams) -> list[Row]:
    """Return the state of the requested furnace, or of all furnaces in plant.toml order."""
    requested_furnace = params.furnace and params.resolve_furnace(reader)
    states = {state["furnace"]: state for state in get_furnace_states(reader.connection)}
    for state in states.values():
        state["hour_end"] = state["hour_end"] and state["hour_end"].astimezone(UTC)
        state["simulated"] = reader.plant["simulated"]
    return [
        states[row["furnace"]] | row
        for row in reader.furnaces
        if requested_furnace in (None, row["furnace"])
    ]


def query_now(reader: WarehouseReader, params: QueryParams) -> list[Row]:
    states = query_status(reader, params)
    standing = query_standing_items(reader, states)
    return [
        state
        | _query_furnace_details(reader, state)
        | {"standing": [item for item in standing if item["furnace"] in (None, state["furnace"])]}
        for state in states
    ]


def _query_furnace_details(reader: WarehouseReader, state: Row) -> Row:
    furnace, end = state["furnace"], state["hour_end"]
    if end is None:
        return {"condition": "no_data"}
    start = end - _TREND_WINDOW
    hour_score = common.query_hour_score(reader, furnace, end)
    last_score = reader.fetch_one(
        """select hour_end, score from ads_score_hourly where furnace = ? and score is not null
        order by hour_end desc limit 1""",
        furnace,
    )
    forecasts = reader.fetch_all(
        f"""select target, horizon_h, hour_end, forecast, low, high, chance_c_or_below, model,
        probability_above_max, probability_below_min, max_limit, min_limit
        from {LIVE_FORECASTS} where furnace = ? and issued_at = ? order by target, horizon_h""",
        *(furnace, end),
    )
    monitored = common.query_monitored_parameters(reader, furnace)
    key_parameters = [
        common.describe_parameter(name) | {"min": None, "max": None}
        for name in common.KEY_PARAMETERS
    ]
    trends = common.query_trends(reader, furnace, monitored + key_parameters, start, end)
    for trend in trends:
        latest = trend["hours"][-1] if trend["hours"] else None
        trend["latest"] = latest
        trend["outside"] = latest and common.find_limit_violation(latest["value"], trend)
        trend["forecasts"] = [row for row in forecasts if row["target"] == trend["parameter"]]
    return {
        "condition": _classify_condition(state, hour_score, last_score),
        "from": start,
        "to": end,
        "hour": hour_score,
        "later_events": reader.fetch_all(
            f"""select distinct kind, subject from {REVIEWED_EVENTS} where furnace = ?
            and critical_at > ? and review.action is distinct from 'dismiss' order by all""",
            *(furnace, end),
        ),
        "last_score": last_score,
        "scores": common.query_scores(reader, furnace, start, end),
        "forecasts": [row for row in forecasts if row["target"] == "score"],
        "stoppages": common.query_stoppages(reader, furnace, start, end),
        "causes": common.query_causes(reader, furnace, end),
        "hot_metal": trends[: len(monitored)],
        "readings": [trend for trend in trends[len(monitored) :] if trend["hours"]],
    }


def _classify_condition(state: Row, hour_score: Row | None, last_score: Row | None) -> str:
    """Return "graded", or the highest-priority reason why the last closed hour has no grade."""
    if state["stale"]:
        return "stale"
    if state["stopped"]:
        return "stopped"
    if hour_score is None:
        return "out_of_date" if last_score else "no_score_yet"
    if hour_score["out_of_date"]:
        return "out_of_date"
    if state["grade"]:
        return "graded"
    return "too_few_indexes" if hour_score["version"] else "no_score_yet"
