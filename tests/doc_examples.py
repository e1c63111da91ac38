"""Follows a page of the manual from top to bottom, as its reader would.

`python` blocks are executed. In `console` blocks each `$` line is run, and the lines below it must
be among those that it prints, in order. Numbers may differ, since processors round differently.
The window of `unburst label` is used in a real browser.
"""

import contextlib
import glob
import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
from browsing import click, drag, open_browser, point, press, settle
from PIL import Image

from unburst import running
from unburst.cli import main

NUMBER = r"(?<![A-Za-z])-?\d[\d.]*(e-\d+)?"
MOST_POINTS_OFF = 20  # for the percentages of a table's `overall` row
MOST_CALLS_OFF = 6  # of 15, for an audit's estimate, since the sample depends on the detections


def run_examples(text, home):
    """Gives the page with today's output. The reader's browser saves under `home`."""
    names = {}

    def run_block(block):
        if block[1] == "python":
            exec(block[2], names)
            return block[0]
        lines = []
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block[2], re.M):
            printed = _run(command, home, fails=shown.startswith("unburst: "))
            lines += [f"$ {command}", *shown_among(shown.splitlines(), printed)]
            if command.startswith("unburst review") and "~/Downloads" in text[block.end() :]:
                _check_page(Path(re.search(r"\S+\.html", command)[0]), home / "Downloads")
            if command.startswith("unburst audit"):
                _answer_audit(Path(command.split()[-1]))
        return "\n".join(["```console", *lines, "```"])

    with running(jobs=1):
        return re.sub(r"```(python|console)\n(.*?)```", run_block, text, flags=re.S)


def shown_among(shown, printed):
    """For each line that the page shows, the printed line that it stands for."""
    rest, found = iter(printed), []
    for line in shown:
        alike = (each for each in rest if _form(each) == _form(line))
        found.append(line if line == "..." else next(alike, None))
        assert found[-1] is not None, "\n".join([f"{line!r} is not in its place in:", *printed])
        if line.startswith("overall"):
            for pair in zip(_percentages(line), _percentages(found[-1]), strict=True):
                assert max(pair) - min(pair) <= MOST_POINTS_OFF, (line, found[-1])
    return found


def unburst_commands(text):
    """The arguments of each line that runs unburst."""
    lines = re.findall(r"^[ $]*(?:[A-Z_]+=\S+ )*unburst (.*)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


def refresh_pictures(page, work):
    """Save the pictures that the page's examples drew, in 256 colours to keep them small."""
    for target in re.findall(r"!\[.*?\]\((.*?)\)", page.read_text(encoding="utf-8")):
        for drawn in work.rglob(Path(target).name):
            picture = Image.open(drawn).convert("RGB")
            picture.quantize(method=Image.Quantize.FASTOCTREE).save(page.parent / target)


def _form(line):
    return re.sub(NUMBER, "0", line).split()


def _percentages(line):
    return map(float, re.findall(r"([\d.]+)%", line))


def _run(command, home, fails):
    """The lines that a terminal would show, without progress bars."""
    words = [
        each
        for word in shlex.split(command.replace("~", str(home)), comments=True)
        for each in (sorted(glob.glob(word)) if "*" in word else [word])
    ]
    if words[0] == "cd":
        os.chdir(words[1])
        return []
    if words[0] != "unburst":
        return subprocess.check_output(words, text=True).splitlines()
    if words[1] == "label":
        _use_window(Path(words[2]))
        return []
    terminal = io.StringIO()
    with contextlib.redirect_stdout(terminal), contextlib.redirect_stderr(terminal):
        status = main(words[1:])
    assert bool(status) == fails, f"{command}\n{terminal.getvalue()}"
    return [line.rstrip() for line in terminal.getvalue().splitlines() if "%|" not in line]


def _check_page(page, downloads):
    """Saves what a reader would, so that no browser is needed. test_page.py tests the page."""
    downloads.mkdir(exist_ok=True)
    name = f"{page.stem}-verdicts-{len(os.listdir(downloads))}.csv"
    _verdicts(page).sort_values(["path", "start"]).to_csv(downloads / name, index=False)


def _answer_audit(path):
    """Fills in the sample from `answers.csv`, as a reader would in a spreadsheet."""
    sample, answers = pd.read_csv(path), pd.read_csv(path.with_name("answers.csv"))
    middles = (answers.start + answers.end) / 2
    events = [
        answers[(answers.path == row.path) & (row.start <= middles) & (middles < row.end)]
        for row in sample.itertuples()
    ]
    rows = [sample.assign(verdict="complete"), pd.concat(events).assign(verdict="yes")]
    pd.concat(rows).to_csv(path, index=False)


def _verdicts(page):
    """Yes to what `answers.csv` lists, and no to the rest."""
    html, answers = page.read_text(encoding="utf-8"), pd.read_csv(page.with_name("answers.csv"))
    data = json.loads(re.search(r'<script id="data".*?>(.*?)</script>', html, re.S)[1])
    verdicts = ["yes" if _is_listed(each, answers) else "no" for each in data["questions"]]
    return pd.DataFrame(data["questions"])[["path", "label", "start", "end"]].assign(
        verdict=verdicts
    )


def _is_listed(found, answers):
    middle = (found["start"] + found["end"]) / 2
    there = answers[(answers.start < middle) & (middle < answers.end)]
    return found["path"].endswith(tuple(there.path[there.label == found["label"]]))


def _use_window(folder):
    """Takes the guide's steps from no labels to counts, and photographs the first and the last."""
    five, answers = (
        pd.read_csv(folder.with_name(name)).replace({"path": {f"{folder.name}/": ""}}, regex=True)
        for name in ("five.csv", "answers.csv")
    )
    command = [sys.executable, "-m", "unburst", "label", folder, "--no-browser", "--jobs", "1"]
    with (
        open_browser() as browser,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            tab = browser.new_page(viewport={"width": 1100, "height": 700})
            tab.set_default_timeout(300_000)  # a first run compiles
            tab.goto(server.stdout.readline().strip())
            _mark_and_check(tab, five, answers)
            _audit_in_window(tab, answers)
            tab.click("text=See the counts")
            with tab.expect_download() as download:
                tab.click("#exports a[download='counts.csv']")
            counts = pd.read_csv(download.value.path(), index_col="label")
            truth = answers.label.value_counts()[counts.index]
            assert len(counts) == 2
            assert counts.estimate.between(counts.low, counts.high).all(), counts
            assert (counts.estimate - truth).abs().max() <= MOST_CALLS_OFF, counts
            tab.wait_for_selector("#plot")
            tab.set_viewport_size({"width": 1100, "height": 860})
            tab.screenshot(path="finish.png")
        finally:
            server.terminate()


def _mark_and_check(tab, five, answers):
    for number, (path, calls) in enumerate(five.groupby("path")):
        click(tab, f"#list li:has-text('{path}')", "#zoom-all")
        for call in calls.itertuples():
            _mark(tab, call)
        if not number:
            tab.screenshot(path="mark.png")
        marked = tab.evaluate("marksIn(viewer.path, 'yes')")
        assert [_is_listed(mark, answers) for mark in marked] == [True] * len(calls)
    tab.click("#find-more")
    tab.click("text=Check what it found")
    tab.wait_for_selector("#accept")
    for _ in range(3):
        settle(tab)
        shown = tab.evaluate("state.selected")
        press(tab, "a" if _is_listed(shown, answers) else "r")


def _audit_in_window(tab, answers):
    tab.click("[data-step=audit]")
    tab.fill("#audit-size", "20")
    tab.click("#draw-audit button")
    for number in range(20):
        tab.wait_for_selector(f"#checked:text-is('{number} of 20 audited')")
        settle(tab)
        stretch = tab.evaluate("auditing.current")
        marked = tab.evaluate("marksIn(viewer.path, 'yes')")
        for call in answers[answers.path == stretch["path"]].itertuples():
            middle = (call.start + call.end) / 2
            is_marked = any(mark["start"] < middle < mark["end"] for mark in marked)
            if stretch["start"] <= middle < stretch["end"] and not is_marked:
                _mark(tab, call)
        press(tab, "Enter")


def _mark(tab, call):
    """Types a call's label, and drags over the call, which must be on view."""
    tab.fill("#new-label", call.label)
    press(tab, "Enter")
    view = tab.evaluate("viewer.view")
    shares = [(x - view["start"]) / (view["end"] - view["start"]) for x in (call.start, call.end)]
    drag(tab, *(point(tab, "strip", share) for share in shares))
