"""Parsing of timestamp cells. The day/month order comes from `time_format` or from the data."""

import re
from contextlib import suppress

import polars as pl

from tuyere_warehouse.parsing.errors import AmbiguousFormatError, FileRejectedError
from tuyere_warehouse.parsing.timestamp_text import extract_fields

MINUTE_MS = 60_000
HOUR_MS = 3_600_000
DAY_MS = 86_400_000
MAX_EPOCH_MS = 10**13
EXCEL_EPOCH_DAYS = 25_569
"""The spreadsheet serial number of 1970-01-01."""

_EXCEL_SERIAL_RANGE = 20_000, 100_000
_MIN_UNIX_TIME_MS = 10**11
_UNIX_TIME_UNITS_MS = 1000, 1, 1e-3, 1e-6
_MAX_DISTINCT_OFFSETS = 4
_ORDER_SAMPLE_SIZE = 500
_DATE_FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}
_DATE_FIELDS = ["first", "separator", "middle", "last"]


class TimestampParser:
    """Parses one table's timestamps, eliminating date field orders that its dates contradict."""

    def __init__(self, time_format: str | None, timezone: str = "UTC") -> None:
        self.time_format, self.timezone = time_format, timezone
        self._possible_orders = set(_DATE_FORMATS)
        codes = re.findall(r"%-?([dembByY])", time_format or "")
        order = "".join(codes).lower().replace("e", "d").replace("b", "m")
        self._declared_order = order if order in _DATE_FORMATS else None

    def parse(self, cells: pl.Series) -> pl.DataFrame:
        """Return `Time` in epoch ms (null if unparseable) and `Utc` (false for a local time).

        Raises `AmbiguousFormatError` if the dates seen so far fit orders that give different days.
        """
        if isinstance(cells.dtype, pl.Datetime):
            is_utc = cells.dtype.time_zone is not None
            return pl.DataFrame({"Time": cells.dt.epoch("ms")}).with_columns(Utc=is_utc)
        first_cell = next(filter(None, cells.head(9)), "")
        is_large = len(cells) > 4 * _ORDER_SAMPLE_SIZE
        if is_large and not (self.time_format or self.infer_format(first_cell)):
            with suppress(AmbiguousFormatError):  # a sample may unlock the strptime fast path
                self._parse_any_format(cells.gather_every(len(cells) // _ORDER_SAMPLE_SIZE))
        time_format = self.time_format or self.infer_format(first_cell)
        if not time_format:
            return self._parse_any_format(cells)
        exact_times = _parse_exact_format(cells, time_format)
        if exact_times["Time"].null_count() == cells.null_count():
            return exact_times
        times = self._parse_any_format(cells)
        if not self.time_format:
            return times
        # Spreadsheets omit the time at midnight, and mix date cells with text cells.
        is_exact = exact_times["Time"].is_not_null()
        return pl.DataFrame(
            [column.zip_with(is_exact, times[column.name]) for column in exact_times]
        )

    def infer_format(self, cell: str) -> str | None:
        """Return the strftime pattern of `cell`, or None while its field order is undetermined."""
        match = re.fullmatch(r"(\d+)([-/. ])\d\d?\2(\d+)(?:([ T])([\d:.]+)( [AP]M)?)?", cell)
        if not match or (len(match[1]) < 4 and len(self._possible_orders) > 1):
            return None
        first_field, separator, last_field, time_separator, time_of_day, meridiem = match.groups("")
        if len(first_field) == 4:
            date_format = separator.join(["%Y", "%m", "%d"])
        else:
            date_format = _build_date_format(min(self._possible_orders), separator, last_field)
        if not time_of_day:
            return date_format
        codes = ["%I" if meridiem else "%H", "%M", "%S%.f" if "." in time_of_day else "%S"]
        time_format = ":".join(codes[: time_of_day.count(":") + 1]) + (" %p" if meridiem else "")
        return date_format + time_separator + time_format

    def _parse_any_format(self, cells: pl.Series) -> pl.DataFrame:
        text, fields = extract_fields(cells, self.timezone)
        hour, minute, second, offset_hours, offset_minutes = (
            pl.col(name).cast(pl.Int64).fill_null(0)
            for name in ("hour", "minute", "second", "offset_hours", "offset_minutes")
        )
        meridiem = pl.coalesce("meridiem_before", "meridiem_after")
        is_24_hour = meridiem.is_null() | (hour > 12)
        hour = pl.when(is_24_hour).then(hour).otherwise(hour % 12 + 12 * (meridiem == "pm"))
        fraction = ("0." + pl.col("fraction").fill_null("0")).cast(pl.Float64)
        time_of_day_ms = hour * HOUR_MS + minute * MINUTE_MS + second * 1000
        time_of_day_ms += (fraction * 1000).round().cast(pl.Int64)
        offset_sign = pl.when(pl.col("offset_sign") == "-").then(-1).otherwise(1)
        offset_ms = offset_sign * (offset_hours * HOUR_MS + offset_minutes * MINUTE_MS)
        is_valid = (hour <= 24) & (minute < 60) & (second <= 60) & (offset_hours < 15)
        is_valid &= offset_hours.n_unique() <= _MAX_DISTINCT_OFFSETS  # 08:00-09:00 is a range
        days = pl.lit(self._parse_dates(fields))
        times = fields.select(
            Time=pl.when(is_valid).then(days * DAY_MS + time_of_day_ms - offset_ms),
            Utc=pl.coalesce("utc_marker", "offset_sign").is_not_null(),
        )
        return _fill_numeric_times(times, text) if times["Time"].has_nulls() else times

    def _parse_dates(self, fields: pl.DataFrame) -> pl.Series:
        """Return each row's date in days since 1970."""
        dates = fields.select(_DATE_FIELDS).drop_nulls().unique()
        dates = dates.with_columns(**{order: _parse_date(order) for order in _DATE_FORMATS})
        is_iso = pl.col("first").str.len_chars() == 4
        has_month_name = pl.any_horizontal(pl.col("first", "middle").str.starts_with("m"))
        is_valid = pl.any_horizontal(pl.col(*_DATE_FORMATS).is_not_null())
        numeric_dates = dates.filter(~is_iso & ~has_month_name & is_valid)
        default_order = self._declared_order or "dmy"
        order = self._resolve_order(numeric_dates) if numeric_dates.height else default_order
        day = (
            pl.when(is_iso)
            .then("ymd")
            .when(has_month_name)
            .then(pl.coalesce(default_order, "dmy", "mdy"))
            .otherwise(order)
        )
        dates = dates.select(*_DATE_FIELDS, Day=day, IsIso=is_iso)
        _check_day_month_swap(dates)
        return fields.join(dates, on=_DATE_FIELDS, how="left", maintain_order="left")["Day"]

    def _resolve_order(self, dates: pl.DataFrame) -> str:
        """Return the field order of `dates`, which has a parsed column for each order."""
        text = pl.concat_str("first", "separator", "middle", "separator", "last")
        dates = dates.sort("first", "middle", "last").with_columns(Text=text)
        if self._declared_order:
            has_short_year = pl.col("last").str.len_chars() < 4
            fits_other_order = pl.coalesce("dmy", "mdy").is_not_null() | ~has_short_year
            conflicts = dates.filter(pl.col(self._declared_order).is_null() & fits_other_order)
            if conflicts.height:
                raise FileRejectedError(
                    f"The date {conflicts['Text'][0]} does not match `time_format` "
                    f"{self.time_format!r}. Correct the date or the setting."
                )
            return self._declared_order
        self._eliminate_orders(dates)
        if len({tuple(dates[order]) for order in self._possible_orders}) > 1:
            choices = " or ".join(
                f'"{_build_date_format(order, dates["separator"][0], dates["last"][0])} %H:%M"'
                for order in sorted(self._possible_orders)
            )
            raise AmbiguousFormatError(
                f"The order of day and month in {dates['Text'][0]} is ambiguous. "
                f"Set the feed's `time_format` to {choices}."
            )
        return min(self._possible_orders)

    def _eliminate_orders(self, dates: pl.DataFrame) -> None:
        self._possible_orders -= {order for order in _DATE_FORMATS if dates[order].has_nulls()}
        # In 13/03/24 and 14/03/24, the outer field that varies is the day.
        first_count, last_count = dates["first"].n_unique(), dates["last"].n_unique()
        if (dates["separator"] == ".").all() or first_count > last_count:
            if len(self._possible_orders) > 1:
                self._possible_orders.discard("ymd")
        elif last_count > max(first_count, 2) and "ymd" in self._possible_orders:
            self._possible_orders = {"ymd"}
        if not self._possible_orders:
            raise FileRejectedError(
                "The file mixes day-first and month-first dates. "
                "Write them in one order, and declare it with `time_format`."
            )


def _check_day_month_swap(dates: pl.DataFrame) -> None:
    """Reject a file opened in the wrong locale: days 1-12 became date cells, the rest text."""
    if dates["IsIso"].n_unique() < 2:
        return
    is_iso, date = pl.col("IsIso"), pl.col("Day").cast(pl.Date)
    swapped = pl.format("{}-{}-{}", "first", "last", "middle").str.to_date("%Y-%m-%d", strict=False)
    restored = pl.when(is_iso).then(swapped).otherwise(date)
    is_span_shorter = restored.max() - restored.min() < date.max() - date.min()
    if dates.select((is_iso == (date.dt.day() <= 12)).all() & is_span_shorter).item():
        raise FileRejectedError(
            "A spreadsheet has swapped day and month in the dates up to the 12th. "
            "Load the original export instead, with `time_format`."
        )


def _build_date_format(order: str, separator: str, last_field: str) -> str:
    date_format = _DATE_FORMATS[order].replace("/", separator)
    return date_format.replace("Y", "y") if len(last_field) < 4 else date_format


def _parse_exact_format(cells: pl.Series, time_format: str) -> pl.DataFrame:
    parsed = pl.first().str.to_datetime(time_format, time_unit="ms", strict=False, cache=False)
    epoch_ms = parsed.dt.epoch("ms")
    is_plausible = epoch_ms > -MAX_EPOCH_MS  # %Y parses 21 as the year 21
    is_utc = bool(re.search(r"%[:#]*z|%s|%\+", time_format))
    try:
        return cells.to_frame().select(Time=pl.when(is_plausible).then(epoch_ms), Utc=is_utc)
    except pl.exceptions.ComputeError:  # polars rejects a format with %H but no %M
        nulls = cells.clear(len(cells)).cast(pl.Int64)
        return pl.DataFrame({"Time": nulls}).with_columns(Utc=is_utc)


def _parse_date(order: str) -> pl.Expr:
    """Parse the positional date fields in `order`, such as "dmy", to days since 1970."""
    fields = dict(zip(order, map(pl.col, ("first", "middle", "last")), strict=True))
    year, month, day = fields["y"], fields["m"].str.strip_prefix("m"), fields["d"]
    century = pl.when(year >= "70").then(pl.lit("19")).otherwise(pl.lit("20"))
    full_year = pl.when(year.str.len_chars() == 4).then(year).otherwise(century + year)
    date = pl.format("{}-{}-{}", full_year, month, day).str.to_date("%Y-%m-%d", strict=False)
    return pl.when(year.str.contains(r"^(\d\d|\d{4})$")).then(date.cast(pl.Int64))


def _fill_numeric_times(times: pl.DataFrame, text: pl.Series) -> pl.DataFrame:
    """Fill null `times` whose `text` is a spreadsheet serial, or Unix time in s, ms, us or ns."""
    digits = text.str.replace(r"^\d[.,]\d{0,8}e.*", "")  # 1.71031E+09 has lost its precision
    number = pl.lit(digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    is_serial = number.is_between(*_EXCEL_SERIAL_RANGE)
    # A serial is rounded: snap it to a whole minute that lies within its rounding error.
    decimal_count = pl.lit(text.str.extract(r"[.,](\d+)$").str.len_chars().max() or 0, pl.Float64)
    rounding_error_seconds = 43_200 / 10**decimal_count
    seconds = (number - EXCEL_EPOCH_DAYS) * 86_400
    snapped = (seconds / 60).round() * 60
    seconds = (
        pl.when((seconds - snapped).abs() <= rounding_error_seconds)
        .then(snapped)
        .otherwise(seconds)
    )
    unix_times = (number * unit_ms for unit_ms in _UNIX_TIME_UNITS_MS)
    epoch_ms = pl.coalesce(
        pl.when(is_serial).then(seconds.round() * 1000),
        *(pl.when(ms.is_between(_MIN_UNIX_TIME_MS, MAX_EPOCH_MS)).then(ms) for ms in unix_times),
    )
    epoch_ms = epoch_ms.round().cast(pl.Int64)
    # Among text timestamps, a distant number is something else, such as a footer's row count.
    text_time = pl.col("Time")
    is_near = (epoch_ms - text_time.forward_fill().backward_fill()).abs() < 31 * DAY_MS
    is_time = (epoch_ms.count() > text_time.count()) | is_near
    return times.select(
        Time=pl.coalesce(text_time, pl.when(is_time).then(epoch_ms)),
        Utc=pl.when(text_time.is_null()).then(~is_serial).otherwise("Utc").fill_null(False),
    )
