"""The score's inputs: a furnace's hours, and their rolling baselines."""

import duckdb
import numpy as np
import polars as pl

from tuyere.steps.score.versions import ScoreVersion
from tuyere_ml.scoring.baseline import Baselines, compute_baselines, get_day_numbers
from tuyere_ml.scoring.drift import list_tracked_parameters
from tuyere_ml.scoring.model import extract_readings
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import results

BASELINE_CACHE = "score_baselines"
"""A result with one partition per furnace, and one row of `Baselines` fields per day."""


def read_running_hours(db: duckdb.DuckDBPyConnection, furnace: str) -> pl.DataFrame:
    """Return every parameter of the furnace's running hours, as known at the time, in order."""
    query = """
        select inputs.* exclude (running_since), hours.day, hours.shift_start, hours.stopped
        from ads_input_parameters as inputs
        inner join dwd_furnace_hourly as hours using (furnace, hour_end)
        where furnace = ? order by hour_end
    """
    return to_utc(db.sql(query, params=[furnace]).pl())


def to_utc(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.datetime().dt.convert_time_zone("UTC"))


def compute_chained_checksums(frame: pl.DataFrame, seed: str) -> pl.Series:
    """Return a checksum for each row that covers `seed`, that row and all earlier rows."""
    hashes = frame.with_columns(seed=pl.lit(seed).hash()).hash_rows().to_numpy()
    return pl.Series("checksum", np.cumsum(hashes, dtype=np.uint64))


def load_baselines(
    paths: PlantPaths, hours: pl.DataFrame, version: ScoreVersion, update_cache: bool = False
) -> Baselines:
    """Return the baselines of the non-empty running `hours`, reusing the days still valid."""
    furnace, model, days = hours["furnace"][0], version.model, get_day_numbers(hours)
    names = list_tracked_parameters(model)
    # A day's baseline depends on the hours before its first one.
    checksums = (
        compute_chained_checksums(
            hours.select("hour_end", "day", "fingerprint"), version.model_dump_json() + str(names)
        )
        .shift(fill_value=len(names))
        .filter(hours["day"].is_first_distinct())
    )
    cache = results.read_result(paths, BASELINE_CACHE, furnace)
    if not cache.is_empty():
        cache = cache.head(len(checksums))
        cache = cache.filter(cache["checksum"] == checksums.head(len(cache)))
    # The first day's checksum covers no input, so it alone proves nothing.
    is_usable = len(cache) > 1
    cached = (
        Baselines(*(cache[name].to_numpy() for name in Baselines._fields)) if is_usable else None
    )
    if cached and len(cache) == len(checksums):
        return cached
    baselines = compute_baselines(model, extract_readings(hours, names), days, cached)
    if update_cache:
        rows = pl.DataFrame(
            [checksums, *(pl.Series(*item) for item in baselines._asdict().items())]
        )
        rows = rows.with_columns(furnace=pl.lit(furnace))
        results.replace_partition(paths, BASELINE_CACHE, furnace, rows)
    return baselines


def read_adjusted_inputs(
    paths: PlantPaths,
    db: duckdb.DuckDBPyConnection,
    furnace: str,
    version: ScoreVersion,
    hour_count: int,
) -> pl.DataFrame:
    """Return `hour_end` and the result of `ScoreModel.adjust` for the last running hours."""
    hours, model = read_running_hours(db, furnace), version.model
    baselines = load_baselines(paths, hours, version) if model.is_rolling and len(hours) else None
    first_row = len(hours) - hour_count
    return hours[first_row:].select("hour_end").hstack(model.adjust(hours, baselines, first_row))
