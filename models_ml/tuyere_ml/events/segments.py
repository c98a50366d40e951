"""Convert a rule's per-sample condition to segments: the spans in which it held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from tuyere_ml.events.grid import TimeGrid, to_datetime64
from tuyere_ml.events.kinds import HOUR
from tuyere_ml.events.signals import Signal

MAX_ONSET_LEAD = 3 * HOUR
"""An event starts at most this long before its trigger."""
SUSTAIN_FRACTION = 0.5
"""Hysteresis: an event lasts while its departure exceeds this fraction of the threshold."""

TIMESTAMP = pl.Datetime("us", "UTC")
EVIDENCE = pl.List(
    pl.Struct({"parameter": pl.String, "tag": pl.String, "value": pl.Float64, "usual": pl.Float64})
)
SEGMENT_SCHEMA = pl.Schema(
    {
        "kind": pl.String(),
        "subject": pl.String(),
        "first_at": TIMESTAMP,
        "last_at": TIMESTAMP,
        "started_at": TIMESTAMP,
        "triggered_at": TIMESTAMP,
        "detected_at": TIMESTAMP,
        "evidence": EVIDENCE,
        "escalated_at": TIMESTAMP,
        "critical_at": TIMESTAMP,
        "critical_evidence": EVIDENCE,
    }
)
"""`triggered_at` and `escalated_at` are the sample times of the first trigger and the first
critical trigger, or null; `detected_at` and `critical_at` are when those samples were known."""


@dataclass(frozen=True)
class Condition:
    """The result of a rule, as boolean arrays on the signals' grid."""

    is_triggered: np.ndarray
    is_sustained: np.ndarray
    """Whether an event, once triggered, continues."""
    is_critical: np.ndarray
    evidence: Sequence[Signal]
    period: timedelta
    """A sample at time t covers (t - period, t]."""
    subject: str = ""
    """Distinguishes concurrent events of one kind."""


def iter_segments(
    kind: str,
    condition: Condition,
    grid: TimeGrid,
    known_at: np.ndarray,
    after: datetime | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield the segments of `condition` in the rows later than `after`, as SEGMENT_SCHEMA rows."""
    times = grid.times
    is_active = condition.is_sustained | condition.is_triggered
    run_starts = grid.get_run_starts(is_active, condition.period)
    rows = np.flatnonzero(is_active & (times > to_datetime64(after)) if after else is_active)
    boundaries = np.flatnonzero(np.diff(run_starts[rows])) + 1
    is_critical = condition.is_triggered & condition.is_critical
    for run in np.split(rows, boundaries) if len(rows) else []:
        segment: dict[str, Any] = {
            "kind": kind,
            "subject": condition.subject,
            "first_at": _to_datetime(times[run[0]]) - condition.period,
            "last_at": _to_datetime(times[run[-1]]),
        }
        for row in run[condition.is_triggered[run]][:1]:
            segment["triggered_at"] = triggered_at = _to_datetime(times[row])
            segment["started_at"] = max(
                _to_datetime(run_starts[row]), triggered_at - MAX_ONSET_LEAD
            )
            segment["detected_at"] = _to_datetime(known_at[row])
            segment["evidence"] = _collect_evidence(condition.evidence, row)
        for row in run[is_critical[run]][:1]:
            segment["escalated_at"] = _to_datetime(times[row])
            segment["critical_at"] = _to_datetime(known_at[row])
            segment["critical_evidence"] = _collect_evidence(condition.evidence, row)
        yield segment


def truncate_segments(segments: pl.DataFrame, until: datetime) -> pl.DataFrame:
    """Remove what samples later than `until` contributed, so that they can be evaluated again."""
    trigger_columns = ("started_at", "triggered_at", "detected_at", "evidence")
    critical_columns = ("escalated_at", "critical_at", "critical_evidence")
    return segments.filter(pl.col("first_at") < until).with_columns(
        pl.min_horizontal("last_at", pl.lit(until, TIMESTAMP)).alias("last_at"),
        pl.when(pl.col("triggered_at") <= until).then(pl.col(trigger_columns)),
        pl.when(pl.col("escalated_at") <= until).then(pl.col(critical_columns)),
    )


def _to_datetime(time: np.datetime64) -> datetime:
    return time.astype(datetime).replace(tzinfo=UTC)


def _collect_evidence(signals: Sequence[Signal], row: int) -> list[dict[str, Any]]:
    return [
        {
            "parameter": signal.parameter,
            "tag": None if signal.tag is None else signal.tag[row],
            "value": float(f"{signal.value[row]:.4g}"),
            "usual": float(f"{signal.usual[row]:.4g}"),
        }
        for signal in signals
        if np.isfinite(signal.value[row] - signal.usual[row])
    ]
