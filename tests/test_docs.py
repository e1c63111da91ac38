"""The README and the manual. UNBURST_REFRESH_DOCS=1 rewrites their outputs and pictures."""

import importlib
import os
import re
import runpy
import shutil
from pathlib import Path

import pytest
import test_book
from doc_examples import refresh_pictures, run_examples, shown_among, unburst_commands
from synthetic import write_pictures

from unburst import fast
from unburst.cli.parser import make_parser
from unburst.verify import PROPERTIES

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}


def pages_with(pattern):
    pages = sorted(page for page, text in PAGES.items() if re.search(pattern, text))
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pages_with("```(python|console)")
def test_examples_run(page, request, tmp_path, monkeypatch):
    """The README and the guide start in an empty folder, as their reader does."""
    work = tmp_path / "work"
    if page.parent in (ROOT, ROOT / "docs" / "guide"):
        work.mkdir()
    else:
        shutil.copytree(request.getfixturevalue("sensors"), work)
        for seed, part in enumerate(("train", "test")):
            write_pictures(work / "photos" / part, 2, seed)
    monkeypatch.chdir(work)
    text = run_examples(PAGES[page], home=tmp_path)
    if os.environ.get("UNBURST_REFRESH_DOCS"):
        page.write_text(text, encoding="utf-8")
        refresh_pictures(page, work)


def test_commands_that_cannot_run_here_still_parse():
    """They need real data, a network or a cluster."""
    blocks = [
        each for text in PAGES.values() for each in re.findall(r"```sh\n(.*?)```", text, re.S)
    ]
    commands = [words for block in blocks for words in unburst_commands(block)]
    assert commands
    for words in commands:
        make_parser().parse_args(words)


@pytest.mark.parametrize(
    "shown",
    [
        ["Saved b.csv, with 3 detections"],
        ["overall 20 95.0%", "Saved a.csv, with 3 detections"],
        ["overall 20 40.0%"],
    ],
)
def test_a_stale_output_is_noticed(shown):
    printed = ["Saved a.csv, with 12 detections", "a note", "overall   20  100.0%"]
    fresh = shown_among(["Saved a.csv, with 3 detections", "...", "overall 9 90.0%"], printed)
    assert fresh == [printed[0], "...", printed[2]]
    with pytest.raises(AssertionError):
        shown_among(shown, printed)


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            file = (page.parent / target).resolve() if target else page
            assert file.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(file, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, f"{page.name}: {target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    names = [page.relative_to(ROOT).as_posix() for page in PAGES if page.parent != ROOT]
    assert [name for name in names if f"({name})" not in readme] == []


def test_figures_are_drawn(tmp_path):
    runpy.run_path(str(ROOT / "docs" / "figures.py"))["draw_all"](tmp_path)
    drawn = {file.name for file in tmp_path.iterdir()}
    assert drawn == {file.name for file in (ROOT / "docs" / "figures").glob("*.png")}


@pytest.mark.parametrize(
    ("section", "cited", "count"), [(1, "Trichet & O'Connor", 7), (2, "Oneata et al.", 16)]
)
def test_every_equation_has_a_row(section, cited, count):
    table = PAGES[ROOT / "docs" / "theory" / "equations.md"].split("\n## ")[section]
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()[4:]]
    assert [row[0] for row in rows if row[0]] == [str(n + 1) for n in range(count)]
    for number, _, name, twin, check in rows:
        chapter, function = name.split(".")
        text = getattr(importlib.import_module(f"unburst.reference.{chapter}"), function).__doc__
        assert ">>>" in text, name
        assert not number or (f"({cited}, Eq. {number})" in text and " -> " in text), name
        assert not twin or twin in fast.__all__
        assert check in PROPERTIES or hasattr(test_book, check)
