"""The jobs. Each loads new files first and publishes last."""

from enum import Enum
from typing import Any

import dagster as dg
from pydantic import Field

from tuyere.defs import assets

DATE_FORMAT_HINT = 'In quotes, such as "2025-03-01".'


def select_assets(backtest: bool = False, comparison: bool = False) -> dg.AssetSelection:
    """Select the assets of an ordinary run, plus the optional ones that are set to True."""
    selection: dg.AssetSelection = dg.AssetSelection.all()
    for asset, is_included in ((assets.backtest, backtest), (assets.comparison, comparison)):
        if not is_included:
            selection -= dg.AssetSelection.assets(asset)
    return selection


def build_run_config(**fields: Any) -> dict[str, Any]:
    """Return run config that sets these fields of `PlantResource`."""
    return {"resources": {"session": {"config": {"wait_for_stable_files": True, **fields}}}}


class RebuildConfig(dg.Config):
    furnace: str = Field(description="The furnace's name in plant.toml.")
    first_day: str = Field(description=f"The first day to rebuild. {DATE_FORMAT_HINT}")
    last_day: str = Field(description=f"The last day to rebuild, inclusive. {DATE_FORMAT_HINT}")


class FurnaceConfig(dg.Config):
    furnace: str | None = Field(
        default=None, description="A furnace's name in plant.toml. Default: all."
    )


class BacktestModel(Enum):
    default = "default"
    paper = "paper"
    persistence = "persistence"


class BacktestConfig(dg.Config):
    first_day: str = Field(description=f"The first day to replay. {DATE_FORMAT_HINT}")
    models: list[BacktestModel] = Field(
        default=[], description="The models to replay. Default: all."
    )


@dg.config_mapping
def map_rebuild_config(config: RebuildConfig) -> dict[str, Any]:
    return build_run_config(
        furnace=config.furnace, rebuild_from=config.first_day, rebuild_to=config.last_day
    )


@dg.config_mapping
def map_retrain_config(config: FurnaceConfig) -> dict[str, Any]:
    return build_run_config(retrain=True, furnace=config.furnace)


@dg.config_mapping
def map_backtest_config(config: BacktestConfig) -> dict[str, Any]:
    models = [model.value for model in config.models]
    return build_run_config(backtest_from=config.first_day, backtest_models=models)


@dg.config_mapping
def map_comparison_config(config: FurnaceConfig) -> dict[str, Any]:
    return build_run_config(compare=True, furnace=config.furnace)


update_job = dg.define_asset_job(
    "update",
    select_assets(),
    description="Load new files, build the warehouse, score, forecast and publish: `tuyere run`.",
)
retrain_job = dg.define_asset_job(
    "retrain",
    select_assets(),
    config=map_retrain_config,
    description="Fit a new version of each forecast model: `tuyere train`. A version goes live "
    "only if it beats the current one. The asset `forecast` plots the validation errors.",
)
JOBS = [
    update_job,
    retrain_job,
    dg.define_asset_job(
        "rebuild",
        select_assets(),
        config=map_rebuild_config,
        description="Clean a date range of one furnace again, from the raw store.",
    ),
    # A job cannot share its name with an asset, hence the prefix of these two.
    dg.define_asset_job(
        "run_backtest",
        select_assets(backtest=True),
        config=map_backtest_config,
        description="Replay the forecasts over history into ads_backtest: `tuyere backtest`.",
    ),
    dg.define_asset_job(
        "run_comparison",
        select_assets(comparison=True),
        config=map_comparison_config,
        description="Rebuild the papers' comparison of models: `tuyere compare`.",
    ),
]
