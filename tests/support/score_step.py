"""Running the score step on an in-memory warehouse that has only the tables it reads."""

from datetime import UTC, datetime

import duckdb
import polars as pl

from tuyere.steps.options import RunOptions
from tuyere.steps.score.update import update_score
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.config.vocabulary import PARAMETERS
from tuyere_warehouse.storage import results

SETTINGS = """
timezone = "Asia/Shanghai"
furnaces.BF1 = {}
furnaces.BF2 = {}
feeds.process = {furnace = "BF1", kind = "sensor", files = "*.csv", time = "t", period = "1h"}
"""
TABLES = """
    set timezone = 'UTC';
    create table hours as from hour_rows;
    create table tag_values as from tag_rows;
    create view dwd_parameter_hourly as select * exclude (fingerprint), 'hindsight' as basis,
        0 as coke_dry, 0 as ore_dry, 0 as iron_charged, 0 as vanadium_charged from hours;
    create view ads_input_parameters as
        select * exclude (stopped), null as running_since from hours where not stopped;
    create view dwd_furnace_hourly as select
        furnace, hour_end, stopped, (hour_end - interval 1 hour)::date as day,
        time_bucket(interval 8 hour, hour_end - interval 1 hour) as shift_start
    from hours;
    create table ads_input_assays
        (furnace varchar, parameter varchar, sampled_at timestamptz, value double);
    create view udm_tags (furnace, feed, kind, tag, parameter) as
        select distinct furnace, feed, 'sensor', tag, parameter from tag_values;
    create view ads_input_tags as from tag_values where not stopped and value is not null;
    create view dwd_tag_hourly as select *, 1 as coverage from tag_values;
"""


def to_furnace_hours(frame):
    """Add the key columns of running hours, and the parameters that `frame` lacks."""
    return frame.with_columns(
        furnace=pl.lit("BF1"),
        hour_end=datetime(2025, 1, 1, 1, tzinfo=UTC) + pl.duration(hours=pl.int_range(pl.len())),
        stopped=False,
        **{name: pl.lit(None, pl.Float64) for name in PARAMETERS if name not in frame.columns},
    )


def run_score_step(root, hours, settings="", grades=(), tags=None, **options):
    """Return the step's summary. `tags` maps further columns of `hours` to their parameters."""
    tags = tags or {}
    root.mkdir(exist_ok=True)
    (root / "plant.toml").write_text(SETTINGS + settings)
    (root / "tags.csv").write_text("feed,column\n" + "".join(f"process,{tag}\n" for tag in tags))
    tag_values = (
        hours.with_columns(unused=0.0)
        .unpivot(["unused", *tags], index=["furnace", "hour_end", "stopped"], variable_name="tag")
        .with_columns(
            feed=pl.lit("process"),
            parameter=pl.col("tag").replace_strict(tags, default=None, return_dtype=pl.String),
        )
    )
    hours = hours.drop(tags)
    with duckdb.connect() as db:
        db.register("hour_rows", hours.with_columns(fingerprint=hours.hash_rows()).to_arrow())
        db.register("tag_rows", tag_values.to_arrow())
        db.execute(TABLES)
        for row in grades:
            db.execute("insert into ads_input_assays values ('BF1', 'operator_grade', ?, ?)", row)
        return "\n".join(update_score(load_plant(root), db, RunOptions(**options)).lines)


def read_stored(root, name="hourly"):
    rows = results.read_result(load_plant(root).paths, f"score_{name}")
    return rows.filter("is_published") if "is_published" in rows.columns else rows
