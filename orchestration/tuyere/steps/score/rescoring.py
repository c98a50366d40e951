"""Scoring a furnace's hours, from the first one whose inputs changed."""

from collections.abc import Iterator
from typing import NamedTuple

import duckdb
import numpy as np
import polars as pl

from tuyere.steps.score import caps, results
from tuyere.steps.score.inputs import compute_chained_checksums
from tuyere.steps.score.tables import get_unit_expression
from tuyere.steps.score.versions import ScoreVersion
from tuyere_ml.scoring.baseline import Baselines
from tuyere_ml.scoring.caps import apply_caps
from tuyere_ml.scoring.explain import Explanation, build_unscored_explanation, explain_scores
from tuyere_warehouse.config.score import ScoreRules
from tuyere_warehouse.config.vocabulary import Catalog
from tuyere_warehouse.paths import PlantPaths

_BATCH_HOURS = 10_000
"""The hours that are scored at once. Their causes decide the peak memory."""
_MAX_SHIFT_HOURS = 25
_COMPARISON_HOURS = {
    "change_1h": pl.col("hour_end") - pl.duration(hours=1),
    "change_shift": pl.col("shift_start"),
}


class ScoringTask(NamedTuple):
    """Everything that determines one furnace's scores."""

    furnace: str
    running_hours: pl.DataFrame
    rules: ScoreRules
    """The current settings, of which only the alarms apply once there is a `version`."""
    version: ScoreVersion | None
    baselines: Baselines | None
    external_caps: pl.DataFrame
    catalog: Catalog


def update_stored_scores(
    paths: PlantPaths, db: duckdb.DuckDBPyConnection, task: ScoringTask, stored: pl.DataFrame
) -> tuple[pl.DataFrame, int]:
    """Bring the furnace's `stored` hours up to date. Return them, and the number rescored."""
    hours = read_checksummed_hours(db, task)
    since = results.find_first_change(hours, stored)
    if since is None:
        return stored, 0
    if hours.is_empty():
        results.remove_hours(paths, stored)
        return stored.clear(), 0
    first_row = int(hours["hour_end"].search_sorted(since))
    frozen = results.select_frozen_hours(hours, stored, task.version)
    for start, rescored in iter_scored_batches(db, task, hours, first_row):
        batch_since = since if start == first_row else hours["hour_end"][start]
        stored = results.replace_hours(paths, task.furnace, batch_since, stored, rescored, frozen)
    return stored, len(hours) - first_row


def read_checksummed_hours(db: duckdb.DuckDBPyConnection, task: ScoringTask) -> pl.DataFrame:
    """Return the running and stopped hours, each with a `checksum` of all that it depends on."""
    hours = caps.read_all_hours(db, task.furnace, task.running_hours, task.rules)
    cap_checksums = task.external_caps.group_by("hour_end").agg(
        cap_checksum=pl.struct(pl.exclude("hour_end")).hash().bitwise_xor()
    )
    inputs = hours.select(
        "hour_end", "day", "shift_start", "stopped", "fingerprint", "tag_checksum"
    ).join(cap_checksums, on="hour_end", how="left", maintain_order="left")
    seed = task.version.model_dump_json() if task.version else task.rules.method
    seed += task.rules.model_dump_json(include={"alarms"}, exclude_unset=True)
    return hours.with_columns(compute_chained_checksums(inputs, seed))


def iter_scored_batches(
    db: duckdb.DuckDBPyConnection, task: ScoringTask, hours: pl.DataFrame, first_row: int = 0
) -> Iterator[tuple[int, Explanation]]:
    """Score the result of `read_checksummed_hours`. Yield each batch after its first row's index.

    A batch repeats the last hours of the previous one, from which it computes its changes.
    """
    # If only the last hours were removed, one batch with no new row deletes them.
    for start in range(first_row, max(len(hours), first_row + 1), _BATCH_HOURS):
        known_hours = hours.head(start + _BATCH_HOURS)
        yield start, _explain_hours(db, task, known_hours, max(start - _MAX_SHIFT_HOURS, 0))


def _explain_hours(
    db: duckdb.DuckDBPyConnection, task: ScoringTask, hours: pl.DataFrame, first_row: int
) -> Explanation:
    """Return the rows to store for `hours`, from `first_row` on."""
    version, rows = task.version, hours["row"].to_numpy()
    is_scored = ~hours["stopped"].to_numpy() & (version is not None)
    parts = [build_unscored_explanation(rows[~is_scored & (rows >= first_row)])]
    if version and is_scored[first_row:].any():
        selection = np.flatnonzero(rows[is_scored] >= first_row)
        known_hours = task.running_hours.head(int(selection[-1]) + 1)
        marked = version.model.mark_hours(known_hours, task.baselines, int(selection[0]))
        parts.append(explain_scores(version.model, marked, rows[is_scored][selection]))
    use_defaults = (version.rules if version else task.rules).method != "paper"
    explanation = apply_caps(
        Explanation(*map(pl.concat, zip(*parts, strict=True))),
        caps.build_caps(
            db, hours, first_row, task.rules, task.external_caps, use_defaults, task.catalog
        ),
    )

    keys = hours.select("row", "furnace", "hour_end", "shift_start")
    scores, causes, groups = (keys.join(f, on="row", maintain_order="right") for f in explanation)
    is_expected = ~pl.col("stopped") & bool(version or task.rules.alarms)
    scores = (
        _with_changes(scores, "score")
        .join(hours["row", "stopped", "fingerprint", "checksum"], on="row")
        .with_columns(
            version=pl.lit(version and version.number, pl.Int32),
            is_frozen=False,
            is_published=is_expected | pl.col("alarm").is_not_null(),
        )
        .sort("row")
    )
    causes = _with_changes(causes, "points_lost", "parameter")
    causes = causes.with_columns(unit=get_unit_expression(task.catalog))
    return Explanation(*(frame.drop("row", "shift_start") for frame in (scores, causes, groups)))


def _with_changes(rows: pl.DataFrame, column: str, *keys: str) -> pl.DataFrame:
    """Add the change of `column` since the previous hour, and since the previous shift's end."""
    for name, earlier_hour_end in _COMPARISON_HOURS.items():
        earlier = rows.select(*keys, earlier_value=column, earlier_hour_end="hour_end")
        rows = (
            rows.with_columns(earlier_hour_end=earlier_hour_end)
            .join(earlier, on=["earlier_hour_end", *keys], how="left", maintain_order="left")
            .with_columns((pl.col(column) - pl.col("earlier_value")).alias(name))
            .drop("earlier_hour_end", "earlier_value")
        )
    return rows
