"""Selection and parsing of a table's value columns."""

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing.categories import normalize_categories, normalize_tags
from tuyere_warehouse.parsing.cell_units import CellUnitConverter, extract_units
from tuyere_warehouse.parsing.errors import AmbiguousFormatError
from tuyere_warehouse.parsing.numbers import CENSORING_PREFIX, NumberParser, convert_grades
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.table import Table, build_column_names


class ValueParser:
    """Converts the value columns to floats: null if blank, NaN for text or bad quality."""

    def __init__(self, table: Table, options: ParseOptions) -> None:
        self._options, feed = options, options.feed
        key_names = {normalize_name(name) for name in feed.get_key_columns()}
        names = [name for name in build_column_names(table.head_rows[0]) if name not in key_names]
        self._quality_columns = _map_quality_columns(names, feed.quality_column or "")
        quality_names = set(self._quality_columns.values())
        self.columns = [] if feed.end else [name for name in names if name not in quality_names]
        self.required_columns = set(options.listed_tags.values())
        """The columns in which an ambiguous number rejects the file."""
        if feed.value_column:
            self.columns = [normalize_name(feed.value_column)]
            self.required_columns = set(self.columns)
        self.ambiguous_columns = set[str]()
        """Names whose records depend on tags.csv, so that a change to it needs a new parse."""
        self.number_parser = NumberParser(table, feed.decimal, self.columns)
        self.number_parser.non_numeric_columns.update(self._quality_columns)
        self._unit_converter = CellUnitConverter(options.tag_units, {*options.listed_tags.values()})
        self.censored_count = 0
        """The number of censored values in the required columns of the last parsed block."""

    def parse(self, cells: pl.DataFrame) -> pl.DataFrame:
        text_columns = self._select_text_columns(cells)
        numbers, ambiguous_cells = self.number_parser.parse(text_columns)
        if ambiguous_cells:  # a later column may have supplied the evidence
            retry_columns = {name: text_columns[name] for name in ambiguous_cells}
            retried, ambiguous_cells = self.number_parser.parse(retry_columns, scan_all=True)
            numbers |= retried
        for name, cell in ambiguous_cells.items():
            if name in self.required_columns:
                raise AmbiguousFormatError(
                    f"{cell} in column {name!r} may have a decimal mark or a thousands mark. "
                    'Set the feed\'s `decimal` to "." or ",".'
                )
            numbers[name] = numbers[name].clear(cells.height)
        self.ambiguous_columns.update(ambiguous_cells)
        self.censored_count = 0
        for name in self.number_parser.non_numeric_columns.intersection(text_columns):
            numbers[name] = self._apply_annotations(numbers[name], cells)
        masked_columns = [
            pl.when(self.flag_bad_quality(cells[quality_name]) & cells[name].is_not_null())
            .then(float("nan"))
            .otherwise(numbers.get(name, cells[name]))
            .alias(name)
            for name, quality_name in self._quality_columns.items()
        ]
        values = cells[self.columns]
        values = values.with_columns(numbers.values()) if numbers else values
        return values.with_columns(masked_columns) if masked_columns else values

    def collect_evidence(self, cells: pl.DataFrame) -> None:
        """Scan every value cell for evidence of the decimal mark."""
        self.number_parser.parse(self._select_text_columns(cells), scan_all=True)

    def flag_bad_quality(self, quality_codes: pl.Series) -> pl.Series:
        good_codes = {normalize_name(code): "good" for code in self._options.feed.good_quality}
        return normalize_categories(quality_codes, good_codes).is_null()

    def _apply_annotations(self, numbers: pl.Series, cells: pl.DataFrame) -> pl.Series:
        """Count the column's censored values, and convert its values that have a unit."""
        name, tag_column = numbers.name, self._options.feed.tag_column
        text = cells[name]
        is_annotated = numbers.is_finite() & text.str.contains(r"[^-+\d.,\s']")
        if (indexes := is_annotated.arg_true()).is_empty():
            return numbers
        text = text.gather(indexes)
        if name in self.required_columns:
            self.censored_count += int(text.str.contains(CENSORING_PREFIX).sum())
        units = extract_units(text)
        if units.count() == 0:
            return numbers
        tags = pl.Series([name] * len(text))
        if tag_column:
            tag_cells = cells[normalize_name(tag_column)].gather(indexes)
            tags = normalize_tags(tag_cells, self._options.listed_tags.values()).cast(pl.String)
        self.ambiguous_columns.update(tags.filter(units.is_not_null()).drop_nulls().unique())
        converted = self._unit_converter.convert(numbers.gather(indexes), units, tags)
        return numbers.clone().scatter(indexes, converted)

    def _select_text_columns(self, cells: pl.DataFrame) -> dict[str, pl.Series]:
        """Return the value columns that the reader left as text, with grades converted to ranks."""
        schema, grade_columns = cells.schema, self._options.grade_columns
        tag_column = self._options.feed.tag_column
        columns = {name: cells[name] for name in self.columns if schema[name] == pl.String}
        for name, column in columns.items():
            if name in grade_columns:
                columns[name] = convert_grades(column)
            elif grade_columns and tag_column:
                tags = normalize_categories(cells[normalize_name(tag_column)])
                is_grade = tags.is_in(grade_columns).fill_null(False)
                columns[name] = convert_grades(column).zip_with(is_grade, column)
        return columns


def _map_quality_columns(names: list[str], pattern: str) -> dict[str, str]:
    """Map each value column to its own quality column, if `pattern` has a `{}` placeholder."""
    if "{}" not in pattern:
        return {}
    pairs = {name: normalize_name(pattern.replace("{}", name)) for name in names}
    return {name: quality_name for name, quality_name in pairs.items() if quality_name in pairs}
