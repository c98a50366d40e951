"""Access control for both web servers: the operators' page and Dagster's UI."""

import ipaddress
from base64 import b64decode
from collections.abc import Mapping
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COMMON_HEADERS = {
    "X-Frame-Options": "SAMEORIGIN",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
PAGE_HEADERS = {
    # Plotly sets styles inline, and draws heat maps as data images.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    # With no-referrer, the page's own forms would be posted with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
PROXY_HEADERS = (
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
)


class AccessMiddleware:
    """Applies `check_access` to every request and websocket, except `/health`.

    `headers` are added to each response that does not set them itself.
    """

    def __init__(
        self, app: ASGIApp, password: str | None, headers: Mapping[str, str] = PAGE_HEADERS
    ) -> None:
        self._app = app
        self._password = password
        self._headers = {**COMMON_HEADERS, **headers}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "lifespan":
            handler = self._app
        elif scope["path"] == "/health":
            handler = PlainTextResponse("ok")
        else:
            handler = check_access(HTTPConnection(scope), self._password) or self._app
        await handler(scope, receive, send_with_headers)


def check_access(request: HTTPConnection, password: str | None) -> Response | None:
    """Return the response that rejects `request`, or None if it is allowed."""
    if _is_cross_origin(request):
        return PlainTextResponse("Requests from other sites are not allowed.", 403)
    if password:
        if compare_digest(_get_basic_password(request), password.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="Tuyere", charset="UTF-8"'}
        return PlainTextResponse("Enter any user name, and the server's password.", 401, challenge)
    if _is_proxied(request):
        return PlainTextResponse("Set TUYERE_PASSWORD to serve through a proxy.", 403)
    # DNS rebinding: any site can point its own name at 127.0.0.1, and is then the same origin.
    if not is_loopback(_get_hostname(request)):
        return PlainTextResponse(
            "Open the page as localhost, or set TUYERE_PASSWORD to use another name.", 403
        )
    return None


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_cross_origin(request: HTTPConnection) -> bool:
    """Return whether another origin's page sent `request`, other than by following a link."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_link = (
            request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
        )
        # Another port of the same host is "same-site". A typed address or a bookmark is "none".
        return site not in ("same-origin", "none") and not is_link
    # Browsers send Sec-Fetch-Site only to HTTPS and loopback, and not with every websocket.
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _is_proxied(request: HTTPConnection) -> bool:
    """A bare `proxy_pass` in Debian's nginx adds no header, but does use HTTP/1.0."""
    has_proxy_header = any(name in request.headers for name in PROXY_HEADERS)
    return has_proxy_header or request.scope.get("http_version") == "1.0"


def _get_basic_password(request: HTTPConnection) -> bytes:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    try:
        return b64decode(token).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _get_hostname(request: HTTPConnection) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""
