"""Detection of a text file that ends in the middle of a row, as during a copy."""

import csv
import re

from tuyere_warehouse.parsing.errors import FileRejectedError

_REFERENCE_ROW_COUNT = 200


def check_last_line(block: bytes, separator: str, column_count: int) -> None:
    """Reject the file if the unterminated last line of `block` looks like a prefix of a row.

    Many programs omit the final line feed, so its absence alone is no evidence of truncation.
    """
    line_count = _REFERENCE_ROW_COUNT + 1
    lines = [line.decode() for line in block.rsplit(b"\n", line_count)[-line_count:]]
    *rows, last_row = (next(csv.reader([line], delimiter=separator), []) for line in lines)
    rows = [row for row in rows if len(row) >= min(column_count, len(last_row))]
    if len(last_row) < column_count:
        is_truncated = _is_row_prefix(last_row, rows)
    else:
        is_truncated = _is_number_prefix(
            last_row[-1], [row[len(last_row) - 1] for row in rows if len(row) >= len(last_row)]
        )
    has_open_quote = lines[-1].count('"') % 2 == 1 and separator in last_row[-1]
    if is_truncated or has_open_quote:
        raise FileRejectedError(
            "The last line is truncated. The file loads once it is fully copied. "
            "If it is complete, end it with a line break."
        )


def _is_row_prefix(short_row: list[str], rows: list[list[str]]) -> bool:
    """Distinguish a truncated row from a footer, whose first cell differs from the data rows'."""
    starts_like_data = bool(short_row) and any(
        _mask_digits(row[0]).startswith(_mask_digits(short_row[0])) for row in rows
    )
    return (starts_like_data or not rows) and all(len(row) != len(short_row) for row in rows)


def _is_number_prefix(cell: str, column: list[str]) -> bool:
    """Return whether `cell` has fewer digits than the number format of its `column` implies."""
    mask, column_masks = _mask_digits(cell), set(map(_mask_digits, column))
    number_masks = {other for other in column_masks if re.fullmatch(r"[-+]?9[-+9.,: /T]*", other)}
    is_prefix = mask not in column_masks and any(other.startswith(mask) for other in number_masks)
    if not is_prefix or cell == "0" or len(column) < 3:
        return False
    fraction_lengths = set(map(_measure_fraction, number_masks))
    lacks_decimals = len(fraction_lengths) == 1 and _measure_fraction(mask) < min(fraction_lengths)
    lacks_digits = all(len(mask) < len(other) - _measure_fraction(other) for other in number_masks)
    return lacks_decimals or lacks_digits or mask.endswith((".", ","))


def _measure_fraction(number: str) -> int:
    """Return the length of `number` from its first point or comma."""
    return len(re.sub(r"^[^.,]*", "", number))


def _mask_digits(cell: str) -> str:
    return re.sub(r"\d", "9", cell.strip())
