"""The Starlette application. Each view has one query, served as HTML and as JSON under /api."""

import json
import logging
import mimetypes
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import duckdb
import polars as pl
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tuyere.dashboard.access import AccessMiddleware
from tuyere.dashboard.queries.balances import query_balances, query_what_if
from tuyere.dashboard.queries.data_quality import query_data_quality
from tuyere.dashboard.queries.drift import query_drift
from tuyere.dashboard.queries.event import query_event
from tuyere.dashboard.queries.events import query_alerts, query_events
from tuyere.dashboard.queries.forecasts import query_forecasts
from tuyere.dashboard.queries.history import query_history
from tuyere.dashboard.queries.now import query_now, query_status
from tuyere.dashboard.queries.tags import query_tag
from tuyere.dashboard.queries.temperatures import query_temperatures
from tuyere.dashboard.queries.trends import query_trends
from tuyere.dashboard.query_params import Query, QueryParams, drop_form_fields
from tuyere.dashboard.reader import WarehouseReader, open_reader
from tuyere.dashboard.records import MAX_BODY_BYTES, store_record
from tuyere.dashboard.rendering import get_view_path, render_error, render_report, render_view
from tuyere.dashboard.report.selection import build_report
from tuyere.dashboard.report.workbook import render_workbook
from tuyere.dashboard.translation import LANGUAGE, Language, negotiate_language
from tuyere.dashboard.translation import gettext as _
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.paths import PlantPaths

type ViewQuery = Callable[[WarehouseReader, QueryParams], Any]
type Handler = Callable[[WarehouseReader, Query], Response]

VIEW_QUERIES: dict[str, ViewQuery] = {
    "now": query_now,
    "events": query_events,
    "event": query_event,
    "history": query_history,
    "trends": query_trends,
    "tag": query_tag,
    "temperatures": query_temperatures,
    "forecasts": query_forecasts,
    "drift": query_drift,
    "balances": query_balances,
    "what-if": query_what_if,
    "data": query_data_quality,
}
_XLSX_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

# The Windows registry can map .js to text/plain, which browsers do not execute under `nosniff`.
mimetypes.add_type("text/javascript", ".js")


def create_app(paths: PlantPaths, password: str | None = None) -> Starlette:
    handlers: dict[str, Handler] = {
        "/api/status": partial(_serve_json, query_status),
        "/api/alerts": partial(_serve_json, query_alerts),
        "/report": partial(_serve_html, build_report, render_report),
        "/report.xlsx": _serve_workbook,
    }
    for view, query in VIEW_QUERIES.items():
        render = partial(render_view, view)
        handlers[f"/{get_view_path(view)}"] = partial(_serve_html, query, render)
        handlers[f"/api/{view}"] = partial(_serve_json, query)
    routes = [
        *(Route(path, partial(_handle_request, paths, serve)) for path, serve in handlers.items()),
        Route(
            "/api/records",
            partial(_receive_record, paths),
            methods=["POST"],
            max_body_size=MAX_BODY_BYTES,
        ),
        Route("/static/plotly.min.js", _serve_plotly_script),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    return Starlette(routes=routes, middleware=[Middleware(AccessMiddleware, password=password)])


def _handle_request(paths: PlantPaths, handler: Handler, request: Request) -> Response:
    """Run `handler` on a new connection, so that each request reads the latest published copy."""
    query: Query = dict(request.query_params)
    if series := [key for key in request.query_params.getlist("series") if key]:
        query["series"] = series
    reader = None
    with LANGUAGE.set(_select_language(request)):
        try:
            with open_reader(paths) as reader:
                return handler(reader, query)
        except TuyereError as error:
            is_client_error = reader is not None and isinstance(error, UsageError)
            status = HTTPStatus.BAD_REQUEST if is_client_error else HTTPStatus.SERVICE_UNAVAILABLE
            message = str(error)
        except duckdb.Error as error:
            logging.getLogger("tuyere").error("Cannot read the published warehouse: %s", error)
            status = HTTPStatus.SERVICE_UNAVAILABLE
            message = _("Cannot read the published warehouse. Run `tuyere run` to republish it.")
        if _is_api(request):
            return JSONResponse({"error": message}, status)
        return HTMLResponse(render_error(reader, message, query), status)


def _is_api(request: Request) -> bool:
    return request.scope["path"].startswith("/api/")


def _select_language(request: Request) -> Language:
    """`lang` decides. Without it, pages follow the browser and the API stays in English."""
    preference = "" if _is_api(request) else request.headers.get("accept-language", "")
    return negotiate_language(request.query_params.get("lang") or preference)


def _serve_json(run_query: ViewQuery, reader: WarehouseReader, query: Query) -> Response:
    return _build_json_response(reader, run_query(reader, QueryParams.from_mapping(query)))


def _build_json_response(reader: WarehouseReader, result: Any, status: int = 200) -> Response:
    def convert_value(value: Any) -> Any:
        return value.to_dicts() if isinstance(value, pl.DataFrame) else reader.format_iso(value)

    body = json.dumps(result, default=convert_value, ensure_ascii=False, allow_nan=False)
    return Response(body, status, media_type="application/json")


def _serve_html(
    run_query: ViewQuery, render: Callable[..., str], reader: WarehouseReader, query: Query
) -> Response:
    """If a form's values are invalid, render the form again with them and with the error."""
    try:
        result = run_query(reader, QueryParams.from_mapping(query))
    except UsageError as error:
        result = run_query(reader, QueryParams.from_mapping(drop_form_fields(query)))
        return HTMLResponse(render(result, reader, query, str(error)), HTTPStatus.BAD_REQUEST)
    return HTMLResponse(render(result, reader, query))


def _serve_workbook(reader: WarehouseReader, query: Query) -> Response:
    report = build_report(reader, QueryParams.from_mapping(query))
    disposition = f"attachment; filename*=UTF-8''{quote(report.file_stem)}.xlsx"
    headers = {"Content-Disposition": disposition}
    return Response(render_workbook(report, reader), headers=headers, media_type=_XLSX_MEDIA_TYPE)


async def _receive_record(paths: PlantPaths, request: Request) -> Response:
    # `AccessMiddleware` refuses other origins. Their forms also cannot send this media type.
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        error = {"error": "Send the record with Content-Type: application/json."}
        return JSONResponse(error, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    body = await request.body()

    def store_body(reader: WarehouseReader, _query: Query) -> Response:
        return _build_json_response(reader, store_record(reader, body), HTTPStatus.CREATED)

    return await run_in_threadpool(_handle_request, paths, store_body, request)


def _serve_plotly_script(_request: Request) -> Response:
    script = files("plotly") / "package_data" / "plotly.min.js"
    return FileResponse(str(script), headers={"Cache-Control": "private, max-age=86400"})
