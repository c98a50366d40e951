"""The process that serves Dagster's UI and runs its daemon."""

import logging
import os
from importlib import import_module

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tuyere.dashboard.access import AccessMiddleware
from tuyere.dashboard.server import check_address, open_listener, run_server
from tuyere.runtime.dagster_internals import open_webserver_app
from tuyere.runtime.instance import open_instance
from tuyere_warehouse.paths import PlantPaths

DEFINITIONS_MODULE = "tuyere.definitions"


def serve_dagster(paths: PlantPaths, host: str, port: int) -> None:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"  # The daemon's upload ignores the settings.
    # Fail now, so that the supervisor retries. Dagster would show the error and never reload.
    import_module(DEFINITIONS_MODULE)
    logging.getLogger("dagster").setLevel(logging.WARNING)
    with (
        open_instance(paths) as instance,
        open_listener(host, port) as listener,
        open_webserver_app(instance, DEFINITIONS_MODULE) as app,
    ):
        # Dagster's pages set their own Content-Security-Policy.
        guarded_app = AccessMiddleware(reject_url_queries(app), check_address(host), headers={})
        run_server(guarded_app, listener, host, "Dagster")


def reject_url_queries(app: ASGIApp) -> ASGIApp:
    """Reject GraphQL in a URL, where Dagster executes even a mutation.

    Over plain HTTP to a host other than loopback, browsers send neither Origin nor Sec-Fetch-Site
    with an `<img>` request, so `AccessMiddleware` cannot tell that it comes from another site.
    """

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        handler = app
        is_graphql = scope["type"] == "http" and scope["path"].startswith("/graphql")
        if is_graphql and "query" in HTTPConnection(scope).query_params:
            handler = PlainTextResponse("Send the GraphQL query in the body of a POST.", 403)
        await handler(scope, receive, send)

    return handle_request
