"""The resource that all assets share: the plant, locked for the duration of the run."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

import dagster as dg
from pydantic import Field

from tuyere.runtime.session import Session, open_session
from tuyere.steps.options import RunOptions, StepResult
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import PlantPaths

SessionParam = dg.ResourceParam[Session]


def to_materialization(result: StepResult, key: dg.AssetKey | None = None) -> dg.MaterializeResult:
    metadata = {
        name: dg.MetadataValue.md(value) if isinstance(value, str) else value
        for name, value in result.metadata.items()
    }
    return dg.MaterializeResult(
        asset_key=key, metadata={"summary": "\n".join(result.lines), **metadata}
    )


@dataclass(frozen=True)
class Deployment:
    """What the server's command line decides. Run config cannot override it."""

    paths: PlantPaths
    cluster: str | None = None


class PlantResource(dg.ConfigurableResource):
    """Opens the plant for one run. The jobs fill in these fields from their own config."""

    deployment: dg.ResourceDependency[Deployment]
    furnace: str | None = Field(
        default=None, description="Restricts a rebuild, retraining or comparison."
    )
    rebuild_from: str | None = Field(default=None, description="The first day to rebuild.")
    rebuild_to: str | None = Field(default=None, description="The last day to rebuild.")
    retrain: bool = Field(default=False, description="Fit a new version of every forecast model.")
    backtest_from: str | None = Field(default=None, description="The first day of a backtest.")
    backtest_models: list[str] = Field(
        default=[], description="The models to backtest. Default: all."
    )
    compare: bool = Field(default=False, description="Run the papers' comparison of models.")
    wait_for_stable_files: bool = Field(
        default=False,
        description="Apply `settle` and `wait` from [serve] in plant.toml when loading.",
    )
    max_sleep_seconds: float | None = Field(
        default=None,
        description="If more than this is left of `wait`, end the run after detecting events.",
    )

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Session]:
        options = RunOptions(
            furnace=self.furnace,
            rebuild_from=_parse_date(self.rebuild_from),
            rebuild_to=_parse_date(self.rebuild_to),
            retrain=self.retrain,
            backtest_from=_parse_date(self.backtest_from),
            backtest_models=tuple(self.backtest_models),
            compare=self.compare,
            wait_for_stable_files=self.wait_for_stable_files,
            max_sleep_seconds=self.max_sleep_seconds or math.inf,
            cluster=self.deployment.cluster,
        )
        with open_session(load_plant(self.deployment.paths.root), options) as session:
            yield session
        if not (session.is_published or session.is_awaiting_feeds) and context.log:
            context.log.warning(
                "This run published nothing: the page and SQL clients still read the previous "
                "warehouse. Only a run that materializes the asset `published` replaces it."
            )


def _parse_date(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise UsageError(f'{text!r} is not a date. Use the format "2025-03-31".') from None
