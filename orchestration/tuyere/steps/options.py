"""The input and the output that all steps share."""

import math
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import date
from typing import Any


@dataclass(frozen=True)
class RunOptions:
    """The options of one run. The defaults load, build, score, forecast and publish."""

    retrain: bool = False
    """Fit a new version of every forecast model, whether or not one is due."""
    adopt_score: bool = False
    """Fit the `[score]` settings as a new score version, and make it live."""
    score_version: int | None = None
    """The number of an existing score version to make live."""
    backtest_from: date | None = None
    backtest_models: tuple[str, ...] = ()
    compare: bool = False
    """Run the papers' comparison of models."""
    furnace: str | None = None
    """Restricts adopting, rolling back, retraining, comparing and rebuilding to one furnace."""
    rebuild_from: date | None = None
    rebuild_to: date | None = None
    cluster: str | None = None
    """The address of a Dask scheduler. With None, all tasks run in this process."""
    wait_for_stable_files: bool = False
    """Defer files that are still being written, and await the late feeds of a new hour."""
    max_sleep_seconds: float = math.inf
    """If the late feeds have longer than this to arrive, the run ends after the events step."""
    prefetch: Future[Any] | None = None
    """The files that `tuyere run` parses in a subprocess while it imports dbt."""
    load_result: StepResult | None = None
    """Set if `tuyere run` has already loaded the feeds, to find out whether anything is new."""

    @property
    def dbt_variables(self) -> dict[str, Any]:
        if not (self.rebuild_from or self.rebuild_to):
            return {}
        first_day, last_day = self.rebuild_from or date.min, self.rebuild_to or date.max
        return {"rebuild": {"first_day": first_day, "last_day": last_day, "furnace": self.furnace}}


@dataclass
class StepResult:
    lines: list[str] = field(default_factory=list)
    """Lines of the run's summary."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """Materialization metadata. Dagster plots numbers, and renders strings as Markdown."""
