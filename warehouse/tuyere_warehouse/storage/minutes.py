"""Minute values of sensors for charts, read from the raw store. The warehouse holds only hours."""

from datetime import datetime
from glob import escape

import duckdb
import polars as pl
from jinja2 import Template

from tuyere_warehouse.config.vocabulary import PARAMETERS
from tuyere_warehouse.dbt_support.project import read_project_files
from tuyere_warehouse.paths import PlantPaths

# A test keeps this equal to int_cleaned_minutes, which only the holder of the plant lock can read.
_TAG_MINUTES = """
    with minutes as (
        select
            tag_id, minute_ms, stamps, is_change_only,
            if(good > 3, (total - low - high) / (good - 2), total / good) * unit_factor
                + unit_offset as value,
            coalesce(minutes.modified_ms, partitions.modified_ms) as precedence, file_index
        from (
            select *, file_index
            from read_parquet($files, union_by_name = true, hive_partitioning = false)
            where minute_ms > $start_ms and minute_ms <= $end_ms and tag in $names and good > 0
            union all by name select null::bigint as modified_ms where false -- an optional column
        ) as minutes
        inner join minute_partitions as partitions using (file_index)
        inner join udm_tags as tags on tags.feed = partitions.feed and tags.folded = minutes.tag
        where tag_id in (select tag_id from minute_tags)
            and low >= coalesce(file_min, '-inf') and high <= coalesce(file_max, 'inf')
    )
    select tag_id, make_timestamptz(minute_ms * 1000) as sampled_at,
        arg_max(value, (stamps, precedence, file_index)) as value,
        bool_or(is_change_only) as is_change_only
    from minutes group by all order by tag_id, sampled_at
"""
_WITHOUT_FAULTS = """
    from tag_minutes anti join (
        from dwd_instrument_faults where kind not in ('dead', 'beyond_limits')
    ) as faults on tag_minutes.tag_id = faults.tag_id and sampled_at >= faults.detected_at
        and sampled_at <= coalesce(faults.ended_at, 'infinity')
"""
_FORMULAS_PATH = "models/intermediate/parameters/int_derived_parameters.sql"
_FURNACE_CONSTANTS = (
    "tuyeres, tuyere_diameter_m, hearth_diameter_m, blast_includes_oxygen, iron_yield, metal_fe"
)
_HOURLY_FORMULA_INPUTS = (
    *("ore_pace", "coke_pace", "ore_dry", "coke_dry"),
    *("circuit_heat", "copper_heat", "blend_fe", "blend_v2o5"),
)
_SCHEMA = pl.Schema(
    {
        "tag_id": pl.UInt64(),
        "sampled_at": pl.Datetime("us", "UTC"),
        "value": pl.Float64(),
        "is_change_only": pl.Boolean(),
    }
)


def read_tag_minutes(
    db: duckdb.DuckDBPyConnection,
    paths: PlantPaths,
    tags: pl.DataFrame,
    start: datetime,
    end: datetime,
) -> pl.DataFrame:
    """Return `tag_id, sampled_at, value, is_change_only` in (start, end], as the event rules do.

    `tags` has rows of `udm_tags` for one furnace's sensors.
    """
    catalog_path = paths.raw / "catalog.parquet"
    if tags.is_empty() or not catalog_path.exists():
        return _SCHEMA.to_frame()
    start_ms, end_ms = int(start.timestamp() * 1000), int(end.timestamp() * 1000)
    partitions = (
        pl.scan_parquet(catalog_path, glob=False)
        .filter(
            pl.col("feed").is_in(tags["feed"].implode()),
            pl.col("last_ms") > start_ms - 60_000,
            pl.col("first_ms") <= end_ms,
            furnace=tags["furnace"][0],
            layout="minutes",
        )
        .sort("file", "load_id", "path")
        .select("path", "feed", "modified_ms", is_change_only="holds")
        .with_row_index("file_index")
        .collect()
    )
    if partitions.is_empty():
        return _SCHEMA.to_frame()
    db.register("minute_partitions", partitions.to_arrow())
    db.register("minute_tags", tags.select("tag_id").to_arrow())
    parameters = {
        "files": [escape((paths.raw / path).as_posix()) for path in partitions["path"]],
        "names": tags["folded"].to_list(),
        "start_ms": start_ms,
        "end_ms": end_ms,
    }
    return db.sql(_TAG_MINUTES, params=parameters).pl().cast(_SCHEMA)


def drop_faulty_minutes(db: duckdb.DuckDBPyConnection, minutes: pl.DataFrame) -> pl.DataFrame:
    db.register("tag_minutes", minutes.to_arrow())
    return db.sql(_WITHOUT_FAULTS).pl().cast(_SCHEMA).sort("tag_id", "sampled_at")


def compute_parameter_minutes(
    db: duckdb.DuckDBPyConnection, furnace: str, minutes: pl.DataFrame, names: list[str]
) -> pl.DataFrame:
    """Return `sampled_at` and the parameters in `names`, by the warehouse's own formulas.

    A parameter is null where it needs an input that exists only by the hour, such as an assay.
    """
    tags = db.sql(
        "select tag_id, parameter, combine, count(*) over (partition by parameter) as tag_count "
        "from udm_tags inner join udm_parameters using (parameter) where furnace = ?",
        params=[furnace],
    ).pl()
    value = pl.col("value")
    measured = (
        minutes.join(tags, on="tag_id")
        .group_by("sampled_at", "parameter")
        .agg(
            value=pl.when(pl.first("combine") == "mean")
            .then(value.mean())
            .when(pl.len() == pl.first("tag_count"))
            .then(value.sum()),
            spread=pl.when(pl.len() > 1).then(value.max() - value.min()),
        )
    )
    spreads = measured.select("sampled_at", pl.col("parameter") + "_spread", value="spread")
    columns = list(dict.fromkeys([*PARAMETERS, *names, *_HOURLY_FORMULA_INPUTS]))
    wide = pl.concat([measured.drop("spread"), spreads]).pivot(
        "parameter",
        on_columns=columns,
        index="sampled_at",
        values="value",
        aggregate_function="max",
    )
    db.register("measured_minutes", wide.to_arrow())
    inputs = f"""(
        select measured_minutes.*, sampled_at as hour_end, sampled_at as running_since, furnace,
            {_FURNACE_CONSTANTS}, $tagged::text[] as tagged, false as is_tap, 'minute' as basis
        from measured_minutes, udm_furnaces where furnace = $furnace
    )"""
    formulas = Template(read_project_files()[_FORMULAS_PATH].decode()).render(ref=lambda _: inputs)
    selection = ", ".join(f'"{name}"' for name in ["sampled_at", *names])
    rows = db.sql(
        f"select {selection} from ({formulas}) order by sampled_at",
        params={"furnace": furnace, "tagged": tags["parameter"].unique().to_list()},
    )
    return rows.pl().cast({"sampled_at": _SCHEMA["sampled_at"]})
