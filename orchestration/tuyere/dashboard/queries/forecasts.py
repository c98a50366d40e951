"""The Forecasts view: forecasts against actual values, and the papers' diagnostics."""

from datetime import datetime

import polars as pl

from tuyere.dashboard.downsampling import downsample_min_max
from tuyere.dashboard.queries import common
from tuyere.dashboard.query_params import QueryParams, resolve_choice
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere_ml.forecasting.metrics import compute_hit_rate, compute_rmse
from tuyere_warehouse.storage.published import LIVE_FORECASTS

MIN_JUDGED_HOURS = 48
"""With fewer outcomes, the page shows no error metrics."""
_PAPER_TABLE_SORT_KEYS = {
    "comparison": "position, tolerance",
    "autocorrelation": "lag_h",
    "components": "block, component",
    "screening": "feature",
    "elimination": "features",
}
_OUTCOME_RELATIONS = {
    "issued": "ads_forecast_outcomes",
    "backtest": "(from ads_backtest where model = 'default')",
}
_TARGET_FILTER = "furnace = $1 and target = $2"


def query_forecasts(reader: WarehouseReader, params: QueryParams) -> Row:
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace)
    tolerances_by_target = dict(
        reader.fetch_frame(
            "select target, tolerance from udm_targets order by target <> 'score', target"
        ).iter_rows()
    )
    targets = list(tolerances_by_target)
    result = {"furnace": furnace, "from": start, "to": end, "targets": targets, "target": None}
    if not targets:
        return result
    target = resolve_choice("target", params.target, targets)
    horizons = reader.fetch_frame(
        f"""select horizon_h from ads_forecast where {_TARGET_FILTER}
        union select horizon_h from ads_backtest where {_TARGET_FILTER} order by horizon_h""",
        *(furnace, target),
    )["horizon_h"].to_list()
    requested_horizon = str(params.horizon) if params.horizon and horizons else None
    horizon = int(resolve_choice("horizon", requested_horizon, list(map(str, horizons or [1]))))

    outcomes = {
        source: reader.fetch_frame(
            f"""select hour_end, forecast, low, high, persistence, actual from {relation}
            where {_TARGET_FILTER} and horizon_h = $3 and hour_end > $4 and hour_end <= $5""",
            *(furnace, target, horizon, start, end),
        )
        for source, relation in _OUTCOME_RELATIONS.items()
    }
    sources_with_actuals = (source for source, rows in outcomes.items() if rows["actual"].count())
    source: str = params.source or next(sources_with_actuals, "issued")
    # Three views select from this one. Shadowing it with its few rows evaluates it only once.
    reader.connection.execute(
        f"""create temp table ads_forecast_limit_outcomes as from ads_forecast_limit_outcomes
        where {_TARGET_FILTER} and horizon_h = $3 and source = $4 and model = 'default'""",
        [furnace, target, horizon, source],
    )
    return result | {
        "target": common.describe_parameter(target),
        "horizons": horizons,
        "horizon": horizon,
        "source": source,
        "hours": downsample_min_max(outcomes[source], start, end, "actual", "forecast"),
        "judged": _compute_metrics(outcomes[source], tolerances_by_target[target]),
        "measured": _query_actuals(reader, furnace, target, start, end),
        "stoppages": common.query_stoppages(reader, furnace, start, end),
        "status": reader.fetch_one(
            f"select hour_end, issued, message from ads_forecast_status where {_TARGET_FILTER}",
            *(furnace, target),
        ),
        "latest": _query_latest_forecast(reader, furnace, target, horizon),
        "probabilities": reader.fetch_all(
            f"""select issued_at, hour_end, probability_above_max, max_limit, probability_below_min,
                min_limit
            from {LIVE_FORECASTS} where {_TARGET_FILTER}
                and coalesce(probability_above_max, probability_below_min) is not null
            qualify issued_at = max(issued_at) over () order by horizon_h""",
            *(furnace, target),
        ),
        "skill": reader.fetch_all(
            f"""select * exclude (furnace, target) from ads_forecast_skill where {_TARGET_FILTER}
            order by list_position(['issued', 'backtest'], source), model, horizon_h""",
            *(furnace, target),
        ),
        **{
            name: reader.fetch_all(
                f"""select * exclude (furnace, target, horizon_h, source, model)
                from ads_forecast_{name} order by all"""
            )
            for name in ("brier", "reliability", "warnings")
        },
        "papers": {
            name: reader.fetch_all(
                f"select * exclude (furnace, target) from ads_paper_{name} "
                f"where {_TARGET_FILTER} order by {sort_keys}",
                *(furnace, target),
            )
            for name, sort_keys in _PAPER_TABLE_SORT_KEYS.items()
        },
    }


def _query_actuals(
    reader: WarehouseReader, furnace: str, target: str, start: datetime, end: datetime
) -> list[Row]:
    if target == "score":
        scores = common.query_scores(reader, furnace, start, end)
        return [{"hour_end": row["hour_end"], "value": row["score"]} for row in scores]
    [trend] = common.query_trends(reader, furnace, [common.describe_parameter(target)], start, end)
    return trend["hours"]


def _compute_metrics(outcomes: pl.DataFrame, tolerances: list[float]) -> Row | None:
    """Return RMSE, interval coverage and hit rates over the hours that have an actual value."""
    outcomes = outcomes.drop_nulls(["actual", "forecast", "persistence"])
    if outcomes.is_empty():
        return None
    actual = outcomes["actual"]
    model_errors = outcomes["forecast"] - actual
    persistence_errors = outcomes["persistence"] - actual
    rmse, persistence_rmse = compute_rmse(model_errors), compute_rmse(persistence_errors)
    return {
        "hours": len(outcomes),
        "rmse": rmse,
        "persistence_rmse": persistence_rmse,
        "ratio": rmse / persistence_rmse if persistence_rmse else None,
        "range_coverage": actual.is_between(outcomes["low"], outcomes["high"]).mean(),
        "hits": [
            {
                "tolerance": tolerance,
                "hit_rate": compute_hit_rate(model_errors, tolerance),
                "persistence_hit_rate": compute_hit_rate(persistence_errors, tolerance),
            }
            for tolerance in tolerances
        ],
    }


def _query_latest_forecast(
    reader: WarehouseReader, furnace: str, target: str, horizon: int
) -> Row | None:
    forecast = reader.fetch_one(
        f"""select issued_at, hour_end, forecast, low, high, persistence, model, version
        from ads_forecast where {_TARGET_FILTER} and horizon_h = $3
        order by issued_at desc limit 1""",
        *(furnace, target, horizon),
    )
    if forecast is None:
        return None
    drivers = reader.fetch_all(
        f"""select driver, coalesce(label, driver) as label, effect from ads_forecast_drivers
        left join (
            select furnace, tag as driver, min(label) as label from udm_tags group by all
        ) using (furnace, driver)
        where {_TARGET_FILTER} and horizon_h = $3 and issued_at = $4 order by rank""",
        *(furnace, target, horizon, forecast["issued_at"]),
    )
    return forecast | {"drivers": drivers}
