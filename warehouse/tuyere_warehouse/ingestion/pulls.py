"""Loads the feeds that are pulled from a server. Each client is imported only when needed."""

from datetime import datetime

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.opcua import require_opcua_extra
from tuyere_warehouse.ingestion.manifest import LoadManifest
from tuyere_warehouse.ingestion.tasks import load_table
from tuyere_warehouse.parsing.options import ParseOptions


def pull_feed(plant: Plant, manifest: LoadManifest, feed: str, options: ParseOptions) -> bool:
    """Return whether new rows arrived."""
    if not options.feed.opcua:
        return _pull_sql_feed(manifest, feed, options)
    require_opcua_extra()
    from tuyere_warehouse.ingestion.opcua.pull import pull_opcua_feed

    return pull_opcua_feed(plant, manifest, feed, options)


def _pull_sql_feed(manifest: LoadManifest, feed: str, options: ParseOptions) -> bool:
    from tuyere_warehouse.parsing.database import SqlSource

    cursor = manifest.get_pull_cursor(feed, options)
    source = SqlSource(options, datetime.fromisoformat(cursor) if cursor else None)
    result = load_table(source.read_table, options, manifest.paths)
    next_cursor = source.watermark.isoformat() if source.watermark else None
    return manifest.record_pull(feed, options, result, next_cursor)
