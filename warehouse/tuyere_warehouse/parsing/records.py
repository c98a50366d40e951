"""Conversion of a table's cells to records: numbers with a furnace, a tag and a timestamp."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing import validation
from tuyere_warehouse.parsing.categories import normalize_categories, normalize_tags
from tuyere_warehouse.parsing.errors import AmbiguousFormatError, FileRejectedError
from tuyere_warehouse.parsing.layouts.normalize import normalize_layout
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.row_times import RowTimeParser
from tuyere_warehouse.parsing.statistics import ParseStatistics
from tuyere_warehouse.parsing.table import Table, build_column_names
from tuyere_warehouse.parsing.timezones import RepeatedHourResolver, snap_to_sampling_grid
from tuyere_warehouse.parsing.trailing_rows import TrailingRowFilter
from tuyere_warehouse.parsing.values import ValueParser

_MIN_REGULAR_SHARE = 0.75


class RecordParser:
    """Iterates over one table's records in blocks. Each iteration resets `statistics`.

    A block has `Row`, `Furnace` and `Stamp` (UTC epoch ms) and, depending on the feed, `Known`,
    `Keys` and `Tap`. Values are in `Tag` and `Value` or, for a wide sensor file, in
    `value_columns`. `feed` describes the table after `normalize_layout`, so it may have a
    `tag_column` that the settings do not, and several records may then share one `Row`.
    """

    def __init__(self, table: Table, options: ParseOptions) -> None:
        self.options = options
        table, options = normalize_layout(table, options)
        self._table, self.feed = table, options.feed
        self.statistics = ParseStatistics()
        self._value_parser = ValueParser(table, options)
        self.value_columns = self._value_parser.columns
        self.required_columns = self._value_parser.required_columns
        self.ambiguous_columns = self._value_parser.ambiguous_columns
        self.number_parser = self._value_parser.number_parser
        self._names = build_column_names(table.head_rows[0])
        self._text_columns = set(self._names).difference(self.value_columns)
        self.has_per_tag_periods = bool(self.feed.tag_column) and not self.options.feed.is_long
        """Whether each tag has its own evenly spaced time column. Final after iteration.

        Such a tag is sampled more slowly than `period`, and does not store only changes.
        """
        self._time_parser = RowTimeParser(options, is_typed=table.is_typed)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self.statistics = ParseStatistics()
        self._check_duplicate_columns()
        is_wide_sensor_feed = self.feed.kind == "sensor" and not self.feed.tag_column
        trailing_rows = TrailingRowFilter(self.value_columns if is_wide_sensor_feed else [])
        repeated_hour = RepeatedHourResolver()
        context = pl.DataFrame()
        for cells in self._table.iter_blocks(self._text_columns, self.number_parser.decimal_mark):
            try:
                rows, values = self._parse_block(cells, context)
            except AmbiguousFormatError:
                self._collect_format_evidence()
                rows, values = self._parse_block(cells, context)
            context = self._time_parser.extend_context(context, cells)
            rows = repeated_hour.filter_unambiguous(self._join_valid_rows(rows, values))
            self.has_per_tag_periods = self.has_per_tag_periods and _is_evenly_spaced(rows)
            yield self._reshape_records(trailing_rows.filter(rows))
        if (resolved_rows := repeated_hour.resolve_buffered(self.statistics)) is not None:
            yield self._reshape_records(trailing_rows.filter(resolved_rows))
        validation.check_rejection_rate(self.statistics)
        trailing_rows.reject_buffered(self.statistics)

    def _check_duplicate_columns(self) -> None:
        used_names = self.required_columns.union(map(normalize_name, self.feed.get_key_columns()))
        base_names = {name.rpartition(" #")[0] for name in self._names}
        for name in base_names.difference(self._names, [""]):
            if name in used_names:
                raise FileRejectedError(
                    f"Several columns are named {name!r}. "
                    f"Select one by writing '{name} #1' or '{name} #2' in the settings."
                )
            self.ambiguous_columns.add(name)

    def _collect_format_evidence(self) -> None:
        """Scan the whole table for cells that determine its date order and decimal mark."""
        for cells in self._table.iter_blocks(self._text_columns, None):
            with suppress(AmbiguousFormatError):
                self._time_parser.parse_row_times(cells, pl.DataFrame())
            with suppress(AmbiguousFormatError):
                self._parse_keys(cells)
            self._value_parser.collect_evidence(cells)

    def _parse_block(
        self, cells: pl.DataFrame, context: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the keys and the values of the non-blank rows. Counts nothing, so it can retry."""
        feed = self.feed
        rows = self._time_parser.parse_row_times(cells, context)
        if rows["Time"].has_nulls():
            untimed_cells = cells.filter(rows["Time"].is_null())
            validation.check_repeated_headers(untimed_cells, self._table, feed)
            text = pl.exclude("Row", "Ragged").cast(pl.String).str.strip_chars().fill_null("")
            blank_rows = untimed_cells.filter(pl.all_horizontal(text == ""))["Row"]
            is_filled = ~cells["Row"].is_in(blank_rows.implode())
            cells, rows = cells.filter(is_filled), rows.filter(is_filled)
        rows = rows.with_columns(**self._parse_keys(cells))
        if feed.kind == "sensor" and feed.period and not feed.stores_changes:
            rows = snap_to_sampling_grid(rows, feed.period)
        return rows, self._value_parser.parse(cells)

    def _parse_keys(self, cells: pl.DataFrame) -> dict[str, pl.Series | pl.Expr]:
        feed = self.feed
        columns: dict[str, pl.Series | pl.Expr] = {
            "Row": cells["Row"],
            "Ragged": cells["Ragged"] if "Ragged" in cells else pl.lit(False),
            "Furnace": pl.lit(feed.furnace, pl.Categorical),
        }
        if feed.furnace_column:
            furnaces = cells[normalize_name(feed.furnace_column)]
            columns["Furnace"] = normalize_categories(furnaces, self.options.furnace_aliases)
        if feed.tag_column:
            tags = cells[normalize_name(feed.tag_column)]
            columns["Tag"] = normalize_tags(tags, self.options.listed_tags.values())
        if feed.material_column:
            columns["Material"] = normalize_categories(cells[normalize_name(feed.material_column)])
        if feed.quality_column and "{}" not in feed.quality_column:
            quality_codes = cells[normalize_name(feed.quality_column)]
            columns["BadQuality"] = self._value_parser.flag_bad_quality(quality_codes)
        if feed.kind != "sensor":
            key_names = map(normalize_name, filter(None, [*feed.key_columns, feed.tap_column]))
            keys = {n: pl.lit(cells[n].cast(pl.String).str.strip_chars()) for n in key_names}
            filled_keys = [key.fill_null("") for key in keys.values()]
            columns["Keys"] = pl.concat_str(filled_keys or pl.lit(""), separator="|")
            tap = keys.get(normalize_name(feed.tap_column or ""), pl.lit(""))
            columns["Tap"] = tap.replace("", None)
        for name, time_columns, parse_times in [
            ("Known", feed.available_columns, self._time_parser.parse_available_times),
            ("End", feed.end, self._time_parser.parse_end_times),
        ]:
            if time_columns:
                # In a repeated hour, the later time never makes a value or a restart early.
                columns[name] = times = parse_times(cells)["Later"]
                text = cells[normalize_name(time_columns[-1])].cast(pl.String)
                columns[f"Invalid{name}"] = text.str.contains(r"\d") & times.is_null()
        return columns

    def _join_valid_rows(self, rows: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
        """Drop the invalid `rows`, append their `values`, and update `statistics`."""
        if self.feed.kind == "sensor":
            validation.check_time_of_day(rows)
        rows = validation.reject_invalid_rows(
            rows.with_row_index("Index"), self.feed, self.statistics
        )
        if not self.value_columns:
            return rows
        values = values if rows.height == values.height else values[rows["Index"]]
        if names := self.required_columns & self.number_parser.non_numeric_columns:
            nan_count = sum(values[list(names)].select(pl.all().is_nan().sum()).row(0))
            self.statistics.add_note(nan_count, "Cells without a number, taken as missing")
        censored_count = self._value_parser.censored_count
        self.statistics.add_note(censored_count, "Censored values, taken at their limit")
        if "BadQuality" in rows:
            bad_count = int(rows["BadQuality"].sum())
            self.statistics.add_note(bad_count, "Rows without `good_quality`, taken as missing")
            values = values.select(
                pl.when(~rows["BadQuality"]).then(pl.all()).otherwise(float("nan"))
            )
        return rows.hstack(values)

    def _reshape_records(self, rows: pl.DataFrame) -> pl.DataFrame:
        feed = self.feed
        rows = rows.drop("Index", "BadQuality", "Later", strict=False)
        if feed.end:
            return rows.with_columns(Tag=pl.lit(""), Value=pl.col("End").cast(pl.Float64))
        if feed.value_column:
            rows = rows.rename({self.value_columns[0]: "Value"})
        elif feed.kind != "sensor" or feed.material_column or feed.stores_changes:
            index = [name for name in rows.columns if name not in self.value_columns]
            rows = rows.unpivot(
                self.value_columns, index=index, variable_name="Tag", value_name="Value"
            ).cast({"Value": pl.Float64})
            if feed.stores_changes:  # a blank cell means that the value is unchanged
                rows = rows.drop_nulls("Value")
        if feed.material_column:
            rows = rows.with_columns(Tag=pl.format("{} ({})", "Tag", "Material"))
        return rows


def _is_evenly_spaced(rows: pl.DataFrame) -> bool:
    """Return whether most of each tag's intervals are within 5% of that tag's median interval."""
    interval = pl.col("Stamp").sort().diff()
    regular_share = ((interval / interval.median() - 1).abs() < 0.05).mean()
    shares = rows.group_by("Furnace", "Tag").agg(share=regular_share)["share"]
    return not (shares < _MIN_REGULAR_SHARE).any()
