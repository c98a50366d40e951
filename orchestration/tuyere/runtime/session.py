"""The steps of one run, which Dagster's assets and the command line both call."""

import logging
import os
import pkgutil
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from tuyere.runtime.fingerprint import hash_inputs
from tuyere.steps import cleaning
from tuyere.steps.arrivals import LoadState
from tuyere.steps.export import export_tables
from tuyere.steps.loading import update_raw
from tuyere.steps.options import RunOptions, StepResult
from tuyere.steps.plant_models import build_plant_models
from tuyere.steps.rebuild import summarize_rebuild
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.dbt_support.graph import list_run_nodes, select_result_nodes
from tuyere_warehouse.dbt_support.reuse import BuildOutcome, build_nodes
from tuyere_warehouse.dbt_support.runner import load_manifest
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import build
from tuyere_warehouse.storage.lock import lock_plant
from tuyere_warehouse.storage.publishing import publish_warehouse

log = logging.getLogger("tuyere")

PYTHON_STEPS = {
    "events": ("events.update:update_events", "Detecting events"),
    "score": ("score.update:update_score", "Updating the score"),
    "forecast": ("forecast.update:update_forecast", "Updating the forecasts"),
    "backtest": ("backtest:update_backtest", "Running the backtest"),
    "comparison": ("comparison:update_comparison", "Comparing the models"),
    "alerts": ("alerts.step:update_alerts", "Updating the alerts"),
    "balance": ("balance:update_balance", "Updating the balances"),
}
"""By asset name, in execution order: the function under `tuyere.steps`, and its progress message.
A step is imported when it runs, so that loading Dagster's definitions imports no ML library."""


@dataclass
class Session:
    """The state of one run."""

    plant: Plant
    options: RunOptions
    summary_lines: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Failures of the plant's own models and of the export, which do not stop publishing."""
    is_published: bool = False
    input_hash: str = ""
    """`hash_inputs` as of the last dbt step, after which later writes are not published."""

    @property
    def is_awaiting_feeds(self) -> bool:
        """Whether the load left the wait for a new hour's late feeds to a later run."""
        paths = self.plant.paths
        return self.options.wait_for_stable_files and bool(LoadState.read(paths).deadline)

    def load_feeds(self) -> StepResult:
        log.debug("Loading exports")
        return self._record(self.options.load_result or update_raw(self.plant, self.options))

    def build_warehouse(self, node_names: Iterable[str]) -> BuildOutcome:
        """Build dbt nodes that precede the Python steps."""
        if self.options.cluster:
            cleaning.stage_batches(self.plant, self.options)
        outcome = build_nodes(self.plant, node_names, self.options.dbt_variables)
        shutil.rmtree(build.get_staging_directory(self.plant.paths), ignore_errors=True)
        return outcome

    def run_step(self, name: str) -> StepResult:
        """Call one of PYTHON_STEPS with a read-only connection to the build database."""
        function_name, progress_message = PYTHON_STEPS[name]
        step = pkgutil.resolve_name(f"tuyere.steps.{function_name}")
        log.debug(progress_message)
        with build.connect_plant(self.plant) as connection:
            return self._record(step(self.plant, connection, self.options))

    def build_results(self, node_names: Iterable[str]) -> BuildOutcome:
        """Build dbt nodes that follow the Python steps."""
        self.input_hash = hash_inputs(self.plant)
        return build_nodes(self.plant, node_names, self.options.dbt_variables)

    def build_plant_models(self) -> tuple[StepResult, list[Any]]:
        """Return the summary, and dbt's result for each of the plant's own nodes."""
        result, node_results, errors = build_plant_models(self.plant.paths)
        self.errors += [f"Plant model: {error}" for error in errors]
        return self._record(result), node_results

    def publish_warehouse(self) -> StepResult:
        log.debug("Publishing")
        result = summarize_rebuild(self.plant, self.options)
        path = publish_warehouse(self.plant.paths)
        self.is_published = True
        result.lines.append(f"Published {path}")
        result.metadata["bytes"] = path.stat().st_size
        return self._record(result)

    def export_tables(self) -> StepResult:
        result, errors = export_tables(self.plant)
        self.errors += errors
        return self._record(result)

    def _record(self, result: StepResult) -> StepResult:
        self.summary_lines += result.lines
        return result


@contextmanager
def open_session(plant: Plant, options: RunOptions) -> Iterator[Session]:
    """Validate `options`, and hold the plant's lock until the context exits."""
    if options.furnace not in (None, *plant.settings.furnaces):
        furnaces = ", ".join(plant.settings.furnaces)
        raise UsageError(f"There is no furnace {options.furnace!r}. plant.toml has {furnaces}.")
    if (options.rebuild_from or date.min) > (options.rebuild_to or date.max):
        raise UsageError(
            f"first_day ({options.rebuild_from}) is after last_day ({options.rebuild_to}). "
            "Swap them, and launch the rebuild again."
        )
    os.environ.setdefault("NUMBA_CACHE_DIR", str(plant.paths.work / "numba"))
    with lock_plant(plant.paths, log.info):
        yield Session(plant, options)


def execute_run(session: Session) -> None:
    """Run every step without Dagster, whose record of a command's run nothing would read."""
    manifest, options = load_manifest(session.plant.paths), session.options
    result_ids = select_result_nodes(manifest)
    is_requested = {"backtest": options.backtest_from is not None, "comparison": options.compare}
    session.load_feeds()
    upstream_names = list_run_nodes(manifest, manifest.nodes.keys() - result_ids)
    session.build_warehouse(upstream_names).raise_failures()
    for name in PYTHON_STEPS:
        if is_requested.get(name, True):
            session.run_step(name)
    session.build_results(list_run_nodes(manifest, result_ids)).raise_failures()
    session.build_plant_models()
    session.publish_warehouse()
    session.export_tables()
