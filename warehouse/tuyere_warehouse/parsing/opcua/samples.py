"""Converts OPC UA data values to the rows of a long table."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
import polars as pl
from asyncua import ua

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.opcua.connection import OpcUaError
from tuyere_warehouse.parsing.table import Table

type Sample = tuple[datetime, str, float, str]
"""A row of `SAMPLE_SCHEMA`."""

SAMPLE_SCHEMA = pl.Schema(
    {
        "time": pl.Datetime("us", "UTC"),
        "tag": pl.String(),
        "value": pl.Float64(),
        "status": pl.String(),
    }
)
_SEVERITY_NAMES = ("Good", "Uncertain", "Bad", "Bad")
"""Indexed by the two highest bits of a status code."""


def get_node_ids(plant: Plant, feed_name: str) -> dict[str, ua.NodeId]:
    """Map each of the feed's tags to its `node` in tags.csv or, without one, to its `column`."""
    node_ids = {}
    for tag in (tag for tag in plant.tags if tag.feed == feed_name):
        try:
            node_ids[tag.column] = ua.NodeId.from_string(tag.node or tag.column)
        except ua.UaError, ValueError:
            raise OpcUaError(
                f"In tags.csv, the `node` of {tag.column} must be an OPC UA node ID, such as "
                f"ns=2;s=BF1.Blast, not {tag.node or ''!r}."
            ) from None
    if not node_ids:
        raise OpcUaError(f"tags.csv lists no tag of feed {feed_name}. Add a row for each node.")
    return node_ids


def get_timestamp(data_value: ua.DataValue) -> datetime | None:
    """Return the source timestamp or, if the device set none, the server's."""
    for timestamp in (data_value.SourceTimestamp, data_value.ServerTimestamp):
        if timestamp and timestamp >= limits.EARLIEST_TIMESTAMP:
            return timestamp.astimezone(UTC)
    return None


def to_sample(timestamp: datetime, tag: str, data_value: ua.DataValue) -> Sample:
    status_code = data_value.StatusCode.value if data_value.StatusCode else 0
    return timestamp, tag, to_number(data_value.Value), _SEVERITY_NAMES[status_code >> 30]


def to_number(variant: ua.Variant | None) -> float:
    """Return NaN for a null, an array or non-numeric text."""
    if variant is None or not isinstance(variant.Value, int | float | str):
        return math.nan
    if variant.VariantType == ua.VariantType.Float:
        # The shortest decimal form gives 12.3, where widening would give 12.300000190734863.
        return float(str(np.float32(variant.Value)))
    try:
        return float(variant.Value)
    except ValueError:
        return math.nan


def to_frame(samples: Iterable[Sample]) -> pl.DataFrame:
    return pl.DataFrame(list(samples), SAMPLE_SCHEMA, orient="row")


def to_table(samples: pl.DataFrame) -> Table:
    block = samples.sort("time", "tag").with_row_index("Row", offset=1)
    return Table([SAMPLE_SCHEMA.names()], lambda *_: iter([block] if len(block) else []), ".", True)
