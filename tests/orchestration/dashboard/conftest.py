import os
import shutil
import socket
import threading
from datetime import timedelta

import duckdb
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from tuyere.dashboard.app import create_app
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import published

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
]
expect.set_options(timeout=30_000)


@pytest.fixture
def disable_staleness(monkeypatch):
    """Treat the demo's last closed hour as current."""
    monkeypatch.setattr(published, "STALE_AFTER", timedelta(days=100_000))


@pytest.fixture
def paths(demo, tmp_path):
    """A plant directory with the demo's settings and raw store, but no published warehouse."""
    paths = PlantPaths(tmp_path)
    for name in ("plant.toml", "tags.csv"):
        shutil.copy(demo.paths.root / name, tmp_path)
    paths.kept.mkdir(parents=True)
    paths.raw.symlink_to(demo.paths.raw)
    return paths


@pytest.fixture
def publish_copy(demo, paths):
    """Publish into `paths` a copy of the demo's warehouse, modified by `sql`.

    `sql` can read the variables `now` (the last closed hour) and `text` (the second argument).
    """

    def publish_copy(sql="select 1", text=None):
        paths.published.mkdir(parents=True, exist_ok=True)
        copy = paths.published / f"copy{len(list(paths.published.iterdir()))}.duckdb"
        shutil.copyfile(published.get_current_path(demo.paths), copy)
        with duckdb.connect(copy) as db:
            db.execute("set variable now = (select max(hour_end) from dwd_furnace_hourly)")
            db.execute("set variable text = ?", [text])
            db.execute(sql)
        (paths.published / "current").write_text(copy.name)
        return paths

    return publish_copy


@pytest.fixture
def start_server():
    """Start the application under uvicorn on a free loopback port, and return its base URL."""
    servers = []

    def start_server(paths, password=None):
        listener = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(create_app(paths, password), log_config=None)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        servers.append((server, thread))
        thread.start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield start_server
    for server, thread in servers:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS) as instance,
    ):
        yield instance


@pytest.fixture
def page(browser, start_server):
    """A page in another time zone. A script error or an external request fails the test."""
    page = browser.new_page(viewport={"width": 1920, "height": 1080}, timezone_id="America/Lima")
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    local_prefixes = ("http://127.0.0.1:", "data:", "blob:")
    page.on(
        "request",
        lambda request: request.url.startswith(local_prefixes) or page.errors.append(request.url),
    )
    yield page
    page.close()
    assert not page.errors
