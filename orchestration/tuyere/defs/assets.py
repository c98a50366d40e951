"""The Python assets. Every asset in this module is added to the asset graph.

A dbt source named after one of these assets makes the models that read it run downstream of it.
The command line runs the same steps from `tuyere.runtime.session`.
"""

import dagster as dg

from tuyere.defs.session import SessionParam, to_materialization

MODEL_INPUTS = ["ads_input_parameters", "ads_input_tags", "ads_input_assays", "ads_input_outcomes"]
EVENT_INPUTS = [
    "int_cleaned_minutes",
    "dwd_known_hourly",
    "dwd_stoppages",
    "dwd_instrument_faults",
    "ads_input_assays",
]

settings = dg.AssetSpec(
    "settings", description="plant.toml and tags.csv, read at each run.", group_name="files"
)


@dg.asset(deps=[settings], group_name="files", kinds={"parquet"})
def raw(session: SessionParam) -> dg.MaterializeResult:
    """The Parquet store of every record loaded from the plant's feeds."""
    return to_materialization(session.load_feeds())


@dg.asset(deps=EVENT_INPUTS, group_name="models", kinds={"python"})
def events(session: SessionParam) -> dg.MaterializeResult:
    """Hangings, slips, channelling and other events, detected up to the newest minute."""
    return to_materialization(session.run_step("events"))


@dg.asset(
    deps=[events, *MODEL_INPUTS], group_name="models", kinds={"python"}, output_required=False
)
def score(session: SessionParam):  # type: ignore[no-untyped-def]
    """The AHP-EWM-TOPSIS score of each running hour, with its causes."""
    if not session.is_awaiting_feeds:  # Without this output, Dagster skips everything downstream.
        yield to_materialization(session.run_step("score"))


@dg.asset(deps=[score, *MODEL_INPUTS], group_name="models", kinds={"python"})
def forecast(session: SessionParam) -> dg.MaterializeResult:
    """The fitted forecast models, and the log of issued forecasts."""
    return to_materialization(session.run_step("forecast"))


@dg.asset(deps=[forecast], group_name="models", kinds={"python"})
def backtest(session: SessionParam) -> dg.MaterializeResult:
    """Forecasts replayed over history, by the `backtest` job or `tuyere backtest`."""
    return to_materialization(session.run_step("backtest"))


@dg.asset(deps=[score, *MODEL_INPUTS], group_name="models", kinds={"python"})
def comparison(session: SessionParam) -> dg.MaterializeResult:
    """The papers' comparison of models, by the `comparison` job or `tuyere compare`."""
    return to_materialization(session.run_step("comparison"))


@dg.asset(deps=[score, forecast, "ads_feed_health"], group_name="models", kinds={"python"})
def alerts(session: SessionParam) -> dg.MaterializeResult:
    """The alert log: one row when an alert is raised, and one when it is cleared."""
    return to_materialization(session.run_step("alerts"))


@dg.asset(deps=["dwd_parameter_hourly", "dwd_furnace_daily"], group_name="models", kinds={"python"})
def balance(session: SessionParam) -> dg.MaterializeResult:
    """The heat and mass balances of each hour and day."""
    return to_materialization(session.run_step("balance"))
