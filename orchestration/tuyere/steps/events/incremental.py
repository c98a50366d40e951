"""Keep a furnace's sensor segments up to date, evaluating only from the earliest changed input.

The segments and the checksums of their inputs are cached under data/work, and can be deleted.
"""

import hashlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from importlib.resources import files
from urllib.parse import quote

import polars as pl

from tuyere.steps.events.inputs import FurnaceReader
from tuyere_ml.events.detection import LOOKBACK, find_segments
from tuyere_ml.events.kinds import HOUR, Rule
from tuyere_ml.events.segments import SEGMENT_SCHEMA, truncate_segments
from tuyere_warehouse.dbt_support.project import hash_project
from tuyere_warehouse.paths import PlantPaths, write_atomically

_CHANGE_MARGIN = 2 * HOUR
"""A new input can change the cleaning of the hour before it."""
_SAMPLES_PER_WINDOW = 20_000
"""Samples per tag in one window, which bounds memory: two weeks of minutes."""
_MAX_WINDOW = timedelta(days=180)
"""Cleaning also needs memory for each tag and hour, however few samples that has."""


def update_segments(
    paths: PlantPaths,
    reader: FurnaceReader,
    rules: Mapping[str, Rule],
    first_at: datetime,
    until: datetime,
) -> pl.DataFrame:
    """Return the sensor segments of the furnace's whole history, from `first_at` to `until`."""
    segments = SEGMENT_SCHEMA.to_frame()
    if reader.tags.is_empty():
        return segments
    directory = paths.work / "events" / f"furnace={quote(reader.furnace, safe='')}"
    segment_path, checksum_path = directory / "segments.parquet", directory / "checksums.parquet"
    checksums = reader.read_checksums()
    # Held values extend to `until`, so the previous `until` counts as a change when it moves.
    checksums = pl.concat([checksums, pl.DataFrame([(until, 0)], checksums.schema, orient="row")])
    checksums = checksums.with_columns(version=pl.lit(_compute_version(reader, rules)))

    start = first_at - _CHANGE_MARGIN
    if checksum_path.exists():
        changes = pl.concat([pl.read_parquet(checksum_path, glob=False), checksums]).unique(
            keep="none"
        )
        segments = pl.read_parquet(segment_path, glob=False)
        if changes.is_empty():
            return segments
        start = changes.select(pl.min("time")).item() - _CHANGE_MARGIN
        segments = truncate_segments(segments, start)

    window = min(_SAMPLES_PER_WINDOW * min(reader.tags["period"]), _MAX_WINDOW)
    while start < until:
        end = min(start + window, until)
        inputs = reader.read_window(start - LOOKBACK, end)
        segments = pl.concat([segments, find_segments(inputs, rules, after=start)])
        start = end

    # Without checksums the segments are ignored, so an interrupted write leaves nothing stale.
    checksum_path.unlink(missing_ok=True)
    for frame, path in ((segments, segment_path), (checksums, checksum_path)):
        with write_atomically(path) as temporary_path:
            frame.write_parquet(temporary_path)
    return segments


def _compute_version(reader: FurnaceReader, rules: Mapping[str, Rule]) -> str:
    """Hash everything but the data that the segments depend on: code, settings and tags."""
    modules = [path for path in files("tuyere_ml.events").iterdir() if path.name.endswith(".py")]
    content = [
        sorted(module.read_text(encoding="utf-8") for module in modules),
        hash_project(),
        reader.read_feed_signatures(),
        reader.tags.drop("last_sample_at").rows(),
        dict(rules),
    ]
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
