"""Binding a socket, and serving an ASGI application on it."""

import os
import socket

import uvicorn
from starlette.types import ASGIApp

from tuyere.dashboard.access import is_loopback
from tuyere.dashboard.app import create_app
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import PlantPaths


def check_address(host: str) -> str | None:
    """Return TUYERE_PASSWORD, or None. Raise UsageError if `host` needs one and it is unset."""
    password = os.environ.get("TUYERE_PASSWORD", "")
    if password.strip():
        return password
    if not is_loopback(host):
        raise UsageError(
            f"On {host or 'every address'} other machines could connect. Set a password in the "
            "environment variable TUYERE_PASSWORD, or listen on 127.0.0.1."
        )
    return None


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None


def serve_dashboard(paths: PlantPaths, host: str, port: int) -> None:
    """Serve the page until interrupted. Port 0 takes any free one."""
    app = create_app(paths, check_address(host))
    with open_listener(host, port) as listener:
        run_server(app, listener, host, "The page")


def run_server(app: ASGIApp, listener: socket.socket, host: str, title: str) -> None:
    url_host = f"[{host}]" if ":" in host else host
    port = listener.getsockname()[1]
    print(f"{title} is at http://{url_host}:{port}/  (Ctrl+C stops it)", flush=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
    uvicorn.Server(config).run(sockets=[listener])
