"""A real browser, and what a person does in the window of `label` or a page of `review`."""

import csv
import io
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def open_browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        reason = f"no browser on PATH; install one of {', '.join(BROWSERS)}"
        (pytest.fail if os.environ.get("UNBURST_NEEDS_BROWSER") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


def settle(tab):
    """Waits until all is saved and what was asked for is on view, as a person would."""
    tab.wait_for_function(
        """() => !state.saving && (asking.isGrid
            ? asking.tiles.every((tile) => tile.viewer.isReady) : viewer.isReady)"""
    )


def press(tab, *keys):
    for key in keys:
        settle(tab)
        tab.keyboard.press(key)
    settle(tab)


def click(tab, *selectors):
    for selector in selectors:
        settle(tab)
        tab.click(selector)
    settle(tab)


def point(tab, area, x, y=0.5):
    """The place at these shares of the width and height of the main viewer's strip or stage."""
    box = tab.locator(f"#screen .{area}").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def grip(tab, edges):
    box = tab.locator(f'[data-edges="{edges}"]').bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(tab, start, end):
    settle(tab)
    tab.mouse.move(*start)
    tab.mouse.down()
    tab.mouse.move(*end, steps=2)
    tab.mouse.up()
    settle(tab)


def pixels_of(tab, selector):
    """(rows, columns, RGB) of what the screen shows in an element."""
    with Image.open(io.BytesIO(tab.locator(selector).screenshot())) as picture:
        return np.asarray(picture.convert("RGB")).astype(int)


def rows_of(path):
    """A manifest's rows as text, such as "shake 4 6 yes", without paths and fingerprints."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    cells = ([row[key] for key in row if key not in ("path", "fingerprint")] for row in rows)
    return [" ".join(cell.removesuffix(".0") for cell in its if cell) for its in cells]
