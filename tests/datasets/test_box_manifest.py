import io
from pathlib import Path

import pytest

from unburst.datasets import (
    Box,
    BoxDetection,
    BoxEvent,
    BoxEventDetection,
    Detection,
    Event,
    InputError,
    InputWarning,
    read_dataset,
    read_windows,
    write_detections,
)

HEADER = "path,label,xmin,ymin,xmax,ymax\n"
CLEAN = HEADER + "a.jpg,cat,10,20.5,30,40\nb.jpg,,,,,\n"


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.jpg", "b.jpg"):
        Path(name).touch()

    def save(text):
        Path("m.csv").write_text(text)
        return "m.csv"

    return save


def events(manifest):
    return [recording.events for recording in manifest.recordings]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".5", ",5"),
        "Path,Width,Height,Label,XMax,YMax,XMin,YMin\na.jpg,99,99,cat,30,40,10,20.5\nb.jpg\n",
    ],
)
def test_boxes(save, text):
    manifest = read_dataset(save(text))
    assert manifest.axes == "xy"
    assert events(manifest) == [[Box("cat", 10, 20.5, 30, 40, line=2)], []]
    assert manifest.where(manifest.recordings[0], events(manifest)[0][0]) == "m.csv, line 2"


def test_boxes_in_time(save):
    manifest = read_dataset(save(HEADER[:-1] + ",start,end\na.jpg,cat,10,20,30,40,0.5,1:02\n"))
    assert manifest.axes == "txy"
    assert events(manifest) == [[BoxEvent("cat", 0.5, 62, 10, 20, 30, 40, line=2)]]


def test_difficult(save):
    rows = [f"a.jpg,cat,0,0,9,{n + 5},{flag}\n" for n, flag in enumerate(["1", "TRUE", "0", ""])]
    (boxes,) = events(read_dataset(save(HEADER[:-1] + ",difficult\n" + "".join(rows))))
    assert [box.difficult for box in boxes] == [True, True, False, False]


@pytest.mark.parametrize("times", ["", "start,end,"])
@pytest.mark.parametrize(
    "columns",
    [
        "xmin",
        "xmin,ymin,xmax",
        "xmin,ymin,width,height",
        "x1,y1,x2,y2",
        "x,y,width,height",
        "x,y,w,h",
        "Left,Top,Right,Bottom",
        "left,top",
        "x_min,y_min,x_max,y_max",
        "xmin (px),ymin (px),xmax (px),ymax (px)",
        "bbox_x,bbox_y,bbox_width,bbox_height",
        "x_center,y_center,w,h",
        "x_start,y_start,x_end,y_end",
        "xtl,ytl,xbr,ybr",
        "bbox",
        "bbox-0,bbox-1,bbox-2,bbox-3",
    ],
)
def test_misnamed_boxes_are_not_passed_over(save, times, columns):
    save(f"path,label,{times}{columns}\na.jpg,cat\n")
    with pytest.raises(InputError, match=f"m.csv: no .*ymax column.* needs path,label,{times}xmin"):
        read_dataset("m.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("30", "5"), "line 2: xmax 5 is below xmin 10"),
        (CLEAN.replace("40", "5"), "line 2: ymax 5 is below ymin 20.5"),
        (CLEAN.replace("30", ""), "line 2: xmax '' is not a number"),
        (CLEAN.replace("30", "0:30"), "line 2: xmax '0:30' is not a number"),
        (HEADER.replace(",", ";") + "a.jpg;cat;1.100;200;1.500;400\n", "decimals or thousands"),
        (CLEAN.replace("cat", ""), "line 2: corners but no label"),
        (HEADER[:-1] + ",difficult\na.jpg,cat,1,2,3,4,very\n", "line 2: difficult 'very'"),
        (HEADER + "a.jpg,cat,0.1,0,0.5,1\nb.jpg,cat,-0.01,0.2,1.02,0.4\n", "fractions"),
        (HEADER[:-1] + ",start,end\na.jpg,cat,0.1,0,0.5,1,20,30\n", "fractions"),
    ],
)
def test_mistake_is_named(save, text, message):
    with pytest.raises(InputError, match=f"m.csv.*{message}"):
        read_dataset(save(text))


@pytest.mark.parametrize(
    ("corners", "cause"), [("10,20.5,30,40", "repeats line 2"), ("5,7,9,7", "has no area")]
)
def test_useless_box_is_left_out(save, corners, cause):
    with pytest.warns(InputWarning, match=f"line 4: the box {cause}"):
        manifest = read_dataset(save(CLEAN + f"a.jpg,cat,{corners}\n"))
    assert events(manifest) == events(read_dataset(save(CLEAN)))


@pytest.mark.parametrize(
    ("axes", "found"),
    [
        ("t", Detection("a.jpg", "=x", 1, 2, 0.5)),
        ("xy", BoxDetection("a.jpg", "=x", 3, 4, 5, 6, 0.5)),
        ("txy", BoxEventDetection("a.jpg", "=x", 1, 2, 3, 4, 5, 6, 0.5)),
    ],
)
def test_detections_read_back(save, axes, found):
    write_detections(iter([found]), written := io.StringIO())
    write_detections([], empty := io.StringIO(), axes)
    assert empty.getvalue() == written.getvalue().splitlines(keepends=True)[0]
    manifest = read_dataset(save(written.getvalue()))
    [[event]] = events(manifest)
    assert (manifest.axes, event.label, event.window) == (axes, "=x", found.window)


def test_detections_of_two_kinds_are_refused():
    mixed = [Detection("a", "x", 1, 2, 0.5), BoxDetection("a", "x", 3, 4, 5, 6, 0.5)]
    with pytest.raises(ValueError, match="different axes"):
        write_detections(mixed, io.StringIO())


def test_windows_need_no_label_and_keep_their_repeats(save):
    text = "path,start,end,score\na.jpg,1,2,high\nb.jpg,3,4,\na.jpg,1,2,0.5\nb.jpg,,,\n"
    expected = [[Event("", 1, 2, 2), Event("", 1, 2, 4)], [Event("", 3, 4, 3)]]
    assert events(read_windows(save(text))) == expected
    (boxes, _) = events(read_windows(save(CLEAN + "a.jpg,,1,2,3,4\n")))
    assert [box.label for box in boxes] == ["cat", ""]
    with pytest.raises(InputError, match="no start or end column"):
        read_windows(save("path\na.jpg\n"))
