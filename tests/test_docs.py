import importlib
import re
import runpy
import shutil
from pathlib import Path

import pytest
import test_book
from synthetic import write_pictures

from unburst import fast
from unburst.verify import PROPERTIES

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}


@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if "```python" in PAGES[page]), ids=lambda page: page.name
)
def test_examples_run(page, sensors, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sensors, tmp_path / "work"))
    for seed, part in enumerate(("train", "test")):
        write_pictures(Path("photos", part), 2, seed)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL):
        exec(code, names)


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            file = (page.parent / target).resolve() if target else page
            assert file.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(file, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, f"{page.name}: {target}#{anchor}"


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
