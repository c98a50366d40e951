"""The guard of both web servers. test_serve.py tests it with Dagster, in a browser."""

import asyncio
import re
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import requests
import uvicorn
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from benchmarks.harness import wait_until
from tests.support.programs import find_program
from tuyere.dashboard.access import AccessMiddleware
from tuyere.runtime.ui import reject_url_queries

MANUAL_PATH = Path(__file__).parents[3] / "docs/production.md"
PASSWORD = "a long phrase"
AUTHORIZATION = {"Authorization": "Basic " + b64encode(f"me:{PASSWORD}".encode()).decode()}


async def send_greeting(websocket):
    await websocket.accept()
    await websocket.send_text("hello")
    await websocket.close()


@contextmanager
def serve_guarded_app(password):
    routes = [
        Route("/graphql", lambda request: PlainTextResponse("hello"), methods=["GET", "POST"]),
        WebSocketRoute("/graphql", send_greeting),
    ]
    app = AccessMiddleware(reject_url_queries(Starlette(routes=routes)), password)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    listener = socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def open_address():
    with serve_guarded_app(None) as address:
        yield address


@pytest.fixture(scope="module")
def protected_address():
    with serve_guarded_app(PASSWORD) as address:
        yield address


@pytest.mark.parametrize(
    ("method", "headers", "expected_status"),
    [
        ("POST", {}, 200),
        ("POST", {"Sec-Fetch-Site": "same-origin"}, 200),
        ("GET", {"Sec-Fetch-Site": "none", "Sec-Fetch-Dest": "document"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ("POST", {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", {"Origin": "null"}, 403),
    ],
)
def test_cross_origin_request_is_rejected_even_with_password(
    open_address, protected_address, method, headers, expected_status
):
    for address in (open_address, protected_address):
        url = f"http://{address}/graphql"
        response = requests.request(method, url, headers=headers | AUTHORIZATION)
        assert response.status_code == expected_status
        assert response.headers["X-Frame-Options"] == "SAMEORIGIN"


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("parameter", ["query", "op=a&%71uery"])
def test_graphql_in_url_is_rejected_without_browser_headers(protected_address, method, parameter):
    url = f"http://{protected_address}/graphql?{parameter}=mutation"
    assert requests.request(method, url, headers=AUTHORIZATION).status_code == 403


@pytest.mark.parametrize("header", ["Forwarded", "Via", "X-Forwarded-For", "X-Real-IP"])
def test_proxied_request_requires_password(open_address, header):
    response = requests.get(f"http://{open_address}/graphql", headers={header: "127.0.0.1"})
    assert (response.status_code, "TUYERE_PASSWORD" in response.text) == (403, True)


def test_nginx_configuration_from_manual(open_address, protected_address, tmp_path):
    nginx, certificate = find_program("nginx"), tmp_path / "certificate.pem"
    subprocess.run(
        [
            *(find_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes"),
            *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", tmp_path / "key.pem", "-out", certificate),
        ],
        check=True,
        capture_output=True,
    )
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        protected_port, open_port, bare_port = (listener.getsockname()[1] for listener in listeners)
    (manual_config,) = re.findall(r"```nginx\n(.*?)```", MANUAL_PATH.read_text("utf-8"), re.DOTALL)
    replacements = {
        "listen ": "listen 127.0.0.1:",
        "8443": protected_port,
        "127.0.0.1:8050": protected_address,
        "3443": open_port,
        "127.0.0.1:3000": open_address,
        "/etc/ssl/tuyere": tmp_path,
    }
    config = re.sub(
        "|".join(replacements), lambda match: str(replacements[match[0]]), manual_config
    )
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (tmp_path / "nginx.conf").write_text(
        f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off;
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            {config}
            server {{
                listen 127.0.0.1:{bare_port};
                location / {{ proxy_pass http://{open_address}; }}
            }}
        }}
        """
    )

    def post_request(port, headers):
        url, origin = f"https://127.0.0.1:{port}/graphql", f"https://127.0.0.1:{port}"
        return requests.post(url, headers={"Origin": origin} | headers, verify=certificate)

    async def receive_message(origin):
        # The sync client uses one TLS socket from two threads, which can stall its handshake.
        async with connect(
            f"wss://127.0.0.1:{protected_port}/graphql",
            ssl=ssl.create_default_context(cafile=certificate),
            origin=origin,
            additional_headers=AUTHORIZATION,
            proxy=None,
        ) as websocket:
            return await websocket.recv()

    process = subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        wait_until(lambda: (tmp_path / "nginx.pid").exists() or process.poll() is not None)
        assert post_request(protected_port, AUTHORIZATION).text == "hello"
        assert post_request(protected_port, {}).status_code == 401
        assert asyncio.run(receive_message(f"https://127.0.0.1:{protected_port}")) == "hello"
        with pytest.raises(InvalidStatus, match="403"):
            asyncio.run(receive_message(f"https://127.0.0.1:{open_port}"))
        assert "TUYERE_PASSWORD" in post_request(open_port, {}).text
        assert "TUYERE_PASSWORD" in requests.get(f"http://127.0.0.1:{bare_port}/graphql").text
    finally:
        process.terminate()
        process.wait()
