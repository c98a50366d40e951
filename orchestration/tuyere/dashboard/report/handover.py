"""Selection of a handover's period, and assembly of its content."""

from datetime import date, datetime, time, timedelta

from tuyere.dashboard.queries.common import CLOSED_HOURS
from tuyere.dashboard.queries.events import list_events
from tuyere.dashboard.queries.now import query_status
from tuyere.dashboard.query_params import QueryParams, resolve_choice
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.report import tables
from tuyere.dashboard.report.model import FurnaceSection, Report, select_visible_tables
from tuyere.dashboard.report.tables import Period
from tuyere.dashboard.terms import format_shift
from tuyere.dashboard.translation import gettext as _
from tuyere_warehouse.errors import UsageError


def build_handover(reader: WarehouseReader, params: QueryParams) -> Report:
    """Build the latest matching report: by default the last closed hour's shift, all furnaces."""
    states, shifts = query_status(reader, params), list_shifts(reader, params)
    if params.shift and params.whole_day:
        raise UsageError("`shift` and `whole_day` are mutually exclusive. Give only one.")
    shift_names = list(dict.fromkeys(row["shift"] for row in shifts))
    shift = params.shift and _resolve_shift(params.shift, shift_names)
    is_whole_day = params.whole_day or (params.day and not shift)
    selections = list(
        dict.fromkeys((row["day"], None if is_whole_day else row["shift"]) for row in shifts)
    )
    matching_indexes = [
        index
        for index, (day, name) in enumerate(selections)
        if params.day in (None, day) and shift in (None, name)
    ]
    if not matching_indexes:
        message = _("There are no hours for {period}. The data runs from {first} to {last}.")
        requested = f"{params.day} {format_shift(shift or '')}".strip()
        first, last = shifts[0]["day"], shifts[-1]["day"]
        raise UsageError(message.format(period=requested, first=first, last=last))
    index = matching_indexes[-1]
    day, name = selections[index]
    if name:
        period = shifts[index]
        title = _("Shift handover: {shift}, {day}").format(shift=format_shift(name), day=day)
    else:
        period = build_day_period(reader, shifts, day)
        title = _("Day report: {day}").format(day=day)

    def get_selection(index: int) -> Row | None:
        is_valid = 0 <= index < len(selections)
        return dict(zip(("day", "shift"), selections[index], strict=True)) if is_valid else None

    return Report(
        kind="handover",
        title=title,
        start=period["start"],
        end=period["end"],
        sections=[
            _build_section(reader, state, Period(state["furnace"], **period)) for state in states
        ],
        selection={"day": day, "shift": name},
        previous_selection=get_selection(index - 1),
        next_selection=get_selection(index + 1),
        furnace=params.furnace,
        shift_names=shift_names,
    )


def list_shifts(reader: WarehouseReader, params: QueryParams) -> list[Row]:
    """Return `day, shift, start, end` of each shift that has a closed hour, oldest first."""
    shifts = reader.fetch_all(
        """select day, shift, min(shift_start) as start, max(shift_end) as end
        from dwd_furnace_hourly where furnace = coalesce(?, furnace) group by all order by start""",
        params.furnace and params.resolve_furnace(reader),
    )
    if not shifts:
        raise UsageError(
            _("No hour has closed yet. Put exports in the inbox and run `tuyere run`.")
        )
    return shifts


def build_day_period(reader: WarehouseReader, shifts: list[Row], day: date) -> Row:
    """Return a plant day, which starts with the first shift even if that has no hours."""
    day_start_offset = min(
        shift["start"].astimezone(reader.timezone).replace(tzinfo=None)
        - datetime.combine(shift["day"], time())
        for shift in shifts
    )
    start, end = (
        reader.to_utc(datetime.combine(day + timedelta(days), time()) + day_start_offset)
        for days in (0, 1)
    )
    return {"day": day, "shift": None, "start": start, "end": end}


def _resolve_shift(requested: str, shift_names: list[str]) -> str:
    """Match `requested` to a shift name, ignoring case."""
    names_by_casefold = {name.casefold(): name for name in shift_names}
    name = names_by_casefold.get(requested.casefold(), requested)
    return resolve_choice("shift", name, shift_names)


def _build_section(reader: WarehouseReader, state: Row, period: Period) -> FurnaceSection:
    last_closed_hour = reader.format_time(state["hour_end"])
    hours = reader.fetch_all(
        f"""select hour_end, stopped, has_data, score, if(out_of_date, null, grade) as grade,
            out_of_date
        from {CLOSED_HOURS} left join ads_score_hourly using (furnace, hour_end)
        where furnace = ? and hour_end > ? and hour_end <= ? order by hour_end""",
        *(period.furnace, *period.hour_end_range),
    )
    if not hours:
        warning = _("No data in this period. The last closed hour is {time}.")
        return FurnaceSection(state["label"], warning.format(time=last_closed_hour))
    is_latest_period = hours[-1]["hour_end"] == state["hour_end"]
    warnings = []
    if is_latest_period and state["stale"]:
        warnings.append(
            _("Stale data: the last hour ends at {time}.").format(time=last_closed_hour)
        )
    if (hour_count := sum(hour["has_data"] for hour in hours)) < period.hour_count:
        warning = _("Incomplete: {count} of {total} hours have data.")
        warnings.append(warning.format(count=hour_count, total=period.hour_count))
    if any(hour["out_of_date"] for hour in hours):
        warnings.append(
            _("Some inputs changed after they were scored. `tuyere run` rescores them.")
        )
    events = list_events(reader, period.furnace, period.start, period.end)
    all_tables = [
        tables.build_events_table(reader, period, events),
        tables.build_alerts_table(reader, period),
        tables.build_causes_table(reader, period),
        tables.build_hot_metal_table(reader, period),
        tables.build_notes_table(reader, period, events),
        tables.build_operation_table(reader, period),
        tables.build_forecasts_table(reader, period.furnace, hours[-1]["hour_end"]),
        tables.build_stoppages_table(reader, period),
    ]
    if is_latest_period:  # ads_tag_health has no history.
        all_tables.append(tables.build_instruments_table(reader, period.furnace))
    return FurnaceSection(
        state["label"],
        " ".join(warnings) or None,
        select_visible_tables(all_tables),
        hours,
        is_under_way=period.has_hours_after(hours[-1]["hour_end"]),
    )
