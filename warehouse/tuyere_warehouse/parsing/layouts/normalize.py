"""Selection of the reshaping steps for a feed's table."""

from tuyere_warehouse.parsing.layouts.date_source import add_date_column, check_date_source
from tuyere_warehouse.parsing.layouts.file_tags import add_tag_column
from tuyere_warehouse.parsing.layouts.time_groups import find_time_groups, stack_time_groups
from tuyere_warehouse.parsing.layouts.transposed import unpivot_times
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.table import Table, concatenate_tables


def normalize_layout(table: Table, options: ParseOptions) -> tuple[Table, ParseOptions]:
    """Return `table` with all times and tags in columns, and options that name those columns.

    Each sheet or archive member is reshaped separately. An ordinary table is returned unchanged.
    """
    feed, parts = options.feed, list(table.parts or [table])
    steps = []
    if feed.date_from:
        check_date_source(parts, feed)
        steps.append(add_date_column)
    if feed.tag_from:
        steps.append(add_tag_column)
    if feed.time_axis == "columns":
        steps.append(unpivot_times)
    for step in steps:
        results = [step(part, options) for part in parts]
        parts, options = [part for part, _ in results], options._replace(feed=results[0][1])
    if not feed.is_long and not feed.end:
        groups = [find_time_groups(part, options) for part in parts]
        # Archive members with different columns must not count as gaps in each other's tags.
        is_split_by_tag = feed.kind == "sensor" and (
            len({part.path for part in parts}) > 1 < len({(*part.head_rows[0],) for part in parts})
        )
        if is_split_by_tag or any(len(part_groups) > 1 for part_groups in groups):
            results = [
                stack_time_groups(*pair, options) for pair in zip(parts, groups, strict=True)
            ]
            parts, options = [part for part, _ in results], options._replace(feed=results[0][1])
    return (table if options.feed is feed else concatenate_tables(parts)), options
