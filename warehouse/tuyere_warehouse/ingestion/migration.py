"""Upgrades a raw store from format 1, in which each save replaced the time span that it covered.

Format 1 kept the partitions of every save. Replaying them through the current rules brings back
the values that a span hid. The migration only adds files until the manifest is committed, so it
can be interrupted and repeated.
"""

import logging
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.ingestion.catalog import create_withdrawal_id
from tuyere_warehouse.ingestion.manifest import (
    PULL_FILE_NAME,
    FileKey,
    LoadManifest,
)
from tuyere_warehouse.ingestion.partitions import has_row_per_tag
from tuyere_warehouse.ingestion.saves import Save
from tuyere_warehouse.ingestion.schema import CATALOG_SCHEMA, Partition
from tuyere_warehouse.ingestion.tables import get_time_ms

_SHARED_COLUMNS = [name for name in CATALOG_SCHEMA if name != "filter_key"]
FORMAT_1_CATALOG_SCHEMA = pl.Schema(
    {name: CATALOG_SCHEMA[name] for name in _SHARED_COLUMNS}
    | {
        "span_from_ms": pl.Int64(),  # the span of the save that the partition lies in
        "span_to_ms": pl.Int64(),
        "retracted": pl.Boolean(),  # true if parsed again since, null if outside the feed's glob
        "digest": pl.String(),
        "rules": pl.String(),  # the options fingerprint
    }
)

type _Row = dict[str, Any]


def migrate_format_1(
    plant: Plant, manifest: LoadManifest, catalog: pl.DataFrame, damaged_paths: set[str]
) -> None:
    """Fill an empty `manifest` from a format 1 catalog. The caller commits it.

    `damaged_paths` are listed without being read, for the caller to repair.
    """
    rows_by_file: dict[FileKey, list[_Row]] = defaultdict(list)
    for row in catalog.sort("load_id", maintain_order=True).iter_rows(named=True):
        rows_by_file[row["feed"], row["file"]].append(row)
    logging.getLogger("tuyere").info("Upgrading the raw store from format 1.")
    original_paths = set(catalog["path"])
    for key, rows in rows_by_file.items():
        feed = plant.settings.feeds.get(key[0])
        template = Save(
            [],
            has_row_per_tag=feed is not None and has_row_per_tag(feed),
            is_pull=key[1] == PULL_FILE_NAME,
        )
        valid_rows = [row for row in rows if not row["retracted"]]
        intact_rows = [row for row in valid_rows if row["path"] not in damaged_paths]
        for save_rows in _rebuild_saves(intact_rows):
            first = save_rows[0]
            save = template._replace(partitions=[*map(_to_partition, save_rows)])
            fields = {"digest": first["digest"], "options_fingerprint": first["rules"]}
            manifest.record_save(key, save, first["modified_ms"], **fields)
        retracted_fields: dict[str, Any] = {
            "state": "withdrawn",
            "reason": "reparsed",
            "withdrawal_id": create_withdrawal_id(key),
            "withdrawn_ms": get_time_ms(),
        }
        partitions = manifest.get_partitions(key)
        parsed_paths = {partition.parsed_path for partition in partitions}
        retracted = [
            _to_partition(row)._replace(**retracted_fields)
            for row in rows
            if row["retracted"] and row["path"] not in parsed_paths
        ]
        damaged = [
            _to_partition(row)._replace(
                state="current" if row["load_id"] == valid_rows[-1]["load_id"] else "retained",
                digest=row["digest"],
            )
            for row in valid_rows
            if row["path"] in damaged_paths
        ]
        manifest.set_partitions(key, [*partitions, *retracted, *damaged])
        if any(row["retracted"] is None for row in rows):
            manifest.exclude_file(key)
        if rows[0]["load_id"] != rows[-1]["load_id"]:
            manifest.delete_superseded_partitions(original_paths)


def _to_partition(row: _Row) -> Partition:
    return Partition(**{name: row[name] for name in _SHARED_COLUMNS})


def _rebuild_saves(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Yield the partitions of each save, oldest first. `rows` are sorted by `load_id`.

    Format 1 listed a partition only under the last save that delivered it. So a save also gets
    each later partition that fills a gap in its span.
    """
    get_load_id, get_start = itemgetter("load_id"), itemgetter("furnace", "first_ms")
    rows_by_start = sorted(rows, key=get_start)
    for load_id, group in groupby(rows, get_load_id):
        save_rows = list(group)
        for furnace, start_ms, end_ms in sorted(
            {(row["furnace"], row["span_from_ms"], row["span_to_ms"]) for row in save_rows}
        ):
            first_index = bisect_left(rows_by_start, (furnace, start_ms), key=get_start)
            end_index = bisect_right(rows_by_start, (furnace, end_ms), key=get_start)
            chosen_by_day: dict[date, list[_Row]] = defaultdict(list)
            for row in sorted(rows_by_start[first_index:end_index], key=get_load_id):
                chosen_rows = chosen_by_day[row["day"]]
                if row["load_id"] == load_id:
                    chosen_rows.append(row)
                elif (
                    row["load_id"] > load_id
                    and row["last_ms"] <= end_ms
                    and not any(
                        other["load_id"] != row["load_id"]
                        and other["first_ms"] <= row["last_ms"]
                        and row["first_ms"] <= other["last_ms"]
                        for other in chosen_rows
                    )
                ):
                    chosen_rows.append(row)
                    save_rows.append(row)
        yield save_rows
