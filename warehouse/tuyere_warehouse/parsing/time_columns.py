"""Joining of a date column and a time-of-day column into timestamp text."""

import re

import polars as pl

from tuyere_warehouse.parsing.errors import AmbiguousFormatError, FileRejectedError
from tuyere_warehouse.parsing.timestamps import EXCEL_EPOCH_DAYS

NUMERIC_TIME_FORMAT = re.compile(r"%H(?:[.,]%M|%M|%M%S)?$")
"""Matches the end of a `time_format` that declares how a bare number is a time of day."""
_MIN_EVIDENCE_SHARE = 0.1
"""A smaller share of cells is treated as typos, and does not determine the format."""
_MAX_DECIMAL_HOURS = 48


def join_time_columns(
    date: pl.Series, time: pl.Series | None = None, time_format: str | None = None
) -> pl.Series:
    """Return `date time` for each row. A blank date repeats the date above it."""
    if time is None:
        return date
    # A spreadsheet stores a time as a datetime on its day zero, and 24:00 on its day one.
    time = time.cast(pl.String).str.strip_chars().replace("", None)
    time = time.str.replace(r"^(1900-01-01|1904-01-02) 00:00:00.*", "24:00")
    time = time.str.replace(r"^\d+[-/.]\d+[-/.]\d+[ T]+(\d+:)", "${1}")
    return normalize_dates(date).forward_fill() + " " + _convert_numeric_times(time, time_format)


def normalize_dates(cells: pl.Series) -> pl.Series:
    """Return the date text without a midnight suffix. Blank cells and ditto marks become null."""
    text = pl.first().cast(pl.String).str.strip_chars().replace(["", '"', "〃", "同上"], None)
    text = text.str.replace(r"[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)$", "")
    days = text.str.extract(r"^(\d{5})(\.0+)?$").cast(pl.Int32) - EXCEL_EPOCH_DAYS
    return cells.to_frame().select(pl.coalesce(days.cast(pl.Date).cast(pl.String), text))[:, 0]


def format_time_of_day(seconds: pl.Series) -> pl.Series:
    total = pl.first().round().cast(pl.Int64, strict=False)
    fields = (total // 3600, total // 60 % 60, total % 60)
    text = pl.concat_str([field.cast(pl.String).str.zfill(2) for field in fields], separator=":")
    return seconds.to_frame().select(text).to_series()


def _convert_numeric_times(cells: pl.Series, time_format: str | None) -> pl.Series:
    """Rewrite bare numbers as HH:MM:SS, in the format that the whole column shows."""
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).round(7)
    is_number = (numbers.is_finite() & (numbers >= 0)).fill_null(False)
    if not is_number.any():
        return cells
    declared = NUMERIC_TIME_FORMAT.search(time_format or "")
    number_format = declared[0].replace(",", ".") if declared else None
    number_format = number_format or _infer_numeric_format(
        cells.filter(is_number), numbers.filter(is_number), time_format
    )
    number = pl.first()
    if number_format == "days":
        seconds = pl.when(number > 1).then(number % 1).otherwise(number) * 86_400
    elif number_format == "%H":
        seconds = (number * 60).round() * 60
    else:
        digits = (number * {"%H.%M": 10_000, "%H%M": 100, "%H%M%S": 1}[number_format]).round()
        minute, second = digits // 100 % 100, digits % 100
        is_valid = (minute < 60) & (second < 60) & ((second == 0) | (number_format == "%H%M%S"))
        seconds = pl.when(is_valid).then(digits // 10_000 * 3600 + minute * 60 + second)
    converted = format_time_of_day(numbers.to_frame().select(seconds).to_series())
    return converted.fill_null("?").zip_with(is_number, cells)


def _infer_numeric_format(text: pl.Series, numbers: pl.Series, time_format: str | None) -> str:
    """Return "days" for fractions of a day, "%H" for decimal hours, or a strftime pattern."""
    has_fraction = numbers % 1 != 0
    if not has_fraction.any():
        return _infer_integer_format(text.str.replace(r"[.,]0*$", ""), numbers)
    hundredths = (numbers.filter(has_fraction) % 1 * 100).round(4)
    is_long = hundredths % 1 != 0
    is_within_one = not (numbers > 1).any()
    is_serial = ((numbers < 2) | (numbers > _MAX_DECIMAL_HOURS)).all() and is_long.any()
    is_quarter_days = text.filter(has_fraction).str.contains(r"^0?[.,](25|5|75)$").all()
    if is_serial or (is_within_one and (is_quarter_days or "%H:%M" in (time_format or ""))):
        return "days"
    if is_within_one and (hundredths % 25 == 0).all() and (hundredths == 75).any():
        return "days"
    if (is_long | (hundredths >= 60)).sum() >= _MIN_EVIDENCE_SHARE * len(hundredths):
        return "%H"
    has_two_decimals = text.filter(has_fraction).str.contains(r"[.,]\d\d$").all()
    if has_two_decimals and (hundredths % 25 != 0).any():
        return "%H.%M"
    raise AmbiguousFormatError(
        f"The time of day {text.filter(has_fraction)[0]} may be hours and minutes, or decimal "
        'hours. Set the feed\'s `time_format` to "%H.%M" if 8.3 is 08:30, or to "%H" if 8.5 is '
        '08:30. Put any date format before it, as in "%d.%m.%Y %H.%M".'
    )


def _infer_integer_format(text: pl.Series, numbers: pl.Series) -> str:
    minimum_count = _MIN_EVIDENCE_SHARE * len(numbers)
    if ((numbers > 24) | (text.str.len_chars() > 2)).sum() < minimum_count:
        return "%H"
    if (text.str.len_chars() > 4).any() or (numbers > 2400).sum() >= minimum_count:
        number_format = "%H%M%S"
    else:
        number_format = "%H%M"
    if (numbers % 100 >= 60).sum() > max(1, minimum_count):
        raise FileRejectedError(
            f"The time of day {text.filter(numbers % 100 >= 60)[0]} is not valid as "
            f'`time_format` "{number_format}". Export times as HH:MM, not as minutes or seconds.'
        )
    return number_format
