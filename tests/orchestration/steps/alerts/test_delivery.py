"""Delivery to loopback mocks of the chat services, and to a loopback SMTP server."""

import email
import email.policy
import json
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from aiosmtpd.controller import Controller
from requests.adapters import HTTPAdapter

from tests.support.database_servers import find_free_port
from tests.support.plant_builder import PlantBuilder, make_sensor_frame
from tuyere.steps.alerts.delivery import deliver_pending_alerts
from tuyere.steps.alerts.log import AlertEvaluation, AlertKey, open_alert_log
from tuyere_warehouse.paths import PlantPaths

TOKEN = "s3cret0123456789abcdef"
MARKUP = '<at user_id="all">炉</at> <at>Li</at> <!channel> <@all> [a](b) T_1_2'
SERVICES = {
    "wecom": SimpleNamespace(
        url=f"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key={TOKEN}",
        get_text=lambda body: body["msgtype"] == "text" and body["text"]["content"],
        success=(200, '{"errcode": 0, "errmsg": "ok"}'),
        failure=(200, '{"errcode": 45009, "errmsg": "api freq out of limit"}'),
    ),
    "dingtalk": SimpleNamespace(
        url=f"https://oapi.dingtalk.com/robot/send?access_token={TOKEN}",
        get_text=lambda body: body["msgtype"] == "text" and body["text"]["content"],
        success=(200, '{"errcode": 0, "errmsg": "ok"}'),
        failure=(200, '{"errcode": 310000, "errmsg": "keywords not in content"}'),
    ),
    "feishu": SimpleNamespace(
        url=f"https://open.feishu.cn/open-apis/bot/v2/hook/{TOKEN}",
        get_text=lambda body: body["msg_type"] == "text" and body["content"]["text"],
        success=(200, '{"code": 0, "msg": "success"}'),
        failure=(200, '{"code": 19024, "msg": "Key Words Not Found"}'),
    ),
    "teams": SimpleNamespace(
        url="https://prod-1.westus.logic.azure.com:443/workflows/abc/triggers/manual/paths/invoke"
        f"?api-version=2016-06-01&sig={TOKEN}",
        get_text=lambda body: body["attachments"][0]["content"]["body"][-1]["text"],
        success=(202, ""),
        failure=(302, ""),
    ),
    "slack": SimpleNamespace(
        url=f"https://hooks.slack.com/services/T000/B000/{TOKEN}",
        get_text=lambda body: body["attachments"][0]["text"],
        success=(200, "ok"),
        failure=(404, "no_service"),
    ),
}


@pytest.fixture(autouse=True)
def chat_server(monkeypatch):
    """A mock that receives every HTTP request: the adapter redirects each URL to loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(SimpleNamespace(path=self.path, body=body))
            status, text = server.response
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    def send_to_mock(adapter, request, **options):
        mock_address = f"127.0.0.1:{server.server_port}"
        request.url = urlsplit(request.url)._replace(scheme="http", netloc=mock_address).geturl()
        return send(adapter, request, **options | {"proxies": {}})

    server, send = HTTPServer(("127.0.0.1", 0), Handler), HTTPAdapter.send
    server.requests, server.response = [], (200, "")
    monkeypatch.setattr(HTTPAdapter, "send", send_to_mock)
    monkeypatch.setattr("apprise.NotifyBase.throttle", lambda *_, **__: None)
    for name in ("TUYERE_WEBHOOK", "TUYERE_NOTIFY"):
        monkeypatch.delenv(name, raising=False)
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def smtp_server():
    class Handler:
        async def handle_DATA(self, server, session, envelope):
            messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    messages, port = [], find_free_port()
    controller = Controller(Handler(), hostname="127.0.0.1", port=port, ready_timeout=60)
    controller.start()
    url = f"mailto://127.0.0.1:{port}?from=tuyere@plant.example&to=shift@plant.example"
    yield SimpleNamespace(url=url, messages=messages)
    controller.stop()


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "plant.toml").touch()
    return PlantPaths(tmp_path)


def deliver_alerts(paths, *new_messages):
    """Raise an alert for each message, deliver, and return the number of undelivered rows."""
    with open_alert_log(paths) as log:
        for message in new_messages:
            evaluation = AlertEvaluation(True, datetime.now(UTC), message)
            log.record(AlertKey("BF1", "alarm", message), evaluation)
        deliver_pending_alerts(log)
        return sum(not row["sent"] for row in log.rows)


@pytest.mark.parametrize(
    ("name", "variable"),
    [(name, "TUYERE_NOTIFY") for name in SERVICES]
    + [(name, "TUYERE_WEBHOOK") for name in SERVICES if name != "slack"],
)
def test_rejected_alert_is_retried_and_sent_as_text(
    paths, chat_server, monkeypatch, caplog, name, variable
):
    service = SERVICES[name]
    monkeypatch.setenv(variable, service.url)
    chat_server.response = service.failure
    assert deliver_alerts(paths, MARKUP) == 1
    assert variable in caplog.text
    assert TOKEN not in caplog.text
    chat_server.response = service.success
    assert deliver_alerts(paths) == deliver_alerts(paths) == 0
    _, request = chat_server.requests
    text = service.get_text(request.body)
    assert TOKEN in request.path
    assert "炉" in text
    assert not any(markup in text for markup in ("<at", "<!", "<@"))
    assert name != "teams" or "[a](b)" not in text


def test_backlog_is_split_within_wecom_byte_limit(paths, chat_server, monkeypatch):
    service = SERVICES["wecom"]
    monkeypatch.setenv("TUYERE_NOTIFY", service.url)
    chat_server.response = service.success
    messages = [f"{'炉缸' * 20} {number}." for number in range(40)]
    assert deliver_alerts(paths, *messages, "温" * 1500) == 0
    texts = [service.get_text(request.body) for request in chat_server.requests]
    assert max(len(text.encode()) for text in texts) <= 2048
    assert all(sum(message in text for text in texts) == 1 for message in messages)
    assert "".join(texts).count("温") == 1500


def test_failing_destination_neither_blocks_nor_repeats_email(
    paths, chat_server, smtp_server, monkeypatch
):
    monkeypatch.setenv("TUYERE_WEBHOOK", "http://127.0.0.1/relay")
    monkeypatch.setenv("TUYERE_NOTIFY", smtp_server.url)
    chat_server.response = SERVICES["wecom"].failure
    assert deliver_alerts(paths, MARKUP) == 1
    assert deliver_alerts(paths, "Grade C") == 2
    chat_server.response = (200, "")
    assert deliver_alerts(paths) == 0
    assert [alert["id"] for alert in chat_server.requests[-1].body["alerts"]] == [1, 2]
    assert {message.get_content_type() for message in smtp_server.messages} == {"text/plain"}
    bodies = [message.get_content().strip() for message in smtp_server.messages]
    assert bodies == [f"Raised: {MARKUP}", "Raised: Grade C"]


def test_alert_text_has_plant_name_or_directory_name_if_settings_are_invalid(
    tmp_path, chat_server, smtp_server, monkeypatch
):
    monkeypatch.setenv("TUYERE_WEBHOOK", "http://127.0.0.1/relay")
    monkeypatch.setenv("TUYERE_NOTIFY", smtp_server.url)
    builder = PlantBuilder(tmp_path / "plant")
    builder.add_feed("F", make_sensor_frame(3600, x=range(2)), period="1h")
    paths = builder.write_plant().paths
    settings_path = paths.root / "plant.toml"
    settings_path.write_text(f'name = "East Works"\n{settings_path.read_text()}')
    assert deliver_alerts(paths, "First") == 0
    settings_path.write_text("name =")
    assert deliver_alerts(paths, "Second") == 0
    assert [(request.body["plant"], request.body["text"]) for request in chat_server.requests] == [
        ("plant", "East Works, raised: First"),
        ("plant", "plant, raised: Second"),
    ]
    assert smtp_server.messages[0]["Subject"] == "Tuyere: East Works"

    builder.header += '\nname = "East\\r\\nBcc: other@plant.example"'
    assert deliver_alerts(builder.write_plant().paths, "Third") == 0
    assert smtp_server.messages[-1]["Subject"] == "Tuyere: East Bcc: other@plant.example"


def test_test_alert_command_reports_each_destination(
    paths, chat_server, smtp_server, monkeypatch, tuyere
):
    assert tuyere("test-alert", "--plant", paths.root)[0] == 2
    monkeypatch.setenv("TUYERE_NOTIFY", smtp_server.url)
    assert tuyere("test-alert", "--plant", paths.root)[0] == 0
    chat_server.response = SERVICES["wecom"].failure
    monkeypatch.setenv("TUYERE_NOTIFY", f"{SERVICES['wecom'].url} {TOKEN} {smtp_server.url}")
    status, output, errors = tuyere("test-alert", "--plant", paths.root)
    wecom_line, invalid_line, email_line = output.splitlines()
    assert status == 1
    assert "45009" in wecom_line
    assert "not a valid" in invalid_line
    assert email_line.endswith("accepted.")
    assert TOKEN not in output + errors
    assert len(smtp_server.messages) == 2
