"""Raw history reads (OPC 10000-11, ReadRawModifiedDetails)."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime, timedelta

from asyncua import Client, ua

from tuyere_warehouse.parsing.opcua.samples import Sample, get_timestamp, to_sample

_MAX_STALLED_PAGES = 1000
_MILLISECOND = timedelta(milliseconds=1)
_NO_DATA_STATUSES = {"BadNoData", "BadNoDataAvailable"}
_NO_HISTORY_STATUSES = {
    "BadHistoryOperationInvalid",
    "BadHistoryOperationUnsupported",
    "BadNotImplemented",
    "BadNotReadable",
    "BadNotSupported",
    "BadServiceUnsupported",
    "BadUserAccessDenied",
}


class NodeError(Exception):
    """The server rejected a history read of one node. The argument is the status name."""

    @property
    def means_no_history(self) -> bool:
        return str(self) in _NO_HISTORY_STATUSES


async def read_samples(
    client: Client, tag: str, node_id: ua.NodeId, start: datetime, end: datetime
) -> list[Sample]:
    """Return the node's samples with `start` < timestamp <= `end`."""
    return [
        to_sample(timestamp, tag, data_value)
        async for timestamp, data_value in _iter_values(client, node_id, start, end, page_size=0)
    ]


async def find_first_timestamp(
    client: Client, node_id: ua.NodeId, start: datetime, end: datetime
) -> datetime | None:
    """Return the node's first timestamp with `start` < timestamp <= `end`."""
    # A page of 2 reaches past a sample at `start` itself.
    async with aclosing(_iter_values(client, node_id, start, end, page_size=2)) as values:
        async for timestamp, _ in values:
            return timestamp
    return None


async def _iter_values(
    client: Client, node_id: ua.NodeId, start: datetime, end: datetime, page_size: int
) -> AsyncGenerator[tuple[datetime, ua.DataValue]]:
    """Follow continuation points to the end. `page_size` 0 leaves the page size to the server."""
    # The specification includes StartTime and excludes EndTime, but some servers include both.
    details = ua.ReadRawModifiedDetails(
        IsReadModified=False,
        StartTime=start,
        EndTime=end + _MILLISECOND,
        NumValuesPerNode=page_size,
        ReturnBounds=False,
    )
    continuation_point, newest, stalled_page_count = None, start, 0
    try:
        while True:
            result = await _read_page(client, node_id, details, continuation_point)
            if result.StatusCode.is_bad():
                if result.StatusCode.name in _NO_DATA_STATUSES:
                    return
                raise NodeError(result.StatusCode.name)
            continuation_point, stalled_page_count = (
                result.ContinuationPoint,
                stalled_page_count + 1,
            )
            for data_value in getattr(result.HistoryData, "DataValues", None) or ():
                if (timestamp := get_timestamp(data_value)) and start < timestamp <= end:
                    if timestamp > newest:
                        newest, stalled_page_count = timestamp, 0
                    yield timestamp, data_value
            if not continuation_point:
                return
            if stalled_page_count > _MAX_STALLED_PAGES:
                raise NodeError("BadContinuationPointInvalid")
    except GeneratorExit:
        if continuation_point:  # A session has only a few, so an unused one is released.
            await _read_page(client, node_id, details, continuation_point, is_release=True)
        raise


async def _read_page(
    client: Client,
    node_id: ua.NodeId,
    details: ua.ReadRawModifiedDetails,
    continuation_point: bytes | None,
    is_release: bool = False,
) -> ua.HistoryReadResult:
    parameters = ua.HistoryReadParameters(
        HistoryReadDetails=details,
        TimestampsToReturn=ua.TimestampsToReturn.Source,
        ReleaseContinuationPoints=is_release,
        NodesToRead=[ua.HistoryReadValueId(NodeId=node_id, ContinuationPoint=continuation_point)],
    )
    try:
        results = await client.uaclient.history_read(parameters)
    except ua.UaStatusCodeError as error:
        status = ua.StatusCode(error.code)
        if status.name not in _NO_HISTORY_STATUSES:
            raise
        return ua.HistoryReadResult(StatusCode=status)
    return results[0] if results else ua.HistoryReadResult()
