"""Helpers for deriving one table from another."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import zip_longest

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing.table import HEAD_ROW_COUNT, Table, build_column_names

# The names of the derived columns.
DATE, TIME, TAG, VALUE, QUALITY = "(date)", "(time)", "(tag)", "(value)", "(quality)"

_NUMBER_LIKE = re.compile(r"""(?!.*\d[-/:.]\d+[-/:.]\d|.*\d:\d)[\s"'=<>≤≥(+−-]*[.,]?\d.{0,30}""")


def list_key_names(feed: Feed) -> list[str]:
    return list(dict.fromkeys(map(normalize_name, feed.get_key_columns())))


def sample_columns(table: Table, row_count: int = HEAD_ROW_COUNT) -> dict[str, list[str]]:
    """Return the non-blank cells of each column in the first `row_count` data rows."""
    names = build_column_names(table.head_rows[0])
    columns = zip_longest(names, *table.head_rows[1 : row_count + 1], fillvalue="")
    return {name: [*filter(None, map(str.strip, cells))] for name, *cells in columns if name}


def is_numeric_sample(cells: Sequence[str]) -> bool:
    return any(map(_NUMBER_LIKE.fullmatch, cells))


def is_filled(name: str) -> pl.Expr:
    return pl.selectors.by_name(name).cast(pl.String).str.strip_chars().fill_null("") != ""


def append_columns(
    table: Table,
    names: Sequence[str],
    transform: Callable[[Iterator[pl.DataFrame]], Iterator[pl.DataFrame]],
) -> Table:
    """Return `table` with the columns `names`, which `transform` adds to its blocks."""
    header = table.head_rows[0]

    def iter_blocks(text_columns: Collection[str], decimal: str | None) -> Iterator[pl.DataFrame]:
        return transform(table.iter_blocks({*text_columns}.difference(names), decimal))

    rows = [row[: len(header)] for row in table.head_rows[1:]]
    return table._replace(head_rows=[[*header, *names], *rows], iter_blocks=iter_blocks)


def replace_rows(
    table: Table, names: Sequence[str], iter_rows: Callable[[str | None], Iterator[pl.DataFrame]]
) -> Table:
    """Return a table of the text columns `names`, which `iter_rows` yields for a decimal mark."""
    first_block = next(iter_rows(None), None)
    head = (
        [] if first_block is None else first_block[names].head(HEAD_ROW_COUNT).fill_null("").rows()
    )
    return table._replace(
        head_rows=[names, *head], iter_blocks=lambda _, decimal: iter_rows(decimal)
    )


def cast_to_text(cells: pl.DataFrame) -> pl.DataFrame:
    """Cast the data columns to String. Floats get a form that no decimal mark can misread."""
    floats = pl.selectors.float().cast(pl.String).str.replace(r"\.\d{3}$", "${0}0")
    cells = cells.with_columns(floats).with_columns(pl.exclude("Row", "Ragged").cast(pl.String))
    return cells if "Ragged" in cells else cells.with_columns(Ragged=False)
