"""Reconcile the stoppages seen in the blast with the stoppage log and with gaps in the data."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import polars as pl

from tuyere_ml.events.detection import BLOWING
from tuyere_ml.events.hearth import BASELINE_ASSAYS, MIN_BASELINE_ASSAYS
from tuyere_ml.events.kinds import HOUR
from tuyere_ml.events.segments import EVIDENCE, TIMESTAMP

MIN_DISPUTED_DURATION = HOUR / 2
MIN_DATA_GAP = 4 * HOUR
RESTART_WINDOW = 12 * HOUR
RESTART_SI_RATIO = 2
RESTART_TEMPERATURE_FALL = 60

_GAP_NOTE = (
    "No data arrived, and the metal afterwards is that of a restart. "
    "If the furnace was stopped, add it to the stoppage log."
)
_SCHEMA = pl.Schema(
    {
        "started_at": TIMESTAMP,
        "detected_at": TIMESTAMP,
        "critical_at": TIMESTAMP,
        "ended_at": TIMESTAMP,
        "needs_confirmation": pl.Boolean(),
        "note": pl.String(),
        "evidence": EVIDENCE,
        "is_logged": pl.Boolean(),
        "is_blast_off": pl.Boolean(),
    }
)

type _Span = tuple[datetime, datetime | None]


def reconcile_stoppages(
    segments: pl.DataFrame, stoppage_log: pl.DataFrame, assays: pl.DataFrame, until: datetime
) -> pl.DataFrame:
    """Return the `stoppage` events. `is_blast_off` is false where the blast contradicts the log."""
    blowing = segments.filter(kind=BLOWING).sort("first_at")
    log = _list_spans(stoppage_log.filter(pl.col("started_at") <= until))
    rows = []
    measured = _merge_blast_off_segments(segments.filter(kind="stoppage"), blowing)
    for row in measured.iter_rows(named=True):
        is_logged = _overlaps_any(log, row["started_at"], row["ended_at"] or until)
        critical_at = None if is_logged else row["detected_at"]
        rows.append(row | {"is_logged": is_logged, "critical_at": critical_at})
    measured_spans = _list_spans(measured)
    for start, end in log:
        if not _overlaps_any(measured_spans, start, end or until):
            rows.append(_describe_log_entry(segments, start, end, until))
    known = pl.DataFrame(rows, _SCHEMA)
    inferred = pl.DataFrame(list(_iter_restarts_after_gaps(blowing, known, assays)), _SCHEMA)
    return pl.concat([known, inferred]).with_columns(
        pl.col("is_blast_off").fill_null(True), kind=pl.lit("stoppage"), subject=pl.lit("")
    )


def _merge_blast_off_segments(off: pl.DataFrame, blowing: pl.DataFrame) -> pl.DataFrame:
    """A stoppage lasts, across gaps in the data, until the blast is measured again."""
    restarts = blowing.select(ended_at="first_at")
    return (
        off.filter(pl.col("detected_at").is_not_null())
        .sort("triggered_at")
        .join_asof(restarts, left_on="triggered_at", right_on="ended_at", strategy="forward")
        .unique("ended_at", keep="first", maintain_order=True)
        .select("started_at", "detected_at", "ended_at", "evidence")
    )


def _describe_log_entry(
    segments: pl.DataFrame, start: datetime, end: datetime | None, until: datetime
) -> dict[str, Any]:
    """Describe a logged stoppage in which the blast was not seen to be off."""
    seen_until = min(end or until, until)
    during = segments.filter(pl.col("first_at") < seen_until, pl.col("last_at") > start)
    overlap = pl.col("last_at").clip(upper_bound=seen_until) - pl.col("first_at").clip(start)
    blowing_time = during.filter(kind=BLOWING).select(overlap.sum()).item()
    is_disputed = (
        blowing_time >= max((seen_until - start) / 2, MIN_DISPUTED_DURATION)
        and not during["kind"].is_in(["wind_cut", "stoppage"]).any()
    )
    return {
        "started_at": start,
        "detected_at": start + MIN_DISPUTED_DURATION if is_disputed else start,
        "ended_at": end if end and end <= until else None,
        "needs_confirmation": is_disputed,
        "note": "The log has a stoppage, but the blast was normal. Check the entry."
        if is_disputed
        else "From the stoppage log.",
        "is_logged": True,
        "is_blast_off": not is_disputed,
    }


def _iter_restarts_after_gaps(
    blowing: pl.DataFrame, stoppages: pl.DataFrame, assays: pl.DataFrame
) -> Iterator[dict[str, Any]]:
    """Yield each gap in the blast and the assays after which the metal is that of a restart."""
    gaps = blowing.select(start=pl.col("last_at").shift(), end="first_at")
    spans = _list_spans(stoppages)
    for start, end in gaps.filter(pl.col("end") - pl.col("start") >= MIN_DATA_GAP).rows():
        if _overlaps_any(spans, start, end):
            continue
        # A furnace that is still being tapped has only lost its historian.
        taps = assays.filter(pl.col("sampled_at").is_between(start, end))["sampled_at"]
        if pl.Series([start, *taps.sort(), end]).diff().max() < MIN_DATA_GAP:  # type: ignore[operator]
            continue
        earlier = assays.filter(pl.col("sampled_at") <= start).sort("sampled_at", "value")
        baselines = earlier.group_by("parameter").agg(
            usual=pl.when(pl.len() >= MIN_BASELINE_ASSAYS).then(
                pl.col("value").tail(BASELINE_ASSAYS).median()
            )
        )
        is_silicon_high = (pl.col("parameter") == "hot_metal_si") & (
            pl.col("value") >= RESTART_SI_RATIO * pl.col("usual")
        )
        is_metal_cold = (pl.col("parameter") == "hot_metal_temperature") & (
            pl.col("value") <= pl.col("usual") - RESTART_TEMPERATURE_FALL
        )
        signs = (
            assays.filter(pl.col("sampled_at").is_between(end, end + RESTART_WINDOW))
            .join(baselines, on="parameter")
            .filter(is_silicon_high | is_metal_cold)
            .sort("known_at", "parameter", "value")
        )
        # The second abnormal assay rules out a typo.
        if signs.height >= 2:
            yield {
                "started_at": start,
                "detected_at": signs["known_at"][1],
                "ended_at": end,
                "needs_confirmation": True,
                "note": _GAP_NOTE,
                "evidence": signs[1].select("parameter", "value", "usual", tag=None).to_dicts(),
                "is_logged": False,
            }


def _list_spans(stoppages: pl.DataFrame) -> list[_Span]:
    return stoppages["started_at", "ended_at"].rows()


def _overlaps_any(spans: list[_Span], start: datetime, end: datetime) -> bool:
    return any(first <= end and (last is None or last >= start) for first, last in spans)
