"""Every use of Dagster's private API. Check this module when upgrading Dagster.

Dagster's supported deployment is `dagster-webserver`, `dagster-daemon`, a gRPC code server and a
new process for each run. `tuyere serve` cannot use it, for three reasons:

- The webserver has no authentication and no hook for it, so TUYERE_PASSWORD and the cross-site
  checks need its ASGI application: `open_webserver_app`.
- The code server executes what any local client sends it, on a port with no authentication.
- A new process imports dbt, Dagster and the ML libraries again, which nearly doubles the CPU time
  of an hourly run. `RunnerLauncher` and `execute_launched_run` reuse one process.

An instance's methods for ending a run and reading its log are also private.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Self

import dagster as dg
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import execute_run
from dagster._core.launcher import LaunchRunContext, RunLauncher
from dagster._serdes import ConfigurableClass, ConfigurableClassData
from starlette.types import ASGIApp


class RunnerLauncher(RunLauncher, ConfigurableClass):
    """Launches nothing: `tuyere.runtime.runner` polls the status of the runs."""

    inst_data: ConfigurableClassData | None = None

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Any) -> Self:
        return cls()

    def launch_run(self, context: LaunchRunContext) -> None:
        """Dagster has already set the status to STARTING."""

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished:
            return False
        self._instance.report_run_canceled(run)
        return True


def execute_launched_run(
    instance: dg.DagsterInstance, job: dg.JobDefinition, run: dg.DagsterRun
) -> bool:
    """Execute an existing run in this process, and return whether it succeeded."""
    return execute_run(InMemoryJob(job), run, instance).success


def cancel_run(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_canceled(run, message)


def fail_run(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_failed(run, message)


class RunOutcome(NamedTuple):
    is_published: bool
    failed_checks: list[str]
    error_message: str | None
    """The root cause of the first error, without Dagster's wrappers. None unless the run failed."""


def read_run_outcome(instance: dg.DagsterInstance, run: dg.DagsterRun) -> RunOutcome:
    entries = instance.all_logs(run.run_id)
    is_published, failed_checks, errors = False, [], []
    for event in filter(None, (entry.dagster_event for entry in entries)):
        data = event.event_specific_data
        if event.is_step_materialization and event.asset_key == dg.AssetKey("published"):
            is_published = True
        elif isinstance(data, dg.AssetCheckEvaluation) and not data.passed:
            failed_checks.append(data.check_name)
        elif error := getattr(data, "error", None):
            while error.cause:
                error = error.cause
            # The message starts with the exception's class name.
            errors.append(error.message.partition(": ")[2].strip() or error.message)
    if run.status != dg.DagsterRunStatus.FAILURE:
        return RunOutcome(is_published, failed_checks, None)
    return RunOutcome(is_published, failed_checks, errors[0] if errors else entries[-1].message)


@contextmanager
def open_webserver_app(instance: dg.DagsterInstance, module_name: str) -> Iterator[ASGIApp]:
    """Load the definitions in this process, start the daemon's threads, and yield the UI's app."""
    from dagster._core.remote_origin import InProcessCodeLocationOrigin
    from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import InProcessWorkspaceLoadTarget
    from dagster._daemon.controller import DagsterDaemonController, create_daemons_from_instance
    from dagster_webserver.app import create_app_from_workspace_process_context

    class StaticWorkspace(WorkspaceProcessContext):
        def reload_workspace(self) -> None:
            """Do nothing. Reloading an in-process location fails, which would stop the sensor."""

    origin = InProcessCodeLocationOrigin(
        LoadableTargetOrigin(module_name=module_name), location_name="tuyere"
    )
    target = InProcessWorkspaceLoadTarget(origin)
    with StaticWorkspace(instance, target, dg.__version__) as workspace, ExitStack() as stack:
        daemons = [stack.enter_context(daemon) for daemon in create_daemons_from_instance(instance)]
        stack.enter_context(DagsterDaemonController(workspace, daemons))
        yield create_app_from_workspace_process_context(workspace)
