"""Clean batches of sensor days on a cluster. The workers run the SQL that dbt compiled."""

from functools import partial

from tuyere.steps.options import RunOptions
from tuyere.steps.workers import map_tasks
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.paths import write_atomically
from tuyere_warehouse.storage import build

MODEL_NAME = "int_sensor_runs"


def stage_batches(plant: Plant, options: RunOptions) -> None:
    """Write the model's rows for each changed batch to the staging directory.

    The `by_day` materialization then inserts a staged file instead of running the model's SQL.
    """
    from tuyere_warehouse.dbt_support.runner import invoke_dbt  # Workers do not import dbt.

    ancestors = "--select", f"+{MODEL_NAME}", "--exclude", MODEL_NAME
    invoke_dbt(plant.paths, "run", *ancestors, variables=options.dbt_variables)
    (result,) = invoke_dbt(
        plant.paths, "compile", "--select", MODEL_NAME, "--indirect-selection", "empty"
    )
    with build.connect_plant(plant) as db:
        rows = db.sql("select batch_id from private.int_batches where layout = 'minutes'")
        batch_ids = [batch_id for (batch_id,) in rows.fetchall()]
    map_tasks(partial(_clean_batch, plant, result.node.compiled_code), batch_ids, options.cluster)


def _clean_batch(plant: Plant, sql: str, batch_id: str) -> None:
    staged_path = build.get_staging_directory(plant.paths) / f"{batch_id}.parquet"
    with write_atomically(staged_path) as temporary_path, build.connect_plant(plant) as db:
        db.execute(
            "set variable batch = (from private.int_batches as b select b where batch_id = ?)",
            [batch_id],
        )
        db.sql(sql).write_parquet(str(temporary_path))
