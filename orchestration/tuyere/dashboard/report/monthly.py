"""The monthly report: a calendar month of production days, beside the month before."""

import math
from datetime import date, timedelta

from tuyere.dashboard.formatting import format_unit, get_label, get_unit
from tuyere.dashboard.queries import common
from tuyere.dashboard.queries.events import REVIEWED_EVENTS
from tuyere.dashboard.queries.now import query_status
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.report.handover import build_day_period, list_shifts
from tuyere.dashboard.report.model import (
    FurnaceSection,
    Report,
    Table,
    select_visible_tables,
    to_decimal,
)
from tuyere.dashboard.report.tables import Period
from tuyere.dashboard.terms import EVENT_LABELS, GRADE_LABELS
from tuyere.dashboard.translation import gettext as _
from tuyere_warehouse.errors import UsageError

type Figures = dict[tuple[str, str], object]
"""One month's values, by label and unit."""

_MONTH_HOURS = f"""(
    from {common.CLOSED_HOURS}
    where furnace = $1 and date_trunc('month', day) = $2::date and has_data
) as hours"""
_IRON_WEIGHTED_RATIOS = ("coke_ratio", "coal_ratio", "fuel_ratio", "vanadium_recovery")
_QUALITY_PARAMETERS = ("hot_metal_s", "hot_metal_ti", "slag_basicity")


def build_monthly_report(reader: WarehouseReader, params: QueryParams) -> Report:
    shifts = list_shifts(reader, params)
    months = list(dict.fromkeys(f"{shift['day']:%Y-%m}" for shift in shifts))
    month = months[-1] if params.month == "latest" else params.month
    if month not in months:
        message = _("There are no hours for {period}. The data runs from {first} to {last}.")
        raise UsageError(message.format(period=month, first=months[0], last=months[-1]))
    first_day = date.fromisoformat(f"{month}-01")
    previous_first_day = (first_day - timedelta(days=1)).replace(day=1)
    next_first_day = (first_day + timedelta(days=31)).replace(day=1)
    previous_start, start, end = (
        build_day_period(reader, shifts, day)["start"]
        for day in (previous_first_day, first_day, next_first_day)
    )
    index = months.index(month)
    return Report(
        kind="monthly",
        title=_("Monthly report: {month}").format(month=month),
        start=start,
        end=end,
        sections=[
            _build_section(
                reader,
                state["label"],
                Period(state["furnace"], first_day, None, start, end),
                Period(state["furnace"], previous_first_day, None, previous_start, start),
            )
            for state in query_status(reader, params)
        ],
        selection={"month": month},
        previous_selection={"month": months[index - 1]} if index else None,
        next_selection={"month": months[index + 1]} if index + 1 < len(months) else None,
        furnace=params.furnace,
    )


def _build_section(
    reader: WarehouseReader, label: str, period: Period, previous_period: Period
) -> FurnaceSection:
    """Each period's `day` is the first of its month."""
    furnace, months = period.furnace, (period.day, previous_period.day)
    totals = [_query_totals(reader, period), _query_totals(reader, previous_period)]
    if not totals[0]["hours"]:
        return FurnaceSection(label, _("No data in this period."))
    warnings = []
    if totals[0]["hours"] < period.hour_count:
        message = _("Incomplete: {count} of {total} hours have data.")
        warnings.append(message.format(count=totals[0]["hours"], total=period.hour_count))
    columns = ("", _("Unit"), *(f"{month:%Y-%m}" for month in months))

    def build_table(title: str, figures: list[Figures], note: str = "") -> Table:
        keys = dict.fromkeys(key for by_key in figures for key in by_key)
        rows = [(*key, *(by_key.get(key) for by_key in figures)) for key in keys]
        rows = [row for row in rows if row[2:] != (None, None)]
        return Table(title, columns, rows, note if rows else "", column="narrow")

    production_note = _(
        "Iron made is computed from the blast. Productivity is per 24 hours that have a balance or "
        "a stoppage. Ratios are weighted by iron."
    )
    if not totals[0]["is_calibrated"]:
        production_note += " " + _(
            "No tap weights have calibrated the iron, so it is a rough figure."
        )
    tables = [
        build_table(_("Production and fuel"), list(map(_label_totals, totals)), production_note),
        build_table(_("Grades"), [_query_grades(reader, furnace, month) for month in months]),
        build_table(
            _("Quality"),
            [_query_quality(reader, furnace, month) for month in months],
            _("Of the running hours in which it was measured."),
        )._replace(column="wide"),
        _build_events_table(reader, furnace, months, has_previous=totals[1]["hours"] > 0),
    ]
    return FurnaceSection(label, " ".join(warnings) or None, select_visible_tables(tables))


def _query_totals(reader: WarehouseReader, period: Period) -> Row:
    # A day's ratio is that of its totals, so weighting the days by iron gives that of the month's.
    ratios = ", ".join(
        f"""coalesce(
            weighted_avg({name}, theoretical_iron_t), weighted_avg({name}, hours - stopped_hours)
        ) as {name}"""
        for name in _IRON_WEIGHTED_RATIOS
    )
    [totals] = reader.fetch_all(
        f"""with hour_ends as (
            -- A long stoppage may have no exports, and so no rows in dwd_furnace_hourly.
            select $1 as furnace, hour_end from (
                select unnest(generate_series(min(hour_end), max(hour_end), interval 60 minutes))
                from dwd_furnace_hourly where furnace = $1
            ) as series(hour_end) where hour_end > $3 and hour_end <= $4
        ), intervals as (
            select started_at, coalesce(ended_at, $4) as ended_at, false as is_suspected
            from dwd_stoppages where furnace = $1
            union all
            select started_at, coalesce(ended_at, $4), true from {REVIEWED_EVENTS}
            where furnace = $1 and needs_confirmation and review.action is distinct from 'dismiss'
        ), stopped_time as (
            select hour_end, bool_and(is_suspected) as is_suspected, least(1, sum(
                epoch(least(hour_end, ended_at) - greatest(hour_end - interval 1 hour, started_at))
            ) filter (not intervals.is_suspected) / 3600) as stopped_h
            from hour_ends inner join intervals
                on started_at < hour_end and ended_at > hour_end - interval 1 hour
            group by hour_end
        ), month_hours as (
            select hour_end, iron_from_blast_t as iron_t, is_suspected,
                coalesce(not is_suspected, false) as is_stopped,
                if(is_stopped, stopped_h, 0) as lost_h,
                is_stopped or hours.day is not null as is_known
            from hour_ends left join {_MONTH_HOURS} using (furnace, hour_end)
            left join ads_balance_hourly using (furnace, hour_end)
            left join stopped_time using (hour_end)
        ), blast as (
            select count(*) filter (is_known) as hours, sum(lost_h) as stopped_h,
                count(*) filter (is_suspected) as suspected_hours, sum(iron_t) as iron_made_t,
                count(*) filter (is_known and not is_stopped and iron_t is null)
                    as hours_without_iron,
                24 * iron_made_t / count(*) filter (iron_t is not null or is_stopped)
                    as daily_iron_t
            from month_hours
        ), days as (
            select sum(iron_tapped_t) as iron_tapped_t, sum(theoretical_iron_t) as iron_charged_t,
                sum(coke_t) as coke_t, sum(coal_t) as coal_t, {ratios}
            from dwd_furnace_daily where furnace = $1 and date_trunc('month', day) = $2
        )
        select *, exists (
            from ads_balance_daily where furnace = $1 and date_trunc('month', day) = $2
            and calibration_factor is not null
        ) as is_calibrated
        from blast, days, (from udm_furnaces where furnace = $1)""",
        *(period.furnace, period.day, *period.hour_end_range),
    )
    return totals


def _label_totals(totals: Row) -> Figures:
    if not totals["hours"]:
        return {}
    daily_iron, diameter = totals["daily_iron_t"], totals["hearth_diameter_m"]
    volume, area = totals["working_volume_m3"], diameter and math.pi * diameter**2 / 4
    availability = 100 * (1 - totals["stopped_h"] / totals["hours"])
    return {
        (_("Hours with data"), "h"): totals["hours"],
        (_("Time stopped"), "h"): to_decimal(totals["stopped_h"], 1),
        (_("Availability"), "%"): to_decimal(availability, 1),
        (_("Suspected stoppages, not logged or counted"), "h"): totals["suspected_hours"] or None,
        (_("Iron made"), "t"): totals["iron_made_t"],
        (_("Running hours left out of it"), "h"): totals["hours_without_iron"] or None,
        (_("Iron tapped"), "t"): totals["iron_tapped_t"],
        (_("Theoretical iron"), "t"): totals["iron_charged_t"],
        (_("Productivity"), "t/d"): daily_iron,
        (_("By working volume"), "t/m³/d"): daily_iron and volume and daily_iron / volume,
        (_("By hearth area"), "t/m²/d"): daily_iron and area and daily_iron / area,
        (_("Coke charged"), "t"): totals["coke_t"],
        (_("Coal injected"), "t"): totals["coal_t"],
        **{(get_label(n), format_unit(get_unit(n))): totals[n] for n in _IRON_WEIGHTED_RATIOS},
    }


def _query_grades(reader: WarehouseReader, furnace: str, month: date) -> Figures:
    hours = reader.fetch_frame(
        f"""select grade, score from {_MONTH_HOURS} inner join ads_score_hourly
        using (furnace, hour_end) where grade is not null and not out_of_date""",
        *(furnace, month),
    )
    if hours.is_empty():
        return {}
    return {
        (_("Hours graded"), "h"): hours.height,
        (_("Mean score"), ""): hours["score"].mean(),
        **{
            (f"{grade} {_(label)}", "%"): to_decimal(
                100 * hours.filter(grade=grade).height / hours.height, 1
            )
            for grade, label in GRADE_LABELS.items()
        },
    }


def _query_quality(reader: WarehouseReader, furnace: str, month: date) -> Figures:
    parameters = {
        row["parameter"]: row for row in common.query_monitored_parameters(reader, furnace)
    }
    for name in _QUALITY_PARAMETERS:
        parameters.setdefault(name, common.describe_parameter(name) | {"min": None, "max": None})
    hours = reader.fetch_frame(
        f"""select columns(lambda name: name in $3) from ads_input_outcomes
        semi join {_MONTH_HOURS} using (furnace, hour_end)""",
        *(furnace, month, list(parameters)),
    )
    figures: Figures = {}
    for name, parameter in parameters.items():
        values = hours[name].drop_nulls()
        label, unit = parameter["label"], format_unit(parameter["unit"])
        figures[label, unit] = values.mean()
        figures[_("{label}, standard deviation").format(label=label), unit] = values.std()
        if len(values) and (parameter["min"], parameter["max"]) != (None, None):
            count = sum(not common.find_limit_violation(value, parameter) for value in values)
            key = (_("{label}, within its limits").format(label=label), "%")
            figures[key] = to_decimal(100 * count / len(values), 1)
    return figures


def _build_events_table(
    reader: WarehouseReader, furnace: str, months: tuple[date, date], has_previous: bool
) -> Table:
    """Count each event in the production month in which it started."""
    counts = reader.fetch_frame(
        f"""select kind, count(*) filter (month = $2) as events,
            count(*) filter (month = $2 and severity = 'critical') as critical,
            count(*) filter (month = $2 and review.action = 'confirm') as confirmed,
            count(*) filter (month = $2 and review.action = 'rename') as renamed,
            count(*) filter (month = $2 and review.action = 'dismiss') as dismissed,
            count(*) filter (month = $3) as previous
        from {REVIEWED_EVENTS} as events asof inner join (
            select furnace, hour_end - interval 1 hour as hour_start,
                date_trunc('month', day)::date as month
            from dwd_furnace_hourly where furnace = $1
        ) as hours on events.furnace = hours.furnace and started_at >= hour_start
        where month in ($2, $3) group by kind order by list_position($4, kind)""",
        *(furnace, *months, list(EVENT_LABELS)),
    )
    current, previous = (f"{month:%Y-%m}" for month in months)
    rows = [
        (get_label(kind), *values, previous_count if has_previous else None)
        for kind, *values, previous_count in counts.rows()
    ]
    columns = ("", current, _("Critical"), _("Confirmed"), _("Renamed"), _("Dismissed"), previous)
    return Table(_("Events"), columns, rows, "" if rows else _("None."))
