"""Follows a page of the manual from top to bottom, as its reader would.

`python` blocks are executed. In `console` blocks each `$` line is run, and the lines below it must
be among those that it prints, in order. Numbers may differ, since processors round differently.
"""

import contextlib
import glob
import io
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
from browsing import open_browser, press
from PIL import Image

from unburst import running
from unburst.cli import main

NUMBER = r"(?<![A-Za-z])-?\d[\d.]*(e-\d+)?"
MOST_POINTS_OFF = 20  # for the percentages of a table's `overall` row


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
    """Those that the page shows and its examples drew, in 256 colours to keep them small."""
    for first_round in work.rglob("*.backup-1.html"):
        _photograph(first_round)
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
    data, rows = json.loads(re.search(r'<script id="data".*?>(.*?)</script>', html, re.S)[1]), []
    for item in data["questions"]:
        path, label, window = item["path"], item["label"], {k: item[k] for k in ("start", "end")}
        middle = (window["start"] + window["end"]) / 2
        there = answers[
            (answers.start < middle) & (middle < answers.end) & (answers.label == label)
        ]
        verdict = "yes" if path.endswith(tuple(there.path)) else "no"
        rows.append({"path": path, "label": label, **window, "verdict": verdict})
    return pd.DataFrame(rows)


def _photograph(page):
    """After two answers."""
    with open_browser() as browser:
        tab = browser.new_page(offline=True, viewport={"width": 1100, "height": 620})
        tab.goto(page.as_uri())
        tab.evaluate("$('autoplay').checked = false")
        press(tab, *(verdict[0] for verdict in _verdicts(page).verdict[:2]))
        tab.screenshot(path=page.with_name("review.png"))
