"""Reads a furnace's `History` from the warehouse's point-in-time tables."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import duckdb
import numpy as np
import polars as pl

from tuyere.steps.score.inputs import read_adjusted_inputs
from tuyere.steps.score.results import read_stored_months
from tuyere.steps.score.versions import load_live_version
from tuyere_ml.forecasting.history import (
    ASSAY_SCHEMA,
    OUTCOME_SCHEMA,
    REJECTION_SCHEMA,
    TIME_COLUMNS,
    UTC_DATETIME,
    History,
    round_up_to_hour_end,
)
from tuyere_ml.forecasting.hyperparameters import COVERAGE_WINDOW
from tuyere_warehouse.config.base import normalize_name, suggest_name
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.tags import Tag
from tuyere_warehouse.errors import UsageError

_OPERATOR_GRADE = "operator_grade"
"""An assessment rather than a measurement, so never an input."""
_CLEANING_DELAY = timedelta(hours=48)
"""After this long, later data no longer changes an hour's cleaned measurement."""
_EARLIEST_TIMESTAMP = datetime(1900, 1, 1, tzinfo=UTC)
_BATCH_ROWS = 500_000


@lru_cache(maxsize=1)
def get_furnace_tags(plant: Plant, furnace: str) -> list[Tag]:
    feeds = plant.settings.feeds
    return [
        tag
        for tag in plant.tags
        if feeds[tag.feed].furnace in (None, furnace) and tag.parameter != _OPERATOR_GRADE
    ]


def get_tag_columns(plant: Plant, furnace: str) -> dict[Tag, str]:
    """Map each tag that is an input by itself, rather than through a parameter, to its column."""
    names = {
        tag: _get_tag_name(plant, tag)
        for tag in get_furnace_tags(plant, furnace)
        if tag.group or not tag.parameter
    }
    name_counts = Counter([*names.values(), *plant.settings.catalog, *TIME_COLUMNS, "score"])
    return {
        tag: name if name_counts[name] == 1 else f"{name} ({tag.feed})"
        for tag, name in names.items()
    }


def _list_input_parameters(plant: Plant) -> list[str]:
    return [name for name in plant.settings.catalog if name != _OPERATOR_GRADE]


def resolve_keep_and_drop(plant: Plant, furnace: str, target: str) -> tuple[list[str], list[str]]:
    """Resolve a target's `keep` and `drop` settings to columns of `History.hours`.

    The score is dropped for every other target.
    """
    tag_columns = get_tag_columns(plant, furnace)
    valid_names = {
        *_list_input_parameters(plant),
        *(name for tag in plant.tags for name in (_get_tag_name(plant, tag), tag.group) if name),
    }

    def resolve_names(key: str, names: Sequence[str]) -> list[str]:
        if not names:
            return []
        for name in names:
            if normalize_name(name) not in map(normalize_name, valid_names):
                raise UsageError(
                    f"plant.toml: targets.{target}.{key}: {name!r} is not a parameter, tag or "
                    f"group that a forecast can use.{suggest_name(name, valid_names)}"
                )
        requested = set(map(normalize_name, names))
        columns = [name for name in _list_input_parameters(plant) if name in requested]
        for tag in get_furnace_tags(plant, furnace):
            if requested & set(map(normalize_name, (_get_tag_name(plant, tag), tag.group or ""))):
                columns.append(tag_columns.get(tag) or tag.parameter or "")
            elif key == "drop" and tag.parameter in requested and tag in tag_columns:
                columns.append(tag_columns[tag])
        return [name for name in dict.fromkeys(columns) if name != target]

    settings = plant.settings.targets[target]
    drop = resolve_names("drop", settings.drop) + (["score"] if target != "score" else [])
    return [name for name in resolve_names("keep", settings.keep) if name not in drop], drop


def read_history(
    plant: Plant, db: duckdb.DuckDBPyConnection, furnace: str, start: datetime = _EARLIEST_TIMESTAMP
) -> History:
    """Read the running hours after `start` in which any sensor had a value.

    Outcomes and assays begin `COVERAGE_WINDOW` earlier, for the intervals' coverage feedback.
    """
    outcomes_start = start - COVERAGE_WINDOW
    parameters = _read_rows(db, "ads_input_parameters", furnace, outcomes_start).sort("hour_end")
    live_score = load_live_version(plant.paths, furnace)
    scores, score_inputs = np.full(parameters.height, np.nan), None
    if live_score and parameters.height:
        score_inputs = read_adjusted_inputs(plant.paths, db, furnace, live_score, parameters.height)
        scores = live_score.model.score_adjusted(score_inputs)
    parameters = parameters.with_columns(score=scores).fill_nan(None)
    columns = [
        name
        for name in (*_list_input_parameters(plant), "score")
        if parameters[name].count() or name in plant.settings.targets
    ]
    hours = parameters.select(*TIME_COLUMNS, *columns).filter(pl.col("hour_end") > start)
    groups = defaultdict(list)
    for tag, name in get_tag_columns(plant, furnace).items():
        if tag.group:
            groups[tag.group].append(name)
    input_names = _get_assay_input_names(plant, furnace)
    assays = _read_assays(db, furnace, outcomes_start, input_names)
    return History(
        _join_tags(plant, db, furnace, start, hours),
        _read_outcomes(plant, db, furnace, outcomes_start, parameters, assays),
        assays,
        dict(groups),
        live_score.model if live_score else None,
        score_inputs,
        _read_capped_hours(plant, furnace, parameters["hour_end"]),
        _read_rejections(db, furnace, outcomes_start, input_names),
    )


def read_measurements(
    db: duckdb.DuckDBPyConnection, furnace: str, target: str, start: datetime
) -> pl.DataFrame:
    """Read `hour_end` and the cleaned `value` of the hours in which `target` was measured."""
    rows = _read_rows(db, "ads_input_outcomes", furnace, start, f"hour_end, {target} as value")
    return rows.drop_nulls()


def _get_tag_name(plant: Plant, tag: Tag) -> str:
    return tag.get_name(plant.settings.feeds[tag.feed])


def _is_sensor(plant: Plant, tag: Tag) -> bool:
    return plant.settings.feeds[tag.feed].kind == "sensor"


def _read_rows(
    db: duckdb.DuckDBPyConnection,
    table: str,
    furnace: str,
    start: datetime,
    columns: str = "*",
    time_column: str = "hour_end",
) -> pl.DataFrame:
    query = f"select {columns} from {table} where furnace = ? and {time_column} > ?"
    return db.sql(query, params=[furnace, start]).pl().cast({pl.Datetime: UTC_DATETIME})


def _join_tags(
    plant: Plant, db: duckdb.DuckDBPyConnection, furnace: str, start: datetime, hours: pl.DataFrame
) -> pl.DataFrame:
    """Add the columns of `get_tag_columns`, and drop the hours in which no sensor has a value."""
    tags, tag_columns = get_furnace_tags(plant, furnace), get_tag_columns(plant, furnace)
    readings = db.sql(
        """
        select tags.tag_index, epoch_us(known.hour_end) as hour_us, known.value
        from ads_input_tags as known
        join (
            select unnest($feeds) as feed, unnest($tags) as tag, unnest($indexes) as tag_index
        ) as tags on known.feed = tags.feed and known.tag = tags.tag
        where known.furnace = $furnace and known.hour_end > $start
        """,
        params={
            "feeds": [tag.feed for tag in tags],
            "tags": [_get_tag_name(plant, tag) for tag in tags],
            "indexes": list(range(len(tags))),
            "furnace": furnace,
            "start": start,
        },
    )
    hour_ends_us = hours["hour_end"].dt.epoch("us").to_numpy()
    values = np.full((len(tags), hours.height), np.nan)
    for batch in readings.to_arrow_reader(_BATCH_ROWS):
        tag_indexes, hours_us, batch_values = map(np.asarray, batch.columns)
        values[tag_indexes, np.searchsorted(hour_ends_us, hours_us)] = batch_values
    columns = [
        pl.Series(tag_columns[tag], tag_values, nan_to_null=True)
        for tag, tag_values in zip(tags, values, strict=True)
        if tag in tag_columns
    ]
    is_missing = np.isnan(values)[[_is_sensor(plant, tag) for tag in tags]]
    return hours.hstack(columns).filter(~is_missing.all(axis=0))


def _get_assay_input_names(plant: Plant, furnace: str) -> pl.DataFrame:
    """Map `feed` and `tag` to `name`, for inputs that are means of samples: not sums or blends."""
    tag_columns, tags_by_input = get_tag_columns(plant, furnace), defaultdict(list)
    for tag in get_furnace_tags(plant, furnace):
        tags_by_input[tag.parameter or tag_columns[tag]].append(tag)
    return pl.DataFrame(
        [
            (tag.feed, _get_tag_name(plant, tag), name)
            for name, tags in tags_by_input.items()
            if (
                name not in plant.settings.catalog or plant.settings.catalog[name].combine == "mean"
            )
            and not any(tag.material or _is_sensor(plant, tag) for tag in tags)
            for tag in tags
        ],
        dict.fromkeys(("feed", "tag", "name"), pl.String),
        orient="row",
    )


def _read_assays(
    db: duckdb.DuckDBPyConnection, furnace: str, start: datetime, input_names: pl.DataFrame
) -> pl.DataFrame:
    rows = _read_rows(
        db, "ads_input_assays", furnace, start - timedelta(hours=1), time_column="sampled_at"
    )
    return rows.join(input_names, on=("feed", "tag")).select(ASSAY_SCHEMA.names()).sort(pl.all())


def _read_rejections(
    db: duckdb.DuckDBPyConnection, furnace: str, start: datetime, input_names: pl.DataFrame
) -> pl.DataFrame:
    """Read the assays that cleaning rejected in hindsight, with the time when that was certain.

    That is when the next two assays had arrived, or after the cleaning delay.
    """
    rows = db.sql(
        """
        select feed, tag, sampled_at, known_at, raw_value as value, keys, least(
            known_at + to_seconds($delay_seconds),
            if(count(*) over following = 3, max(known_at) over following, null)
        ) as rejected_at
        from dwd_assays
        where furnace = $furnace and sampled_at > $start and (rule is null or rule = 'lone')
        window following as (
            partition by feed, tag order by sampled_at, keys
            rows between current row and 2 following
        )
        qualify rule = 'lone'
        """,
        params={
            "furnace": furnace,
            "start": start,
            "delay_seconds": _CLEANING_DELAY.total_seconds(),
        },
    ).pl()
    rows = rows.cast({pl.Datetime: UTC_DATETIME}).join(input_names, on=("feed", "tag"))
    return rows.select(REJECTION_SCHEMA.names())


def _read_capped_hours(plant: Plant, furnace: str, hour_ends: pl.Series) -> pl.Series:
    hours = read_stored_months(plant.paths, furnace, hour_ends.dt.truncate("1mo").unique())
    if hours.is_empty():
        return pl.Series(dtype=UTC_DATETIME)
    is_capped = pl.col("alarm").is_not_null() & pl.col("grade").is_in(["C", "D"])
    return hours.filter(is_capped)["hour_end"].cast(UTC_DATETIME)


def _read_outcomes(
    plant: Plant,
    db: duckdb.DuckDBPyConnection,
    furnace: str,
    start: datetime,
    parameters: pl.DataFrame,
    assays: pl.DataFrame,
) -> pl.DataFrame:
    """Read every target's labels, each with the time from which a fit may use it."""
    frames = [OUTCOME_SCHEMA.to_frame()]
    feed_delay = max(
        feed.delay for feed in plant.settings.feeds.values() if feed.furnace in (None, furnace)
    )
    for target in plant.settings.targets if parameters.height else ():
        if target == "score":
            rows = parameters.select("hour_end", known_at="hour_end", value="score").drop_nulls()
        elif (rows := assays.filter(name=target)).height:
            hour_end = round_up_to_hour_end(pl.col("sampled_at"), parameters["hour_end"][-1])
            rows = rows.with_columns(hour_end)
            rows = rows.join(parameters, on="hour_end", how="semi", maintain_order="left")
        else:
            rows = read_measurements(db, furnace, target, start)
            rows = rows.with_columns(known_at=pl.col("hour_end") + feed_delay + _CLEANING_DELAY)
        frames.append(rows.with_columns(name=pl.lit(target)).select(OUTCOME_SCHEMA.names()))
    return pl.concat(frames)
