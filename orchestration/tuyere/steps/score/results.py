"""The stored scores, causes and sub-scores, in one partition per furnace and month."""

from collections.abc import Iterable
from datetime import UTC, datetime

import polars as pl

from tuyere.steps.score.versions import ScoreVersion
from tuyere_ml.scoring.explain import Explanation
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import results

_KEY_SCHEMA = pl.Schema(
    {
        "furnace": pl.String(),
        "hour_end": pl.Datetime("us", "UTC"),
        "version": pl.Int32(),
        "fingerprint": pl.UInt64(),
        "checksum": pl.UInt64(),
        "is_frozen": pl.Boolean(),
    }
)
_FORMAT_1_COLUMN = "part"
"""Present only in rows stored before the rolling baseline existed."""


def get_partition_name(furnace: str, hour_end: datetime) -> str:
    return f"{furnace} {hour_end.astimezone(UTC):%Y%m}"


def read_stored_hours(paths: PlantPaths) -> pl.DataFrame:
    return _concatenate_frames(_KEY_SCHEMA.to_frame(), results.read_result(paths, "score_hourly"))


def read_stored_months(
    paths: PlantPaths, furnace: str, timestamps: Iterable[datetime]
) -> pl.DataFrame:
    """Return the furnace's stored hours of the months that contain `timestamps`."""
    partitions = {get_partition_name(furnace, timestamp) for timestamp in timestamps}
    return results.read_result(paths, "score_hourly", partitions)


def find_first_change(hours: pl.DataFrame, stored: pl.DataFrame) -> datetime | None:
    """Return the first `hour_end` that is new, removed or has another `checksum`, if any."""
    keys = ["hour_end", "checksum"]
    changed = pl.concat(
        left.select(keys).join(right.select(keys), on=keys, how="anti")
        for left, right in ((hours, stored), (stored, hours))
    )
    return changed.select(pl.min("hour_end")).item()


def select_frozen_hours(
    hours: pl.DataFrame, stored: pl.DataFrame, version: ScoreVersion | None
) -> pl.DataFrame:
    """Return the rows stored before an upgrade that keep their scores, with current checksums.

    A row stays frozen until its hour's inputs are corrected, or another version is adopted.
    """
    is_format_1 = pl.lit(False)
    if _FORMAT_1_COLUMN in stored.columns:
        is_format_1 = pl.col(_FORMAT_1_COLUMN).is_not_null()
    is_unchanged = pl.col("is_frozen") & (pl.col("fingerprint") == pl.col("current_fingerprint"))
    current = hours.filter(~pl.col("stopped")).select(
        "hour_end", current_fingerprint="fingerprint", current_checksum="checksum"
    )
    numbers = [version.number, version.upgraded_from or version.number] if version else []
    return (
        stored.join(current, on="hour_end")
        .filter(is_format_1 | is_unchanged, pl.col("version").is_in(numbers))
        .with_columns(
            fingerprint="current_fingerprint",
            checksum="current_checksum",
            is_frozen=True,
            stopped=False,
            is_published=True,
        )
        .drop("current_fingerprint", "current_checksum", _FORMAT_1_COLUMN, strict=False)
    )


def replace_hours(
    paths: PlantPaths,
    furnace: str,
    since: datetime,
    stored: pl.DataFrame,
    rescored: Explanation,
    frozen: pl.DataFrame,
) -> pl.DataFrame:
    """Replace the furnace's `stored` rows from `since` on with `rescored`, except the `frozen`.

    Returns all of the furnace's hourly rows.
    """
    is_recent, month = pl.col("hour_end") >= since, pl.col("hour_end").dt.truncate("1mo")
    is_replaced = is_recent & ~pl.col("hour_end").is_in(frozen["hour_end"].implode())
    hours = _concatenate_frames(
        stored.filter(~is_recent), frozen.filter(is_recent), rescored.hours.filter(is_replaced)
    )
    hours = hours.select(rescored.hours.columns).sort("hour_end")
    months = pl.concat(frame.filter(is_recent).select(month) for frame in (stored, hours))
    for month_start in months.to_series().unique().sort():
        partition, is_in_month = get_partition_name(furnace, month_start), month == month_start
        if (old_hours := stored.filter(is_in_month)).filter(is_recent).height:
            # Invalidated first, so that the next run repairs an interrupted write.
            invalidated = old_hours.with_columns(checksum=pl.when(~is_recent).then("checksum"))
            results.replace_partition(paths, "score_hourly", partition, invalidated)
        for name, new in (("score_causes", rescored.causes), ("score_groups", rescored.groups)):
            old = _concatenate_frames(new.clear(), results.read_result(paths, name, partition))
            rows = _concatenate_frames(
                old.filter(~is_replaced), new.filter(is_in_month, is_replaced)
            )
            results.replace_partition(paths, name, partition, rows)
        results.replace_partition(paths, "score_hourly", partition, hours.filter(is_in_month))
    return hours


def remove_hours(paths: PlantPaths, stored: pl.DataFrame) -> None:
    """Delete every partition that holds a row of `stored`."""
    months = stored.select("furnace", pl.col("hour_end").dt.truncate("1mo")).unique()
    for furnace, month_start in months.iter_rows():
        for name in ("score_causes", "score_groups", "score_hourly"):
            partition = get_partition_name(furnace, month_start)
            results.replace_partition(paths, name, partition, pl.DataFrame())


def _concatenate_frames(*frames: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed")
