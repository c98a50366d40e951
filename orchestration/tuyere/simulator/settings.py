"""Render the simulated plant's plant.toml and tags.csv."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import tomlkit

from tuyere.simulator.process import ORES
from tuyere.simulator.records import RECORD_FEEDS
from tuyere.simulator.scenario import Scenario
from tuyere.simulator.sensors import SENSOR_FEEDS, SENSORS

_TAG_COLUMNS = (
    "feed",
    "column",
    "parameter",
    "unit",
    "min",
    "max",
    "group",
    "label",
    "material",
    "circuit",
)
_GEOMETRY = {
    "hearth_diameter_m": 11.2,
    "working_volume_m3": 2500,
    "tuyeres": 30,
    "tuyere_diameter_m": 0.12,
    "copper_circuits": ["bosh", "belly"],
}
TARGETS: dict[str, dict[str, object]] = {
    "score": {"tolerance": 0.05},
    "hot_metal_v": {"tolerance": [0.02, 0.01], "min": 0.18, "max": 0.34},
    "hot_metal_si": {"tolerance": 0.05, "min": 0.12, "max": 0.35},
    "hot_metal_temperature": {"tolerance": 10, "min": 1435, "max": 1490},
}


def format_feed_name(furnace: str, feed: str) -> str:
    return f"{furnace.lower()}_{feed}"


def format_node_id(furnace: str, column: str) -> str:
    return f"ns=2;s={furnace}.{column}"


def render_plant_toml(
    scenario: Scenario, targets: Iterable[str], opcua_endpoint: str | None = None
) -> str:
    feeds: dict[str, dict[str, Any]] = {}
    for furnace in scenario.names:
        for feed, settings in _iter_feed_settings(scenario):
            name = format_feed_name(furnace, feed)
            feeds[name] = {"furnace": furnace, "files": f"{name}/*.csv", "time": "Time"} | settings
            if opcua_endpoint and feed in SENSOR_FEEDS:
                feeds[name] = {
                    "furnace": furnace,
                    "kind": "sensor",
                    "opcua": opcua_endpoint,
                    "security": "none",
                    "period": settings["period"],
                    "stores_changes": False,
                    "backfill": f"{scenario.days}d",
                }
    return tomlkit.dumps(
        {
            "name": "Demo works",
            "simulated": True,
            "timezone": scenario.timezone,
            "furnaces": dict.fromkeys(scenario.names, _GEOMETRY),
            "feeds": feeds,
            "targets": {name: TARGETS[name] for name in targets},
        }
    )


def _iter_feed_settings(scenario: Scenario) -> Iterator[tuple[str, dict[str, str]]]:
    layout = {"tag_column": "Tag", "value_column": "Value"} if scenario.layout == "long" else {}
    minutes, seconds = divmod(scenario.period_s, 60)
    period = f"{scenario.period_s}s" if seconds else f"{minutes}min"
    for name in SENSOR_FEEDS:
        yield name, {"kind": "sensor", "period": period, **layout}
    for name, feed in RECORD_FEEDS.items():
        yield name, {"kind": feed.kind, "delay": f"{feed.delay_min}min", **feed.settings}
    yield "stoppages", {"kind": "stoppages", "time": "Start", "end": "End"}


def render_tags_csv(scenario: Scenario, with_nodes: bool = False) -> str:
    columns = (*_TAG_COLUMNS, "node") if with_nodes else _TAG_COLUMNS
    tags = [
        tag
        | {"feed": format_feed_name(furnace, tag["feed"])}
        | {"node": format_node_id(furnace, tag["column"]) if tag["feed"] in SENSOR_FEEDS else None}
        for furnace in scenario.names
        for tag in _iter_tags()
    ]
    rows = [[None if tag.get(name) is None else str(tag[name]) for name in columns] for tag in tags]
    return pl.DataFrame(rows, dict.fromkeys(columns, str), orient="row").write_csv()


def _iter_tags() -> Iterator[dict[str, Any]]:
    for sensor in SENSORS:
        yield sensor._asdict() | {"column": sensor.column}
    for name, feed in RECORD_FEEDS.items():
        for column in feed.columns:
            minimum, maximum = column.limits or (None, None)
            for material in ORES if "material_column" in feed.settings else [column.material]:
                yield {
                    "feed": name,
                    "column": column.name,
                    "parameter": column.parameter,
                    "unit": column.unit or None,
                    "min": minimum,
                    "max": maximum,
                    "material": material,
                }
