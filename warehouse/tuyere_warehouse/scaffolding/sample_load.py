"""A trial parse of drafted feeds, with the same code and settings as `tuyere run`."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.formats import build_encoding_error, open_export
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.records import RecordParser
from tuyere_warehouse.parsing.validation import check_rejection_rate

_MAX_FILES = 5
_MAX_BLOCKS = 2


def load_sample(plant: Plant, feed_name: str, paths: Sequence[Path]) -> list[str]:
    """Parse the start of some of `paths` without storing it, and return warnings.

    Raises `FileRejectedError` if a run would refuse one of those files, or get no value from them.
    """
    options = ParseOptions.from_plant(plant, feed_name)
    feed, warnings, has_values = options.feed, [], False
    for path in paths[:: -(-len(paths) // _MAX_FILES)]:
        try:
            table = open_export(path, feed.sheet, feed.encoding, options.build_header_finder())
            parser = RecordParser(table, options)
            blocks = list(islice(parser, _MAX_BLOCKS))
            check_rejection_rate(parser.statistics)
        except FileRejectedError as error:
            raise FileRejectedError(f"{path.name}: {error}") from None
        except UnicodeError:
            raise FileRejectedError(f"{path.name}: {build_encoding_error(feed.encoding)}") from None
        has_values |= any(_has_listed_values(records, options) for records in blocks)
        if parser.statistics.rejected_row_count:
            warnings.append(f"In the sample of {path.name}: {parser.statistics}")
        if feed.kind == "sensor":
            warnings += islice(_warn_of_duplicates(blocks, path), 1)
    if not has_values and not feed.end:
        raise FileRejectedError("No column in tags.csv has a number.")
    return warnings


def _has_listed_values(records: pl.DataFrame, options: ParseOptions) -> bool:
    if "Tag" in records:
        is_listed = records["Tag"].cast(pl.String).is_in(list(options.listed_tags))
        return records["Value"].filter(is_listed).is_finite().any()
    return any(records[name].is_finite().any() for name in options.listed_tags if name in records)


def _warn_of_duplicates(blocks: list[pl.DataFrame], path: Path) -> Iterator[str]:
    for records in blocks:
        keys = records.select(pl.selectors.by_name("Furnace", "Tag", "Stamp", require_all=False))
        if 4 * keys.n_unique() < 3 * keys.height:
            yield (
                f"Many rows of {path.name} share a timestamp and would be averaged. If a column "
                "tells them apart, name it in `time`, `tag_column` or `furnace_column`."
            )
