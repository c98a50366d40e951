"""The plant's settings as tables in `private.settings`: the dbt source `settings`."""

import hashlib
import json
from datetime import timedelta
from functools import lru_cache
from typing import Any

from duckdb import DuckDBPyConnection

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.ranges import RANGES, get_tag_limits
from tuyere_warehouse.dbt_support.project import hash_project

Rows = list[dict[str, Any]]

_UNSIGNED = {"label": None, "working_volume_m3": None}
"""A furnace's settings that only the page reads, so that editing them rebuilds no day."""
_COLUMNS = {
    "plant": "name text, timezone text, simulated bool, cleaning text",
    "furnaces": "furnace text, label text, hearth_diameter_m double, tuyeres int, "
    "tuyere_diameter_m double, pressures text, blast_includes_oxygen bool, iron_yield double, "
    "metal_fe double, copper_circuits text[], working_volume_m3 double",
    "feeds": "furnace text, feed text, kind text, period_ms bigint, delay_ms bigint, "
    "carry_ms bigint, stores_changes bool, signature text",
    "tags": "feed text, tag text, folded text, label text, parameter text, unit text, min double, "
    "max double, tag_group text, material text, circuit text, is_amount bool, factor double, "
    "shift double, typical_low double",
    "shifts": "shift text, start_minute int, minutes int, day_start_minute int",
    "targets": "target text, tolerance double[], min double, max double",
    "parameters": "parameter text, unit text, theme text, combine text, label text, "
    "description text, formula text",
}


def get_project_version(plant: Plant) -> str:
    """Return a hash of what defines the relations: the dbt project, parameters and shifts."""
    settings = plant.settings
    return _hash_json([hash_project(), list(settings.catalog.values()), str(settings.shifts)])[:16]


@lru_cache(maxsize=1)
def hash_settings(plant: Plant) -> str:
    return _hash_json(_build_rows(plant))


def write_settings_tables(db: DuckDBPyConnection, plant: Plant) -> None:
    db.execute("begin; create schema if not exists private.settings")
    for table, rows in _build_rows(plant).items():
        structure = [dict(column.split() for column in _COLUMNS[table].split(", "))]
        db.execute(
            f"create or replace table private.settings.{table} as "
            f"select unnest(from_json(?, '{json.dumps(structure)}'), max_depth := 2)",
            [json.dumps(rows)],
        )
    db.execute("commit")


@lru_cache(maxsize=1)
def _build_rows(plant: Plant) -> dict[str, Rows]:
    settings = plant.settings
    tags = [
        tag.model_dump()
        | get_tag_limits(tag)
        | dict(zip(("factor", "shift"), tag.get_conversion(), strict=True))
        | {
            "tag": name,
            "folded": normalize_name(name),
            "tag_group": tag.group,
            "is_amount": tag.is_amount,
            "typical_low": RANGES[tag.parameter].typical_low if tag.parameter in RANGES else None,
        }
        | {key: normalize_name(getattr(tag, key) or "") or None for key in ("material", "circuit")}
        for tag in plant.tags
        for name in [tag.get_name(settings.feeds[tag.feed])]
    ]
    furnaces = [
        furnace.model_dump()
        | {"furnace": name, "label": furnace.label or name}
        | {"copper_circuits": [*map(normalize_name, furnace.copper_circuits)]}
        for name, furnace in settings.furnaces.items()
    ]
    start_minutes = {
        name: 60 * start.hour + start.minute for name, start in settings.shifts.items()
    }
    return {
        "plant": [
            {
                "name": plant.name,
                "timezone": settings.timezone,
                "simulated": settings.simulated,
                "cleaning": settings.cleaning.method,
            }
        ],
        "furnaces": furnaces,
        "feeds": _build_feed_rows(plant, furnaces, tags),
        "tags": tags,
        "shifts": [
            {
                "shift": name,
                "start_minute": start,
                "minutes": min((other - start - 1) % 1440 + 1 for other in start_minutes.values()),
                "day_start_minute": next(iter(start_minutes.values())),
            }
            for name, start in start_minutes.items()
        ],
        "targets": [
            {"target": name} | target.model_dump(mode="json")
            for name, target in settings.targets.items()
        ],
        "parameters": [parameter._asdict() for parameter in plant.settings.catalog.values()],
    }


def _build_feed_rows(plant: Plant, furnaces: Rows, tags: Rows) -> Rows:
    """Return a row for each feed and furnace. A changed `signature` rebuilds the feed's days."""
    settings = plant.settings
    shared_inputs = [
        settings.timezone,
        settings.cleaning.method,
        [
            (p.parameter, p.unit, p.theme, p.combine, p.formula)
            for p in plant.settings.catalog.values()
        ],
        hash_project("macros/*"),  # int_days adds a hash of the models.
    ]
    tags_by_feed: dict[str, Rows] = {name: [] for name in settings.feeds}
    for tag in tags:
        tags_by_feed[tag["feed"]].append(tag | {"label": None})
    rows = []
    for name, feed in settings.feeds.items():
        feed_tags = tags_by_feed[name]
        for furnace in furnaces:
            if feed.furnace in (None, furnace["furnace"]):
                row = {
                    "furnace": furnace["furnace"],
                    "feed": name,
                    "kind": feed.kind,
                    "period_ms": _to_ms(feed.period),
                    "delay_ms": _to_ms(feed.delay),
                    "carry_ms": _to_ms(feed.carry),
                    "stores_changes": feed.stores_changes,
                }
                signature = _hash_json([shared_inputs, row, feed_tags, furnace | _UNSIGNED])
                rows.append(row | {"signature": signature})
    return rows


def _hash_json(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _to_ms(duration: timedelta | None) -> int | None:
    return None if duration is None else duration // timedelta(milliseconds=1)
