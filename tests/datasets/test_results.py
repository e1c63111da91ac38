import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from test_benchmarks import write
from test_box_formats import coco, picture

from unburst.datasets import (
    BoxDetection,
    Detection,
    InputError,
    InputWarning,
    Searched,
    read_dataset,
    write_results,
)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def save(found, output, format=None, files=("d/a.wav",), axes="t", inputs=(), **facts):
    write(Path(), {name: "" for name in files if not Path(name).exists()})
    searched = [Searched(name, Path(name), **facts) for name in files]
    texts = write_results(found, output, format, searched, axes=axes, labels=["cat"], inputs=inputs)
    if output:
        write(Path(), texts)
    return texts


def read_back(source):
    recordings = read_dataset(source).recordings
    return {r.path.resolve(): [(e.label, *e.window) for e in r.events] for r in recordings}


@pytest.mark.parametrize("label", ["call", "=SUM(A1)", 'a, "b"', "é"])
@pytest.mark.parametrize(
    ("output", "format"),
    [
        ("found.csv", None),
        ("out/deep/found.tsv", None),
        ("d/found", None),
        ("d/a.txt", "audacity"),
        ("out/found.selections.txt", None),
        ("out/", "audacity"),
        ("out/", "raven"),
    ],
)
def test_results_read_back_from_where_they_are(output, format, label):
    save([Detection("d/a.wav", label, 1.5, 2.25, -0.5)], output, format)
    assert read_back(output) == {Path("d/a.wav").resolve(): [(label, 1.5, 2.25)]}


def test_names_change_only_where_they_must(tmp_path):
    def name(file, output):
        [text] = save([Detection(file, "x", 1, 2, 0)], output, files=[file]).values()
        return text.splitlines()[1].split(",")[0]

    (tmp_path / "far").mkdir()
    Path("link").symlink_to(tmp_path / "far")
    assert name("./d/a.wav", "found.csv") == name("./d/a.wav", None) == "./d/a.wav"
    assert name("d/a.wav", "link/found.csv") == "../work/d/a.wav"
    assert name(str(tmp_path / "a.wav"), "d/found.csv") == str(tmp_path / "a.wav")


@pytest.mark.parametrize("format", ["audacity", "raven"])
@pytest.mark.parametrize("files", [("d/a.wav", "d/a.flac", "d/b.wav"), ("d/x/a.wav", "d/y/a.wav")])
@pytest.mark.parametrize("output", ["d", "out"])
def test_a_file_for_each_recording(format, files, output):
    found = [Detection(name, "x", number, 9, 1) for number, name in enumerate(files[:2])]
    assert len(save(found, output, format, files)) == len(files)
    expected = {Path(f).resolve(): [("x", n, 9)] * (n < 2) for n, f in enumerate(files)}
    assert read_back(output) == expected


def test_tools_own_layouts():
    found = [Detection("d/a.wav", "b", 3, 4, 0.5), Detection("d/a.wav", "a", 1, 2.5, 0.25)]
    assert save(found, None, "audacity") == {None: "1.000000\t2.500000\ta\n3.000000\t4.000000\tb\n"}
    header, first, _ = save(found, None, "raven", rate=8000)[None].splitlines()
    assert header.startswith("Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq")
    assert first == "1\tSpectrogram 1\t1\t1\t2.5\t0.0\t4000.0\ta.wav\ta\t0.25"


def test_calendar_times_across_the_change_to_summer_time():
    origin = datetime(2027, 3, 28, 1, 59, 59, tzinfo=ZoneInfo("Europe/Berlin"))
    [text] = save([Detection("d/a.wav", "x", 0, 7201, 1)], "f.csv", origin=origin).values()
    assert text.endswith(",2027-03-28T01:59:59.000+01:00,2027-03-28T05:00:00.000+02:00\n")


def test_a_correction_of_the_timestamps_alone_is_told():
    Path("a.csv").write_text("time,a\n2027-01-01 09:00:00,1\n2027-01-01 09:00:09,2\n")
    found = [Detection("a.csv", "x", 1, 2, 1)]
    [text] = save(found, "f.csv", files=["a.csv"], origin=datetime(2027, 1, 1, 9)).values()
    assert list(read_back("f.csv").values()) == [[("x", 1, 2)]]
    Path("f.csv").write_text(text.replace("09:00:02", "09:00:05"))
    with pytest.warns(InputWarning, match="line 2: start_time and end_time differ"):
        read_back("f.csv")
    Path("f.csv").write_text(
        Path("f.csv").read_text().replace("start,end,", "").replace("1,2,", "")
    )
    assert list(read_back("f.csv").values()) == [[("x", 1, 5)]]


def test_calendar_times():
    origin = datetime(2027, 1, 1, 23, 59, 59, tzinfo=UTC)
    [text] = save([Detection("d/a.wav", "x", 0.5, 2, 1)], "f.csv", origin=origin).values()
    assert text == (
        "path,label,start,end,score,start_time,end_time\n"
        "d/a.wav,x,0.5,2,1,2027-01-01T23:59:59.500+00:00,2027-01-02T00:00:01.000+00:00\n"
    )
    assert list(read_back("f.csv").values()) == [[("x", 0.5, 2)]]


@pytest.mark.parametrize(
    ("output", "format", "axes", "message"),
    [
        *((f"a.{n}", None, "t", "not written in this") for n in ("MP4", "wav", "xlsx", "csv.gz")),
        ("a.csv", "raven", "t", "not a name for raven"),
        ("a.json", None, None, "cannot hold results for whole files"),
        ("a.vtt", None, "xy", "cannot hold results for boxes"),
        ("a.json", "coco", "t", "cannot hold results for events"),
        ("a.vtt", None, "t", "for one recording, not 2"),
        (None, "audacity", "t", "for one recording, not 2"),
        ("d", None, "t", "this is a folder"),
        (None, "praat", "t", "format must be one of"),
    ],
)
def test_wrong_output_is_refused(output, format, axes, message):
    with pytest.raises(InputError, match=message):
        save([], output, format, ["d/a.wav", "d/b.wav"], axes)


@pytest.mark.parametrize(("orientation", "box"), [(1, (20, 20, 80, 80)), (8, (20, 120, 80, 180))])
def test_coco_results_use_the_truths_ids(orientation, box):
    picture("d/a.jpg", orientation=orientation)
    write(Path(), {"d/truth.json": coco("a.jpg")})
    assert list(read_back("d/truth.json").values()) == [[("cat", *box)]]
    found = [BoxDetection("d/a.jpg", "cat", *box, 0.5)]
    [text] = save(found, "f.json", None, ["d/a.jpg"], "xy", ["d/truth.json"]).values()
    entry = {"image_id": 70, "category_id": 9, "bbox": [20, 20, 60, 60], "score": 0.5}
    assert json.loads(text) == [entry]
    truth = COCO("d/truth.json")
    evaluation = COCOeval(truth, truth.loadRes("f.json"), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


def test_coco_results_without_truth_are_a_data_set():
    files = ["d/a.jpg", "d/b.jpg"]
    picture(files[0]), picture(files[1])
    found = [BoxDetection("d/b.jpg", "cat", 1, 2, 30, 40, 0.5)]
    save(found, "out/f.json", None, files, "xy", size=(200, 100))
    assert list(read_back("out/f.json").values()) == [[], [("cat", 1, 2, 30, 40)]]
    assert COCO("out/f.json").getAnnIds(imgIds=2, catIds=1) == [1]
