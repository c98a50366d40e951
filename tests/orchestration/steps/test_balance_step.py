"""What the balance step stores, over successive runs."""

import duckdb

from tests.support.plant_builder import PlantBuilder
from tuyere.steps.balance import update_balance
from tuyere.steps.options import RunOptions
from tuyere_ml.balance.hourly import INPUTS
from tuyere_warehouse.storage import results


def run_step(plant, first_hour, last_hour):
    """Return each stored file's modification time. Hour 0 ends on 2024-12-29 at 00:00."""
    absent = ", ".join(f"null::double as {name}" for name in INPUTS if name != "blast_volume")
    with duckdb.connect() as db:
        db.sql(f"""
            set timezone = 'UTC';
            create table dwd_parameter_hourly as
            select 'A' as furnace, 'hindsight' as basis, 5000 + range as blast_volume, {absent},
                timestamptz '2024-12-29' + to_hours(range) as hour_end
            from range({first_hour}, {last_hour + 1});
            create table dwd_furnace_hourly as
            select furnace, hour_end, hour_end::date as day, false as stopped
            from dwd_parameter_hourly;
            create table dwd_furnace_daily as
            select distinct furnace, day, 6000::double as iron_tapped_t from dwd_furnace_hourly
        """)
        update_balance(plant, db, RunOptions())
    paths = plant.paths.results.glob("balance_*/*.parquet")
    return {f"{path.parent.name}/{path.stem}": path.stat().st_mtime_ns for path in paths}


def test_new_hour_rewrites_only_its_year_and_withdrawn_year_is_deleted(tmp_path):
    builder = PlantBuilder(tmp_path)
    builder.add_feed(
        "A", None, {"blast": {"parameter": "blast_volume", "unit": "m3/min"}}, period="1h"
    )
    plant = builder.write_plant()
    before, after = run_step(plant, 0, 100), run_step(plant, 0, 101)
    unchanged = {name for name, _ in before.items() & after.items()}
    assert unchanged == {"balance_hourly/2024", "balance_assumptions/all"}
    assert results.read_result(plant.paths, "balance_hourly").height == 102
    assert "balance_hourly/2024" not in run_step(plant, 80, 101)
