"""Assignment of calendar dates to the rows of a log that is dated by production day."""

import polars as pl

from tuyere_warehouse.parsing.errors import UndeclaredDayStartError
from tuyere_warehouse.parsing.timestamps import DAY_MS, HOUR_MS, MINUTE_MS

_MAX_DST_STEP_MS = HOUR_MS
_MAX_USUAL_GAP_MS = 8 * HOUR_MS
_EVENING_MS = 18 * HOUR_MS


def resolve_production_days(
    rows: pl.DataFrame,
    day_start_ms: int | None,
    *,
    may_end_at_day_start: bool,
    min_wrapped_rows: int | None,
) -> pl.Series:
    """Return each row's calendar time in local epoch ms.

    `rows` is in file order, and has these columns:

    - `Time`: the date and time of day as written.
    - `Series`: an ID of the row's furnace, tag and material.
    - `IsHour24`: whether the time was written as 24:00, which `Time` shows on the next date.
    - `IsDateBlank`: whether the date was repeated from a row above.

    A *run* is the consecutive rows of one series with one written date. If `may_end_at_day_start`,
    a run's last row at the day's start, such as 00:00 after 23:00, is that day's end. Without
    `day_start_ms`, the file is rejected if at least `min_wrapped_rows` are in runs that pass
    midnight. Otherwise a repeated date is valid until the time of day steps back, then null.
    """
    date = (pl.col("Time") - pl.col("IsHour24").cast(pl.Int64)) // DAY_MS * DAY_MS
    offset = (pl.col("Time") - (day_start_ms or 0)) % DAY_MS
    if not day_start_ms:
        offset = pl.col("Time") - date
    indexed = rows.with_row_index("Index").with_columns(
        Date=date, Offset=offset, DateGroup=(~pl.col("IsDateBlank")).cum_sum()
    )
    runs = indexed.drop_nulls("Time").with_columns(Run=pl.col("Date").rle_id().over("Series"))
    runs = runs.with_columns(Run=pl.struct("Series", "Run").rank("dense"))
    runs = runs.reverse() if _is_descending(runs) else runs
    if may_end_at_day_start:
        runs = _move_day_ends(runs)
    step = pl.col("Offset").diff().over("Run")
    runs = runs.with_columns(Step=step).with_columns(
        Segment=(pl.col("Step") < -_MAX_DST_STEP_MS).fill_null(False).cum_sum().over("Run")
    )
    if day_start_ms is None and min_wrapped_rows:
        _check_undeclared_day_start(runs, min_wrapped_rows)
    dated_segment = pl.col("Segment").get(pl.col("Index").arg_min()).over("Run", "DateGroup")
    is_dated = ~pl.col("IsDateBlank") | (pl.col("Segment") == dated_segment)
    time = pl.when(is_dated).then(pl.col("Date") + (day_start_ms or 0) + pl.col("Offset"))
    resolved = runs.select("Index", Time=time)
    return rows["Time"].clone().scatter(resolved["Index"], resolved["Time"])


def _is_descending(runs: pl.DataFrame) -> bool:
    """Steps to or from the day's start count last, because that row may be the day's end."""
    offset = pl.col("Offset")
    step_sign = offset.diff().sign()
    inner_steps, date_steps, all_steps, has_blank_date = runs.select(
        inner=pl.when((offset != 0) & (offset.shift() != 0)).then(step_sign).over("Run").sum(),
        dates=pl.col("Date").diff().sign().over("Series").sum(),
        all=step_sign.over("Run").sum(),
        blank=pl.col("IsDateBlank").any(),
    ).row(0)
    # A single backward step below a blank date is more likely midnight than a descending order.
    return (inner_steps or date_steps or all_steps) < -has_blank_date


def _move_day_ends(runs: pl.DataFrame) -> pl.DataFrame:
    offset = pl.col("Offset")
    is_trailing_zero = (offset.cum_max(reverse=True) == 0) & (offset.max() > 0)
    runs = runs.with_columns(IsEnd=is_trailing_zero.over("Run"))
    step = pl.when(~pl.col("IsEnd")).then(offset.diff().fill_null(offset))
    usual_gap = pl.max_horizontal(step.max(), _MAX_USUAL_GAP_MS)
    is_ascending = step.min() >= -_MAX_DST_STEP_MS
    is_end = pl.col("IsEnd") & (is_ascending & (DAY_MS - offset.max() <= usual_gap)).over("Run")
    return runs.with_columns(Offset=pl.when(is_end).then(DAY_MS).otherwise(offset))


def _check_undeclared_day_start(runs: pl.DataFrame, min_wrapped_rows: int) -> None:
    """Reject the file if most of its dates have rows that continue in order past midnight."""
    step, offset = pl.col("Step"), pl.col("Offset")
    usual_gap = pl.max_horizontal(2 * step.max(), _MAX_USUAL_GAP_MS)
    is_wrapped = (pl.max("Segment") == 1) & (offset.last() <= offset.first())
    is_wrapped &= step.min() + DAY_MS <= usual_gap
    summary = runs.group_by("Run", maintain_order=True).agg(
        pl.len(), is_wrapped=is_wrapped, start_ms=offset.first()
    )
    wrapped = summary.filter("is_wrapped")
    wrapped_row_count = wrapped["len"].sum()
    if wrapped_row_count < min_wrapped_rows or 2 * wrapped_row_count < runs.height:
        return
    start_ms = wrapped.select(pl.min("start_ms")).item() // MINUTE_MS * MINUTE_MS
    day_start = _format_offset(start_ms)
    examples = f'day_start = "{day_start}" if the rows of a date end on the next date'
    if start_ms >= _EVENING_MS:
        day_start = f"-{_format_offset(DAY_MS - start_ms)}"
        examples += f', or "{day_start}" if they begin on the previous one'
    raise UndeclaredDayStartError(
        "The rows of one date continue past midnight, so the dates look like production days. "
        f'Set the feed\'s `day_start`: write {examples}. For calendar dates, write "00:00".',
        day_start,
    )


def _format_offset(offset_ms: int) -> str:
    return f"{offset_ms // HOUR_MS:02}:{offset_ms % HOUR_MS // MINUTE_MS:02}"
