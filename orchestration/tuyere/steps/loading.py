"""The step that loads the inbox and the pulled feeds into the raw store."""

from functools import partial

from tuyere.steps.arrivals import load_stable_files
from tuyere.steps.options import RunOptions, StepResult
from tuyere.steps.workers import map_tasks
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.ingestion.loading import LoadSummary, load_feeds
from tuyere_warehouse.storage.integrity import discard_damaged_databases, verify_results
from tuyere_warehouse.storage.operator_records import snapshot_records

_MAX_LISTED_WITHDRAWALS = 10


def update_raw(plant: Plant, options: RunOptions) -> StepResult:
    verify_results(plant.paths)
    snapshot_records(plant.paths)
    repairs = [
        f"{path} was missing or damaged, and is rebuilt from the raw store."
        for path in discard_damaged_databases(plant.paths)
    ]
    task_mapper = None
    if options.prefetch:
        task_mapper = options.prefetch.result()
    elif options.cluster:
        task_mapper = partial(map_tasks, cluster=options.cluster)
    load = partial(load_feeds, plant, task_mapper)
    if options.wait_for_stable_files:
        summary = load_stable_files(plant, load, options.max_sleep_seconds)
    else:
        summary = load()
    file_count = len({report.file for report in summary.loaded})
    return StepResult(
        [
            _format_summary(summary, file_count),
            *_format_withdrawals(summary),
            *repairs,
            *summary.warnings,
        ],
        {
            "files loaded": file_count,
            "rows loaded": summary.row_count,
            "files refused": len(summary.refused),
            "withdrawals": len(summary.withdrawals),
        },
    )


def _format_withdrawals(summary: LoadSummary) -> list[str]:
    lines = [f"Withdrawal {line}" for line in summary.withdrawals[:_MAX_LISTED_WITHDRAWALS]]
    if omitted_count := len(summary.withdrawals) - len(lines):
        lines.append(f"`tuyere withdrawals` lists {omitted_count:,} more.")
    return [*lines, "`tuyere restore ID` undoes a withdrawal."] if lines else []


def _format_summary(summary: LoadSummary, file_count: int) -> str:
    if not file_count:
        return "No new files."
    rows = f"{summary.row_count:,} row{'s' * (summary.row_count != 1)}"
    line = f"Loaded {rows} from {file_count:,} file{'s' * (file_count != 1)}."
    if rejected_count := sum(report.rows_rejected for report in summary.loaded):
        line += f" Rejected rows: {rejected_count:,}. The table ods_files has the reasons."
    return line
