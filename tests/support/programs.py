"""External programs that tests need."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
]


def find_program(*names):
    """Return the path of the first of `names` that exists. Otherwise skip, or in CI fail."""
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    for name in names:
        if path := shutil.which(name, path=search_path):
            return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")


@contextmanager
def open_browser():
    path = find_program("chromium", "chromium-browser", "google-chrome")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS) as browser,
    ):
        yield browser
