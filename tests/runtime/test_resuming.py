"""`predict` goes on from the files that an earlier run finished."""

import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from marked_inputs import KINDS
from recordings import write_table
from sounds import RATE, clicks_and_songs, write_sound
from synthetic import descriptor_sets, write_pictures

import unburst
from unburst import estimator
from unburst.classification.model import ClassModel
from unburst.learning import resuming
from unburst.localization.view import View

MODELS = Path(__file__).parents[1] / "models"
FILES = ["short.csv", "test0.csv", "test1.csv", "train0.csv"]
# The stored models, by the kind of file that they read.
STORED = {
    "sensors": ["4-sensors", "4-few-examples", "4-preset", "4-sequence-classes"],
    "sound": ["4-sound", "4-sound-classes", "5-views"],
    "photos": ["2-image", "3-boxes", "4-boxes", "4-image-classes"],
    "boxes in time": [
        "1-video",
        "2-video",
        "3-boxes-in-time",
        "4-boxes-in-time",
        "4-video",
        "4-video-classes",
    ],
    "pose": ["4-pose"],
    "two animals": ["4-two-animals"],
    "wide table": ["4-wide-table"],
    "descriptors": ["4-descriptors"],
}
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
def predict(run):
    """Returns all that the command gives, and for how many files it reused an earlier result."""

    def predict(*arguments, model="model.unburst"):
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        status, out, err = run("predict", model, *arguments, "-o", "out/found.csv")
        said = status, out, re.findall(r"unburst: (.*)", err)
        reused = sum(map(int, re.findall(r"Reused an earlier run's results for (\d+)", err)))
        return (said, {f.name: f.read_bytes() for f in Path("out").iterdir()}), reused

    return predict


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_and_gives_the_same(predict, monkeypatch, number):
    with monkeypatch.context() as patch:
        patch.setenv("UNBURST_CACHE", "off")
        expected, _ = predict(*FILES)
        assert predict(*FILES) == (expected, 0)
    (_, _, warnings), written = expected
    assert "short.csv: no descriptors" in warnings[0]
    assert written["found.csv"].count(b"test0.csv") > 1
    command = ["predict", "model.unburst", *FILES, "-o", "found.csv", "--jobs", "1"]
    stopped = subprocess.run(
        [sys.executable, "-c", STOPPED_IN_THE_THIRD_FILE, f"{number:d}", *command]
    )
    assert stopped.returncode in (130, -signal.SIGKILL)
    assert predict(*FILES) == (expected, 2)
    monkeypatch.setattr(View, "search", lambda *_: pytest.fail("it was searched again"))
    assert predict(*FILES) == (expected, 4)


def test_a_resumed_file_keeps_the_gaps_that_were_not_searched(predict):
    times = np.r_[0:500, 5000:5500] / 50
    write_table("gap.csv", times, np.random.default_rng(0).normal(0, 0.1, (1000, 2)))
    expected, _ = predict("gap.csv")
    assert predict("gap.csv") == (expected, 1)
    assert unburst.count("out/found.csv").table["hours"][0] == pytest.approx(20 / 3600, rel=0.01)


def test_whatever_has_changed_is_searched_again(predict, monkeypatch):
    predict(*FILES)
    before = os.stat("test0.csv")
    Path("test0.csv").write_text(Path("test0.csv").read_text().replace("7", "8", 1))
    os.utime("test0.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert predict("test0.csv")[1] == 0
    assert predict(*FILES, "train1.csv")[1] == len(FILES)
    for option in (["--all"], ["--threshold", 0.1], ["--top", 1], ["--rate", 50]):
        assert predict(*FILES, *option)[1] == 0
    localizer = unburst.load("model.unburst")
    localizer.model.views[0].calibration.offsets[0] += 1e-6
    localizer.save("model.unburst")
    assert predict(*FILES)[1] == 0
    monkeypatch.setattr(resuming, "code_fingerprint", lambda: "another")
    assert predict(*FILES)[1] == 0


def test_a_file_that_failed_is_tried_again(predict):
    Path("bad.csv").write_text("time,x\n")
    first, _ = predict("bad.csv", "test0.csv")
    assert first[0][0] == 2
    assert predict("bad.csv", "test0.csv") == (first, 1)


def test_of_a_retrained_model_only_the_changed_views_search_again(predict, tmp_path):
    write_sound(Path("a.wav"), clicks_and_songs(9)[0], RATE)
    localizer = unburst.load(shutil.copy(MODELS / "format5-views.unburst", "views.unburst"))
    first, *others = localizer.model.views
    expected, _ = predict("a.wav", "--all", model="views.unburst")
    journals = {file: file.read_bytes() for file in (tmp_path / "cache").iterdir()}
    assert len(journals) == 1 + len(others) > 1
    assert predict("a.wav", "--all", model="views.unburst") == (expected, 1)
    changed = replace(first, exclusive=not first.exclusive)
    localizer.model_ = replace(localizer.model, views=(changed, *others))
    localizer.save("views.unburst")
    assert predict("a.wav", "--all", model="views.unburst")[1] == 1
    assert {file: file.read_bytes() for file in journals} == journals
    assert len(list((tmp_path / "cache").iterdir())) == len(journals) + 1


def test_classes_are_resumed_too(predict, monkeypatch):
    unburst.Classifier(components=2).fit(write_pictures(Path("data"), 3, 0)).save("classes")
    expected, _ = predict("data", "--all", model="classes")
    assert expected[1]["found.csv"].count(b".png") == 12
    monkeypatch.setattr(estimator, "_FILES_AT_A_TIME", 4)
    monkeypatch.setattr(ClassModel, "scores", lambda *_: pytest.fail("it was classified again"))
    assert predict("data", "--all", model="classes") == (expected, 6)


def check_each_resumes_its_own(predict, names, *arguments):
    for model in (MODELS / f"format{name}.unburst" for name in names):
        first, reused = predict(*arguments, model=model)
        assert (first[0][0], reused) == (0, 0), first
        assert predict(*arguments, model=model) == (first, 1)


@pytest.mark.parametrize("kind", STORED)
def test_stored_models_of_every_format_resume_only_their_own_results(predict, kind):
    kind, names = KINDS[kind], STORED[kind]
    extent = {"t": (2 * kind.rate,), "xy": (96, 96), "txy": (25, 64, 64)}[kind.axes]
    file = kind.write(Path("new"), 0, extent, [])
    arguments = file, "--all", *[f"--{name}={value}" for name, value in kind.reading.items()]
    check_each_resumes_its_own(predict, names, *arguments)


def test_older_models_of_tables_and_descriptors_do_too(predict):
    names = "1-sequence", "2-sequence", "3-sequence", "3-preset"
    check_each_resumes_its_own(predict, names, "test0.csv", "--all")
    np.save("set.npy", descriptor_sets(1, seed=5)[0][0])
    check_each_resumes_its_own(predict, ["2-descriptors"], "set.npy")


def test_batches_change_no_result(predict, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE", "off")
    Path("bad.csv").write_text("time,x\n")
    expected = predict(*FILES, "bad.csv")
    monkeypatch.setattr(estimator, "_FILES_AT_A_TIME", 2)
    assert predict(*FILES, "bad.csv") == expected
