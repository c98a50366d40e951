"""Jinja rendering of the views and the reports."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from tuyere.dashboard import event_text, formatting, records, terms, translation
from tuyere.dashboard.figures import balances, diagnostics, heat_maps, panels, time_series
from tuyere.dashboard.queries.balances import CHANGE_UNITS
from tuyere.dashboard.queries.common import MIN_POINTS_LOST
from tuyere.dashboard.queries.forecasts import MIN_JUDGED_HOURS
from tuyere.dashboard.queries.now import query_status
from tuyere.dashboard.queries.trends import MAX_SERIES_COUNT
from tuyere.dashboard.query_params import Query, QueryParams
from tuyere.dashboard.reader import HOUR, WarehouseReader
from tuyere.dashboard.report.model import Report
from tuyere.dashboard.sparklines import build_sparkline_path
from tuyere.dashboard.stored_messages import translate_message

_ENVIRONMENT = Environment(
    loader=PackageLoader("tuyere.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    extensions=["jinja2.ext.i18n"],
)
# In a template, `_` marks its result as safe HTML, so it takes only literals. The filters
# `translate`, `term` and `message` return text, which is escaped.
_ENVIRONMENT.install_gettext_callables(  # type: ignore[attr-defined]
    translation.gettext, translation.ngettext, newstyle=True
)
_ENVIRONMENT.filters |= {
    "alert_text": event_text.format_alert,
    "chance": formatting.format_chance,
    "decimals": formatting.count_decimals,
    "duration": formatting.format_duration,
    "event_name": event_text.format_event_name,
    "event_note": event_text.format_event_note,
    "evidence": event_text.format_evidence,
    "label": formatting.get_label,
    "labels": formatting.format_labels,
    "message": translate_message,
    "number": formatting.format_number,
    "percent": formatting.format_percent,
    "review": event_text.format_review,
    "score": formatting.format_score,
    "shift": terms.format_shift,
    "signal_name": event_text.format_signal_name,
    "term": terms.format_term,
    "translate": translation.gettext,
    "unit": formatting.format_unit,
}
_ENVIRONMENT.globals |= {
    "balances": balances,
    "diagnostics": diagnostics,
    "heat_maps": heat_maps,
    "panels": panels,
    "time_series": time_series,
    "records": records,
    "terms": terms,
    "build_sparkline_path": build_sparkline_path,
    "get_language": translation.LANGUAGE.get,
    "zip": zip,
    "CHANGE_UNITS": CHANGE_UNITS,
    "HOUR": HOUR,
    "MAX_LISTED_ROWS": 100,
    "MAX_SERIES_COUNT": MAX_SERIES_COUNT,
    "MIN_JUDGED_HOURS": MIN_JUDGED_HOURS,
    "MIN_POINTS_LOST": MIN_POINTS_LOST,
}
# The query parameters that a link to another view inherits.
_VIEWS_WITHOUT_PERIOD = ("now", "event", "what-if", "report")
_INHERITED_PARAMS = ("furnace", "lang")
_INHERITED_PERIOD_PARAMS = ("from", "to", "days", "hour")


def get_view_path(view: str) -> str:
    """Return the view's URL path without the leading slash. Now is the index page."""
    return "" if view == "now" else view


def render_view(
    view: str, result: Any, reader: WarehouseReader, query: Query, error: str | None = None
) -> str:
    """Render `view` from the `result` of its query, or only its form if there is an `error`."""
    # Now shows each furnace's state in its own cards; the other views show it in a banner.
    states = [] if view == "now" else query_status(reader, QueryParams(furnace=result["furnace"]))
    hour = None if error else QueryParams.from_mapping(query).hour
    return _render_template(
        view,
        reader,
        query,
        result=result,
        error=error,
        selected_hour=hour and reader.to_utc(hour),
        banner_states=states,
    )


def render_error(reader: WarehouseReader | None, message: str, query: Query) -> str:
    language = {"lang": query.get("lang", "")}
    return _render_template(
        "error", reader, language, message=message, error=None, banner_states=[]
    )


def render_report(
    report: Report, reader: WarehouseReader, query: Query | None = None, error: str | None = None
) -> str:
    """Render `report` as self-contained HTML, with navigation if a request's `query` is given."""
    has_navigation = query is not None
    return _render_template(
        "report", reader, query or {}, report=report, error=error, has_navigation=has_navigation
    )


def _render_template(view: str, reader: WarehouseReader | None, query: Query, **values: Any) -> str:
    return _ENVIRONMENT.get_template(f"{view}.html").render(
        view=view,
        reader=reader,
        format_time=reader and reader.format_time,
        query=query,
        build_url=_make_url_builder(view, query, reader),
        current_time=datetime.now(UTC),
        **values,
    )


def _make_url_builder(
    current_view: str, query: Query, reader: WarehouseReader | None
) -> Callable[..., str]:
    def build_url(view: str = current_view, /, **overrides: object) -> str:
        """Return a relative URL, valid under any proxy prefix. None removes a parameter."""
        period_names = () if view in _VIEWS_WITHOUT_PERIOD else _INHERITED_PERIOD_PARAMS
        names = query if view == current_view else (*_INHERITED_PARAMS, *period_names)
        values = {name: query.get(name) for name in names} | overrides
        params = {
            name: reader.format_iso(value) if reader and isinstance(value, datetime) else value
            for name, value in values.items()
            if value
        }
        return f"./{get_view_path(view)}" + (f"?{urlencode(params, doseq=True)}" if params else "")

    return build_url
