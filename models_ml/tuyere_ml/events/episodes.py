"""Merge segments into events, and withhold those that a stoppage explains."""

from collections.abc import Mapping
from datetime import datetime

import polars as pl

from tuyere_ml.events.detection import BLOWING
from tuyere_ml.events.grid import MERGE_GAP
from tuyere_ml.events.kinds import HOUR, Rule, select_rule_tags
from tuyere_ml.events.segments import EVIDENCE, TIMESTAMP
from tuyere_ml.events.stoppages import reconcile_stoppages

EVENT_SCHEMA = pl.Schema(
    {
        "kind": pl.String(),
        "subject": pl.String(),
        "started_at": TIMESTAMP,
        "detected_at": TIMESTAMP,
        "critical_at": TIMESTAMP,
        "ended_at": TIMESTAMP,
        "severity": pl.String(),
        "needs_confirmation": pl.Boolean(),
        "note": pl.String(),
        "evidence": EVIDENCE,
    }
)
"""`ended_at` is null while the event lasts. `evidence` is as of `critical_at`, or `detected_at`."""

MAX_FEED_LAG = 3 * HOUR
"""An event stays open while its feed lags the furnace's newest sample by less than this."""
BLOW_IN_FACTOR = 2
MIN_BLOW_IN, MAX_BLOW_IN = 2 * HOUR, 96 * HOUR
BURDEN_DESCENT = 8 * HOUR
"""The extra coke charged for a stoppage heats the metal for this much longer."""
RAMP_DOWN = 2 * HOUR
_HEARTH_KINDS = ("cold_hearth", "hot_hearth")
_KINDS_UNAFFECTED_BY_STOPPAGES = ("hot_spot", "instrument_fault")


def build_events(
    segments: pl.DataFrame,
    rules: Mapping[str, Rule],
    tags: pl.DataFrame,
    stoppage_log: pl.DataFrame,
    assays: pl.DataFrame,
    until: datetime,
) -> pl.DataFrame:
    """Return one furnace's events (EVENT_SCHEMA), ordered by `detected_at`.

    Parameters
    ----------
    segments : the furnace's whole history, as SEGMENT_SCHEMA.
    tags : `parameter, last_sample_at` for each sensor tag.
    stoppage_log : `started_at, ended_at` of each logged stoppage; `ended_at` may be null.
    assays : `parameter, sampled_at, known_at, value`.
    until : the time of the furnace's newest sample.
    """
    stoppages = reconcile_stoppages(segments, stoppage_log, assays, until)
    episodes = _merge_segments(segments.filter(~pl.col("kind").is_in(["stoppage", BLOWING])))
    episodes = _defer_during_stoppages(episodes, stoppages.filter("is_blast_off"), until)
    evaluated_until = {}
    for kind, rule in rules.items():
        newest = select_rule_tags(rule, tags)["last_sample_at"].drop_nulls().to_list()
        is_lagging = [time for time in newest if until - time < MAX_FEED_LAG]
        evaluated_until[kind] = min(is_lagging, default=until)
    clock = pl.col("kind").replace_strict(evaluated_until, return_dtype=TIMESTAMP)
    episodes = episodes.with_columns(
        ended_at=pl.when(clock - pl.col("last_at") > MERGE_GAP).then("last_at")
    )
    return (
        pl.concat([EVENT_SCHEMA.to_frame(), episodes, stoppages], how="diagonal")
        .filter(pl.col("kind").is_in([kind for kind, rule in rules.items() if rule.enabled]))
        .with_columns(
            pl.col("needs_confirmation").fill_null(False),
            severity=pl.when(pl.col("critical_at").is_null())
            .then(pl.lit("warning"))
            .otherwise(pl.lit("critical")),
        )
        .select(EVENT_SCHEMA.names())
        .sort("detected_at", "kind", "subject")
    )


def _merge_segments(segments: pl.DataFrame) -> pl.DataFrame:
    """Chain segments that are at most MERGE_GAP apart, and keep the chains that were triggered."""
    gap = pl.col("first_at") - pl.col("last_at").shift().over("kind", "subject")
    return (
        segments.sort("kind", "subject", "first_at", "last_at")
        .with_columns(episode=(gap > MERGE_GAP).fill_null(True).cum_sum())
        .group_by("kind", "subject", "episode")
        .agg(
            pl.col("started_at", "detected_at", "evidence", "critical_at", "critical_evidence")
            .drop_nulls()
            .first(),
            pl.max("last_at"),
        )
        .filter(pl.col("detected_at").is_not_null())
        .with_columns(evidence=pl.coalesce("critical_evidence", "evidence"))
    )


def _defer_during_stoppages(
    episodes: pl.DataFrame, stoppages: pl.DataFrame, until: datetime
) -> pl.DataFrame:
    """Drop episodes within a stoppage or its blow-in. One that outlasts it is detected at its end.

    The wind cut that leads into a logged stoppage is planned, and is dropped too.
    """
    end = pl.col("ended_at").fill_null(until)
    blow_in = (BLOW_IN_FACTOR * (end - pl.col("started_at"))).clip(MIN_BLOW_IN, MAX_BLOW_IN)
    ramp_down_start = pl.when("is_logged").then(pl.col("started_at") - RAMP_DOWN)
    results = []
    for (kind,), rows in episodes.group_by("kind"):
        if kind in _KINDS_UNAFFECTED_BY_STOPPAGES:
            results.append(rows)
            continue
        start = pl.min_horizontal("detected_at", "ended_at")
        windows = stoppages.select(
            window_start=pl.coalesce(ramp_down_start, start) if kind == "wind_cut" else start,
            window_end=end + blow_in + BURDEN_DESCENT * (kind in _HEARTH_KINDS),
        )
        windows = windows.sort("window_start").with_columns(pl.col("window_end").cum_max())
        rows = rows.sort("detected_at").join_asof(
            windows, left_on="detected_at", right_on="window_start"
        )
        results.append(
            rows.filter(
                (pl.col("window_end") >= pl.col("last_at")).not_().fill_null(True)
            ).with_columns(
                detected_at=pl.max_horizontal("detected_at", "window_end"),
                critical_at=pl.when(pl.col("critical_at").is_not_null()).then(
                    pl.max_horizontal("critical_at", "window_end")
                ),
            )
        )
    return pl.concat([episodes.clear(), *results], how="diagonal")
