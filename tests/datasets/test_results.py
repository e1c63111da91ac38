import json
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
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
from unburst.datasets.folders import without_shared_folders
from unburst.datasets.outputs import check_replaceable, note_results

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
        note_results(texts, output, format, searched, axes)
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
    assert len(texts := save(found, output, format, files)) == len(files)
    expected = {Path(f).resolve(): [("x", n, 9)] * (n < 2) for n, f in enumerate(files)}
    assert read_back(list(texts)) == expected
    assert output == "d" or read_back(output) == expected


def test_tools_own_layouts():
    found = [Detection("d/a.wav", "b", 3, 4, 0.5), Detection("d/a.wav", "a", 1, 2.5, 0.25)]
    assert save(found, None, "audacity") == {None: "1.000000\t2.500000\ta\n3.000000\t4.000000\tb\n"}
    header, first, _ = save(found, None, "raven", rate=8000)[None].splitlines()
    assert header.startswith("Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq")
    assert header.endswith("\tBegin Path\tFile Offset (s)")
    sound = Path("d/a.wav").absolute()
    assert first == f"1\tSpectrogram 1\t1\t1\t2.5\t0.0\t4000.0\ta.wav\ta\t0.25\t{sound}\t1"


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


FOUND = [Detection("d/a.wav", "x", 5, 6, 0.5)]
TRACK = "1\t2\tx\n"
TABLE = "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\tScore\n1\t1\t2\tx\t5\n"


@pytest.mark.parametrize("format", ["audacity", "raven"])
@pytest.mark.parametrize("output", ["d", "d/results/"])
def test_results_in_a_labelled_folder_are_not_learned(format, output):
    write(Path("d"), {"a_labels.txt": TRACK})
    save(FOUND, output, format, ["d/a.wav", "d/b.wav"])
    with pytest.warns(InputWarning) as told:
        assert read_back("d") == {Path("d/a.wav").resolve(): [("x", 1, 2)]}
    results, unlabelled = (str(each.message) for each in told)
    assert "and 1 more: results of predict" in results
    assert "b.wav: no label file" in unlabelled  # its empty result does not make it background


@pytest.mark.parametrize(
    ("output", "format"), [("d", "audacity"), ("d", "raven"), ("d/a.txt", "audacity")]
)
def test_results_alone_do_not_label_a_folder(output, format):
    save(FOUND, output, format)
    Path("d").rename("moved")
    with pytest.raises(InputError, match="found no labels, only results of predict"):
        read_dataset("moved")


@pytest.mark.parametrize("name", ["found.csv", "labels.csv"])
def test_a_table_of_results_in_a_folder_is_not_learned(name):
    write(Path("d"), {"a.txt": TRACK})
    save(FOUND, f"d/{name}")
    assert list(read_back("d").values()) == [[("x", 1, 2)]]


def test_results_leave_class_folders_and_boxes_alone():
    files = ["d/cat/a.wav", "d/dog/b.wav"]
    save([Detection(name, "x", 1, 2, 0) for name in files], "d", "audacity", files)
    assert [each.labels for each in read_dataset("d").recordings] == [("cat",), ("dog",)]
    picture("e/a.jpg")
    write(Path("e"), {"a.txt": "0 0.5 0.5 0.5 0.5\n"})
    save([BoxDetection("e/a.jpg", "cat", 1, 2, 30, 40, 0.5)], "e/f.json", None, ["e/a.jpg"], "xy")
    assert list(read_back("e").values()) == [[("0", 50, 25, 150, 75)]]


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("d/a.txt", TRACK, "audacity"),
        ("labels/a.txt", "", "audacity"),
        ("d/a.Table.1.selections.txt", TABLE, "raven"),
        ("d/a.txt", TRACK, "csv"),
        ("d/a.txt", "", "vtt"),
        ("d/a_annotations.csv", "name,start_seconds,stop_seconds\nx,1,2\n", "csv"),
        ("d/e.csv", "Behavior,Start (s),Stop (s)\nx,1,2\n", "csv"),
        ("d/m.csv", "Filename;Label;Start;End\na.wav;x;1;2\n", "csv"),
        ("d/m.csv", "path,label,start,end,score,correct\na.wav,x,1,2,0.5,no\n", "csv"),
        ("d/m.csv", "path,label,start,end,score,verdict\na.wav,x,1,2,0.5,no\n", "csv"),
        ("d/log.csv", "time,x\n0,1\n1,2\n", "csv"),
        ("d/p.txt", "0 0.5 0.5 0.1 0.1\n", "csv"),
        ("d/t.json", '{"database": {"a": {}}}', "activitynet"),
        ("d/t.json", coco("a.jpg"), "activitynet"),
    ],
)
def test_results_never_replace_labels(name, text, format):
    write(Path(), {name: text})
    outputs = [name, Path(name).parent] if format in ("audacity", "raven") else [name]
    for output in outputs:
        with pytest.raises(InputError, match="holds annotations or samples"):
            save(FOUND, output, format)


@pytest.mark.parametrize(
    ("output", "format"),
    [("d", "audacity"), ("d", "raven"), ("d", "vtt"), ("f.csv", None), ("f.json", None)],
)
def test_results_replace_results(output, format):
    for found in ([], FOUND, []):
        [path] = save(found, output, format)
        check_replaceable(path)


def test_a_corrected_result_is_a_label_file():
    save(FOUND, "far/away/", "audacity")
    Path("far/away/a.txt").write_text(TRACK)
    assert read_back("far") == {Path("d/a.wav").resolve(): [("x", 1, 2)]}
    with pytest.raises(InputError, match="holds annotations"):
        save(FOUND, "far/away/", "audacity")


def test_folders_on_two_drives():
    def inner(*folders):
        return [
            each.as_posix() for each in without_shared_folders([*map(PureWindowsPath, folders)])
        ]

    assert inner("C:/x/a", "D:/x/a", "//nas/birds/a") == ["C/x/a", "D/x/a", "nas_birds/a"]
    assert inner("C:/x/a", "C:/x/b/c", "C:/x") == ["a", "b/c", "."]


def test_a_run_that_is_stopped_leaves_no_result_to_be_learned():
    save(FOUND, "d", "audacity")
    note_results({Path("d/a.txt"): TRACK}, "d", "audacity", [Searched("a", Path("d/a.wav"))], "t")
    with open("d/.unburst-results.jsonl", "a") as listed:
        listed.write('\n["b.txt", "12')
    save([], "d", "audacity", ["d/b.wav"])
    with pytest.raises(InputError, match="only results of predict"):
        read_dataset("d")
