import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from recordings import sensor_recording, write_table
from sounds import write_sound

from unburst import Detection, InputError, InputWarning, load
from unburst.review import write_page, writing


@pytest.fixture
def here(sensors, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sensors, tmp_path / "work"))


def data_of(page="page.html"):
    return json.loads(re.search(r'application/json">(.*?)</script>', Path(page).read_text())[1])


def scores_of(page="page.html"):
    return sorted(item["score"] for item in data_of(page)["questions"])


def test_predict_leaves_near_misses_threshold_and_rate_for_review(here, told):
    np.savetxt("bare.csv", sensor_recording(5)[1], "%.4f", ",", header="a,b", comments="")
    everything = load("model.unburst").predict("bare.csv", rate=50, all_candidates=True)
    threshold = sorted(each.score for each in everything)[-5]  # the sixth event is a near miss
    Path("out").mkdir()
    options = "--rate", 50, "--threshold", threshold, "-o", "out/found.csv"
    told("predict", "model.unburst", "bare.csv", *options)
    header, *rows = Path("out/found.csv").read_text().splitlines()
    assert (header, len(rows)) == ("path,label,start,end,score", 5)
    status, out, warnings = told("review", "out/found.csv", "-o", "page.html")
    misses = [score for score in scores_of() if score < threshold]
    assert (status, warnings, data_of()["threshold"]) == (0, [], threshold)
    assert f"5 detections and {len(misses)} near miss" in out
    assert misses

    write_page(everything, "all.html", threshold=threshold, rate=50)
    assert scores_of("all.html") == scores_of()


@pytest.mark.parametrize(
    ("file", "cause"), [("found.csv", "has changed since"), ("found.csv.review.json", "damaged")]
)
def test_stale_near_misses_are_not_shown(here, told, file, cause):
    told("predict", "model.unburst", "test0.csv", "-o", "found.csv")
    Path(file).write_text("".join(Path(file).read_text().splitlines(keepends=True)[:-1]))
    status, out, [stale, *_] = told("review", "found.csv", "-o", "page.html")
    assert (status, cause in stale) == (0, True)
    assert "and 0 near misses" in out


def test_near_misses_are_shown_when_nothing_was_found(here, told):
    out = told("predict", "model.unburst", "test0.csv", "--threshold", 1, "-o", "found.csv")[1]
    assert out.endswith("run: unburst review found.csv -o page.html\n")
    assert told("review", "found.csv", "--limit", 4, "-o", "page.html")[1].startswith(
        "Saved page.html, with 0 detections and 4 near misses; open it in a browser\nThe page has"
    )


def test_predict_replaces_its_own_companion_but_keeps_another_file(here, told):
    Path("found.csv.review.json").write_text("mine")
    for name in ("test0.csv", "test1.csv"):
        told("predict", "model.unburst", name, "-o", "found.csv")
    assert [file.read_text() for file in Path().glob("*.review.backup*.json")] == ["mine"]


def test_another_tools_file_is_read_as_a_manifest_is(here):
    Path("found.csv").write_text(
        "File;Label;Start;End;Confidence\ntest0.csv;a;1,5;3;0,05\ntest0.csv;a;0:11;0:12;0,7\n"
    )
    with pytest.warns(InputWarning, match="taken as 0.5"):
        review = write_page("found.csv", "page.html")
    assert [each[1:] for each in review.detections] == [("a", 11, 12, 0.7), ("a", 1.5, 3, 0.05)]
    assert len(write_page("test.csv", "labels.html").detections) == 12  # which have no scores


def test_known_events_are_drawn_and_not_asked(here):
    Path("found.csv").write_text("path,label,start,end,score\ntest0.csv,a,1,3,1\ntest0.csv,a,4,6,1")
    Path("five.csv").write_text("path,label,start,end,verdict\ntest0.csv,b,1,3.5,yes")
    review = write_page("found.csv", "page.html", "five.csv", threshold=0.5)
    assert [each.start for each in review.detections] == [4]
    assert review.left_out.startswith("Left out: 1 that is already labelled")
    assert [(mark["label"], mark["start"], mark["end"]) for mark in data_of()["known"]] == [
        ("b", 1, 3.5)
    ]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("path,label,score\ntest0.csv,a,1", (), "found.csv: labels whole files"),
        ("{}", (), "found.csv: no detections to review"),
        ("{}test0.csv,a,1,2,high", (), "line 2: the score 'high' is no number"),
        ("{}test0.csv,,1,2,1", (), "line 2: no label"),
        ("{}gone.csv,a,1,2,1", (), "line 2: no file 'gone.csv'"),
        ("{}test0.csv,a,900,902,1", (), "the detection at 900, 902 lies outside this file"),
        ("{}test0.csv,a,1,2,1", ("test.csv",), "all of it is already labelled"),
        ("{}test0.csv,a,1,2,1", ("-o", "found.csv"), "end it with .html"),
        ("{}test0.csv,a,1,2,1", ("--limit", 0), "limit must be a whole number"),
        ("path,label,xmin,ymin,xmax,ymax\ntest0.csv,a,1,2,8,9", (), "has no boxes in images"),
    ],
)
def test_a_mistake_is_one_line(here, told, content, arguments, message):
    Path("found.csv").write_text(content.format("path,label,start,end,score\n"))
    status, _, [line] = told("review", "-o", "page.html", "--threshold", 1, "found.csv", *arguments)
    assert (status, message in line, Path("page.html").exists()) == (2, True, False), line


def test_a_recording_in_memory_is_refused(tmp_path):
    with pytest.raises(InputError, match="only recordings in files"):
        write_page([Detection("X[0]", "a", 1, 2, 1)], tmp_path / "a.html", threshold=0.5)


def test_a_fast_signal_keeps_its_peak_and_its_gap(tmp_path):
    times = np.delete(np.arange(10_000) / 1000, slice(6000, 7000))
    values = np.zeros((len(times), 3))
    values[4321] = 5, -2, 1
    log = write_table(tmp_path / "a.csv", times, values, "time,acc_x,acc_y,humidity")
    write_page([Detection(str(log), "knock", 3, 6, 1)], tmp_path / "page.html", threshold=0.5)
    [clip] = data_of(tmp_path / "page.html")["files"][str(log)]["clips"]
    assert [lane["name"] for lane in clip["lanes"]] == ["acc", "humidity"]
    x, y = (np.array(line["values"], float) for line in clip["lanes"][0]["lines"])
    assert (np.nanmax(x), np.nanmin(y), len(x) < 800) == (5, -2, True)
    assert clip["times"][np.nanargmax(x)] == pytest.approx(4.321, abs=0.05)
    assert np.array(clip["times"])[np.isnan(x)] == pytest.approx([7], abs=0.05)


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        ("x_head,y_head,x_hip,y_hip", ["head", "hip"]),
        ("nose.x,nose.y,nose.z,hip.x,hip.y,hip.z", ["nose", "hip"]),
        ("acc_x,acc_y,gyro_x,gyro_y", []),
        ("wrist_x,wrist_y,wrist_z,hip_x,hip_y,hip_z", []),
    ],
)
def test_body_points_are_shown_as_a_pose_and_sensors_are_not(tmp_path, names, parts):
    values = np.random.default_rng(0).normal(size=(99, names.count(",") + 1))
    log = write_table(tmp_path / "log.csv", np.arange(99) / 25, values, f"time,{names}")
    write_page([Detection(str(log), "a", 1, 2, 1)], tmp_path / "page.html", threshold=0.5)
    [clip] = (file := data_of(tmp_path / "page.html")["files"][str(log)])["clips"]
    assert [line["name"] for line in clip["lanes"][0]["lines"] if file["isPose"]] == parts


def test_a_page_holds_only_so_much_sound(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_SOUND_SECONDS", 9)
    silence = str(write_sound(tmp_path / "a.wav", np.zeros(80_000), 8000))
    found = [Detection(silence, "x", n, n + 1, 0.9) for n in range(9)]  # each in a view of 4 s
    assert "the 2 most doubtful of 9" in write_page(found, tmp_path / "a.html", threshold=0.5)[2]
    with pytest.raises(InputError, match="lies outside"):
        write_page([Detection(silence, "x", 20, 21, 1)], tmp_path / "a.html", threshold=0.5)
