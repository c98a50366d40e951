"""Removal of a log's trailing rows that have a prefilled time but no values yet."""

import polars as pl

from tuyere_warehouse.parsing.statistics import ParseStatistics


class TrailingRowFilter:
    """Such rows would close hours that have no data. An empty `value_columns` disables this."""

    def __init__(self, value_columns: list[str]) -> None:
        self._value_columns = value_columns
        self._buffer: pl.DataFrame | None = None
        self._last_filled_ms = 0

    def filter(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Buffer the rows after the last filled row, and release those that it now follows."""
        if not self._value_columns or rows.is_empty():
            return rows
        last_index = rows["Stamp"].arg_max() or 0
        last_values = (rows[name][last_index] for name in self._value_columns)
        if self._buffer is None and any(value is not None for value in last_values):
            self._last_filled_ms = max(self._last_filled_ms, rows["Stamp"][last_index])
            return rows
        if self._buffer is not None:
            rows = pl.concat([self._buffer, rows], how="vertical_relaxed")
        is_filled = pl.any_horizontal(pl.selectors.by_name(self._value_columns).is_not_null())
        last_filled_ms = rows.select(pl.col("Stamp").filter(is_filled).max()).item() or 0
        self._last_filled_ms = max(self._last_filled_ms, last_filled_ms)
        is_trailing = rows["Stamp"] > self._last_filled_ms
        self._buffer = rows.filter(is_trailing) if is_trailing.any() else None
        return rows.filter(~is_trailing)

    def reject_buffered(self, statistics: ParseStatistics) -> None:
        if self._buffer is not None:
            statistics.reject(self._buffer, {"no values yet": pl.col("Row").is_not_null()})
