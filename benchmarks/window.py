"""How long a person waits in the window of `unburst label`, in Chromium and on generated files.

    python -m benchmarks.window [--browser PROGRAM]

Each line gives the time on the clock, and the CPU time of the server and its child processes.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page, sync_playwright

_RATE, _HOURS, _FILES, _ROWS = 24_000, 10, 10_000, 10_000
_READY = "() => viewer.isReady && viewer.clips.length"
_ANSWER = """async (start) => {
    const began = performance.now();
    await addMark({ path: viewer.path, label: "call", start, end: start + 0.01 });
    return performance.now() - began;
}"""


class Window:
    """A running `unburst label`, and a tab that shows it."""

    def __init__(self, tab: Page, server: psutil.Process) -> None:
        self.tab, self._server = tab, server

    @property
    def cpu_seconds(self) -> float:
        return float(sum(self._server.cpu_times()[:4]))

    @contextmanager
    def timing(self, title: str) -> Iterator[None]:
        began, used = time.perf_counter(), self.cpu_seconds
        yield
        report(title, time.perf_counter() - began, self.cpu_seconds - used)

    def find_more(self) -> None:
        self.tab.click("#find-more")
        self.tab.click("text=Check what it found", timeout=600_000)
        self.tab.wait_for_selector("#accept")
        self.tab.wait_for_function(_READY)


def report(title: str, seconds: float, cpu_seconds: float) -> None:
    print(f"{title:58} {seconds:7.3f} s {cpu_seconds:7.3f} s of CPU time", flush=True)


@contextmanager
def opened(tab: Page, folder: Path, title: str) -> Iterator[Window]:
    """Reports the time from the command to the first recording on the screen."""
    command = [sys.executable, "-m", "unburst", "label", str(folder), "--no-browser"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            tab.goto(server.stdout.readline().decode())
            tab.wait_for_function(_READY)
            window = Window(tab, psutil.Process(server.pid))
            report(f"Start on {title}", time.perf_counter() - began, window.cpu_seconds)
            yield window
        finally:
            tab.goto("about:blank")
            server.terminate()


def write_sound(path: Path, seconds: float, seed: int, repeats: int = 1) -> Path:
    """Writes noise, with a call from 5 to 5.5 s of every 10."""
    times = np.arange(round(seconds * _RATE)) / _RATE
    call = np.sin(2 * np.pi * (3000 + 1000 * (times % 0.5)) * (times % 0.5))
    call *= (times % 10 >= 5) & (times % 10 < 5.5)
    samples = 2000 * call + np.random.default_rng(seed).normal(0, 1000, len(times))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, _RATE, 0, "NONE", ""))
        for _ in range(repeats):
            file.writeframes(samples.astype("<i2").tobytes())
    return path


def write_log(path: Path, rows: int) -> Path:
    values = np.random.default_rng(0).normal(size=(rows, 3)).round(3)
    pd.DataFrame(values, pd.Index(np.arange(rows) / 50, name="time"), [*"xyz"]).to_csv(path)
    return path


def long_recording(tab: Page, first: Path, name: str) -> None:
    with opened(tab, first.parent, f"a short {name}") as window:
        with window.timing(f"Open a {name} of ten hours"):
            tab.keyboard.press("ArrowDown")
            tab.wait_for_function(_READY)
        with window.timing("Go to its last hour"):
            tab.wait_for_function("() => !viewer.file.isGrowing", timeout=600_000)
            tab.evaluate("viewer.moveTo({ start: 34000, end: 34015 })")


def many_files(tab: Page, first: Path, name: str) -> None:
    for number in range(1, _FILES):
        os.link(first, first.with_stem(str(number)))
    rows = (f"{n}{first.suffix},call,0.1,0.2,yes\n" for n in range(_ROWS))
    first.with_name("labels.csv").write_text("path,label,start,end,verdict\n" + "".join(rows))
    with opened(tab, first.parent, f"{_FILES:,} {name} with {_ROWS:,} labels") as window:
        tab.wait_for_function("() => store.askedRound !== null")
        used = window.cpu_seconds
        waits = [tab.evaluate(_ANSWER, n / 50) / 1000 for n in range(21)]
        cpu_seconds = (window.cpu_seconds - used) / len(waits)
        report(
            "An answer there, on disk and on the screen (median)",
            statistics.median(waits),
            cpu_seconds,
        )


def second_round(tab: Page, folder: Path) -> None:
    for number in range(60):
        write_sound(folder / f"{number:02}.wav", 60, number)
    rows = (f"00.wav,call,{start},{start + 0.5},yes\n" for start in range(5, 55, 10))
    (folder / "labels.csv").write_text("path,label,start,end,verdict\n" + "".join(rows))
    with opened(tab, folder, "an hour of sound") as window:
        window.find_more()
        for _ in range(10):
            tab.wait_for_function(f"{_READY} && !state.saving")
            tab.keyboard.press("a")
        with window.timing("A second round on it, up to its first question"):
            window.find_more()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--browser", default=shutil.which("chromium"))
    program = parser.parse_args().browser
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program).new_page()
        folders = [Path(name, str(number)) for number in range(5)]
        for folder in folders:
            folder.mkdir()
        os.environ["UNBURST_CACHE"] = str(Path(name, "cache"))
        write_sound(folders[0] / "b.wav", 60, 0, repeats=60 * _HOURS)
        long_recording(tab, write_sound(folders[0] / "a.wav", 1, 0), "sound")
        write_log(folders[1] / "b.csv", 50 * 3600 * _HOURS)
        long_recording(tab, write_log(folders[1] / "a.csv", 100), "log")
        many_files(tab, write_sound(folders[2] / "0.wav", 1, 0), "sounds")
        many_files(tab, write_log(folders[3] / "0.csv", 100), "logs")
        second_round(tab, folders[4])


if __name__ == "__main__":
    main()
