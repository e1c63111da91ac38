import threading
from contextlib import suppress

import pytest
from browsing import open_browser, settle
from playwright.sync_api import expect
from recordings import sensor_recording, write_table
from waitress import wasyncore

from unburst.review.project import Project
from unburst.review.server import Server

expect.set_options(timeout=20_000)  # for a busy machine


@pytest.fixture(scope="module")
def context():
    """Closed after each file, since the guide's test cannot start Playwright beside it."""
    with open_browser() as browser:
        yield browser.new_context(viewport={"width": 1100, "height": 700})


@pytest.fixture(scope="module")
def tab(context):
    return context.new_page()


@pytest.fixture
def visit(tab):
    """Opens an address. The page must not fail, nor ask for anything from elsewhere."""
    complaints, visited = [], []
    listeners = {
        "pageerror": lambda error: complaints.append(error),
        "console": lambda message: "Policy" in message.text and complaints.append(message.text),
        "request": lambda asked: (
            asked.url.startswith(("data:", "blob:", *visited)) or complaints.append(asked.url)
        ),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def visit(address, *, settles=True):
        visited.append(address)
        tab.goto(address)
        if settles:
            settle(tab)
        return tab

    yield visit
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not complaints


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "recordings").mkdir()
    return folder


@pytest.fixture
def log(folder):
    return str(write_table(folder / "log.csv", *sensor_recording(0)[:2]))


@pytest.fixture
def serve(folder):
    """Starts a server for the folder, in a thread."""
    running = []

    def serve(labels=None, **options):
        server = Server(Project(folder, labels, None, 1, **options), 0)
        (thread := threading.Thread(target=server.run, daemon=True)).start()
        running.append((server._server, thread))
        return server

    yield serve
    for listener, thread in running:
        listener.task_dispatcher.shutdown()
        with suppress(OSError):  # an earlier pull may wake it, and it closes before this one
            listener.trigger.pull_trigger(lambda its=listener: wasyncore.close_all(its._map))
        thread.join()
