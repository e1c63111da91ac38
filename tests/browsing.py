"""A real browser, for the review page."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def open_browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        reason = f"no browser on PATH; install one of {', '.join(BROWSERS)}"
        (pytest.fail if os.environ.get("UNBURST_NEEDS_BROWSER") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
