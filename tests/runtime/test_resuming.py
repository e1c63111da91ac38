"""`predict` goes on from the files that an earlier run finished."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from recordings import write_table
from sounds import RATE, clicks_and_songs, write_sound
from synthetic import write_pictures

import unburst
from unburst import estimator
from unburst.classification.model import ClassModel
from unburst.learning import resuming
from unburst.localization.view import View

MODELS = Path(__file__).parents[1] / "models"
FILES = ["short.csv", "test0.csv", "test1.csv", "train0.csv"]
STOPPED_IN_THE_THIRD_FILE = """
import signal, sys
from unburst.cli import main
from unburst.localization.view import View

def stopping(view, media, *rest, search=View.search):
    if media.name == "test1.csv":
        signal.raise_signal(int(sys.argv[1]))
    return search(view, media, *rest)

signal.signal(signal.SIGINT, signal.default_int_handler)
View.search = stopping
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture(autouse=True)
def _in_own_folder(sensors, tmp_path, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(shutil.copytree(sensors, tmp_path / "work"))
    write_table("short.csv", np.arange(5) / 50, np.random.default_rng(0).normal(0, 0.1, (5, 2)))


@pytest.fixture
def predict(told, monkeypatch):
    """Returns all that the command gives, and the names of the files that it searched."""
    searched, search = [], View.search
    monkeypatch.setattr(
        View, "search", lambda v, m, *a: searched.append(m.name) or search(v, m, *a)
    )

    def predict(*arguments, model="model.unburst"):
        searched.clear()
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        said = told("predict", model, *arguments, "-o", "out/found.csv")
        return (said, {f.name: f.read_bytes() for f in Path("out").iterdir()}), sorted(searched)

    return predict


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_and_gives_the_same(predict, monkeypatch, number):
    with monkeypatch.context() as patch:
        patch.setenv("UNBURST_CACHE", "off")
        expected, _ = predict(*FILES)
        assert predict(*FILES) == (expected, FILES)
    (_, _, warnings), written = expected
    assert "short.csv: no descriptors" in warnings[0]
    assert written["found.csv"].count(b"test0.csv") > 1
    command = ["predict", "model.unburst", *FILES, "-o", "found.csv", "--jobs", "1"]
    stopped = subprocess.run(
        [sys.executable, "-c", STOPPED_IN_THE_THIRD_FILE, f"{number:d}", *command]
    )
    assert stopped.returncode in (130, -signal.SIGKILL)
    assert predict(*FILES) == (expected, FILES[2:])
    assert predict(*FILES) == (expected, [])


def test_a_resumed_file_keeps_the_gaps_that_were_not_searched(predict):
    times = np.r_[0:500, 5000:5500] / 50
    write_table("gap.csv", times, np.random.default_rng(0).normal(0, 0.1, (1000, 2)))
    expected, _ = predict("gap.csv")
    assert predict("gap.csv") == (expected, [])
    assert unburst.count("out/found.csv").table["hours"][0] == pytest.approx(20 / 3600, rel=0.01)


def test_whatever_has_changed_is_searched_again(predict, monkeypatch):
    predict(*FILES)
    before = os.stat("test0.csv")
    Path("test0.csv").write_text(Path("test0.csv").read_text().replace("7", "8", 1))
    os.utime("test0.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert predict(*FILES, "train1.csv")[1] == ["test0.csv", "train1.csv"]
    for option in (["--all"], ["--threshold", 0.1], ["--top", 1], ["--rate", 50]):
        assert predict(*FILES, *option)[1] == FILES
    localizer = unburst.load("model.unburst")
    localizer.model.views[0].calibration.offsets[0] += 1e-6
    localizer.save("model.unburst")
    assert predict(*FILES)[1] == FILES
    monkeypatch.setattr(resuming, "code_fingerprint", lambda: "another")
    assert predict(*FILES)[1] == FILES


def test_a_file_that_failed_is_tried_again(predict):
    Path("bad.csv").write_text("time,x\n")
    first, _ = predict("bad.csv", "test0.csv")
    assert first[0][0] == 2
    assert predict("bad.csv", "test0.csv") == (first, [])


def test_of_a_retrained_model_only_the_changed_views_search_again(predict):
    write_sound(Path("a.wav"), clicks_and_songs(9)[0], RATE)
    localizer = unburst.load(shutil.copy(MODELS / "format5-views.unburst", "views.unburst"))
    first, *others = localizer.model.views
    expected, searched = predict("a.wav", "--all", model="views.unburst")
    assert len(searched) == 1 + len(others) > 1
    assert predict("a.wav", "--all", model="views.unburst") == (expected, [])
    changed = replace(first, exclusive=not first.exclusive)
    localizer.model_ = replace(localizer.model, views=(changed, *others))
    localizer.save("views.unburst")
    assert predict("a.wav", "--all", model="views.unburst")[1] == ["a.wav"]


def test_classes_are_resumed_too(predict, monkeypatch):
    unburst.Classifier(components=2).fit(write_pictures(Path("data"), 3, 0)).save("classes")
    expected = predict("data", "--all", model="classes")
    assert expected[0][1]["found.csv"].count(b".png") == 12
    monkeypatch.setattr(estimator, "_FILES_AT_A_TIME", 4)
    monkeypatch.setattr(ClassModel, "scores", lambda *_: pytest.fail("it was classified again"))
    assert predict("data", "--all", model="classes") == expected


def test_stored_models_of_every_format_can_be_told_apart():
    models = [unburst.load(path) for path in MODELS.glob("*.unburst")]
    assert len({resuming._digest(*model._as_saved()) for model in models}) == len(models) > 20


def test_batches_change_no_result(predict, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE", "off")
    Path("bad.csv").write_text("time,x\n")
    expected = predict(*FILES, "bad.csv")
    monkeypatch.setattr(estimator, "_FILES_AT_A_TIME", 2)
    assert predict(*FILES, "bad.csv") == expected
