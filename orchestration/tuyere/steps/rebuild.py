"""The outcome of rebuilding a date range."""

import logging
from datetime import date

from tuyere.steps.options import RunOptions, StepResult
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import build

_DAYS_WITH_DATA = """
    select distinct timezone($timezone, to_timestamp(day_ms / 1000))::date as day
    from private.build_state.days
    where furnace = coalesce($furnace, furnace)
    order by day
"""


def summarize_rebuild(plant: Plant, options: RunOptions) -> StepResult:
    """Count the days with raw data in the range to rebuild. Raise UsageError if there are none."""
    if not (options.rebuild_from or options.rebuild_to):
        return StepResult()
    parameters = {"timezone": plant.settings.timezone, "furnace": options.furnace}
    with build.connect_plant(plant) as connection:
        days = [day for (day,) in connection.execute(_DAYS_WITH_DATA, parameters).fetchall()]
    first_day, last_day = options.rebuild_from or date.min, options.rebuild_to or date.max
    if day_count := sum(first_day <= day <= last_day for day in days):
        line = f"Rebuilt {day_count:,} day{'s' * (day_count != 1)}."
        logging.getLogger("tuyere").info(line)
        return StepResult([line], {"days rebuilt": day_count})
    extent = f" Its data spans {days[0]} to {days[-1]}." if days else ""
    raise UsageError(
        f"Nothing was rebuilt: {options.furnace or 'the plant'} has no data from {first_day} to "
        f"{last_day}.{extent}"
    )
