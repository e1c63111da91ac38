import json
import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from surveys import read, write, write_silence

import unburst
from unburst import InputError, InputWarning

FOUND, VERDICTS = "path,label,start,end,score", "path,label,start,end,verdict"
BOXES = "path,label,xmin,ymin,xmax,ymax"

pytestmark = pytest.mark.filterwarnings("ignore::unburst.InputWarning")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counted(*verdicts):
    """The events that remain of three detections, after a file for each list of rows."""
    write_silence("a.wav", 60)
    write("found.csv", FOUND, "a.wav,x,1,2,0.9", "a.wav,x,11,12,0.8", "a.wav,y,21,22,0.7")
    for n, rows in enumerate(verdicts):
        write(f"{n}.csv", VERDICTS, *(f"a.wav,{row}" for row in rows))
    counts = unburst.count("found.csv", [f"{n}.csv" for n in range(len(verdicts))])
    assert counts.table["count"].sum() == len(counts.events)
    assert counts.table["checked"].sum() == sum(each.score == 1 for each in counts.events)
    return [f"{e.label},{e.start:g},{e.end:g}{'!' * (e.score == 1)}" for e in counts.events]


@pytest.mark.parametrize(
    ("verdicts", "events"),
    [
        ([], "x,1,2 x,11,12 y,21,22"),
        ([["x,1,2,yes", "x,11,12,no"]], "x,1,2! y,21,22"),
        ([["x,1.2,2.4,yes", "x,40,41,yes"]], "x,1.2,2.4! x,11,12 y,21,22 x,40,41!"),
        ([["x,1.4,1.5,yes"]], "x,1.4,1.5! x,11,12 y,21,22"),
        ([["x,0,13,yes"]], "x,0,13! y,21,22"),
        ([["z,1,2,yes"]], "z,1,2! x,11,12 y,21,22"),
        ([["z,1.3,2,yes", "y,11,12,no"]], "x,1,2 z,1.3,2! x,11,12 y,21,22"),
        ([[",10,30,no", "x,1,2,unsure"]], "x,1,2"),
        ([[",0,11.6,complete", "y,5,6,yes"]], "y,5,6! y,21,22"),
        ([[",0,11.4,complete"]], "x,11,12 y,21,22"),
        ([["x,0,60,complete"]], "y,21,22"),
        ([[",,,complete", "x,5,6,yes"]], "x,5,6!"),
        ([[",0,30,complete", "x,5,6,yes", "x,5.2,6.2,yes"]], "x,5,6! x,5.2,6.2!"),
        ([["x,1,2,yes", "x,1.1,2.1,yes"]], "x,1.1,2.1! x,11,12 y,21,22"),
        ([["x,1,2,yes"], ["x,1,2,no"]], "x,11,12 y,21,22"),
        ([["x,1,2,no"], ["x,1,2,yes"]], "x,1,2! x,11,12 y,21,22"),
        ([["x,1,2,yes"], ["x,1.2,2.2,yes"]], "x,1.2,2.2! x,11,12 y,21,22"),
        ([["x,1.2,2.2,yes"], ["x,1,2,yes"]], "x,1.2,2.2! x,11,12 y,21,22"),
        ([["x,1.2,2.2,yes"], ["x,1,2,yes"], ["x,11,12,no"]], "x,1.2,2.2! y,21,22"),
        ([["x,1.2,2.2,yes"], ["x,1.2,2.2,undone", "x,1,2,yes"]], "x,1,2! x,11,12 y,21,22"),
        ([["x,1,2,yes"], ["z,1,2,yes"]], "z,1,2! x,11,12 y,21,22"),
        ([["z,1,2,yes"], ["x,1,2,yes"]], "x,1,2! x,11,12 y,21,22"),
        ([["x,1,2,yes"], [",0,10,complete", "x,1,6,yes"]], "x,1,6! x,11,12 y,21,22"),
        ([[",0,10,complete", "x,1,6,yes"], ["x,1,2,yes"]], "x,1,6! x,11,12 y,21,22"),
        ([["x,1,2,yes"], [",,,complete", "x,1.2,2.2,yes"]], "x,1.2,2.2!"),
        ([[",,,complete", "x,1,2,yes", "x,1,3,yes"], ["x,1,3,yes"]], "x,1,2! x,1,3!"),
        ([["x,1,2,yes"], ["x,1,2,undone"], ["x,11,12,"]], "x,1,2 x,11,12 y,21,22"),
    ],
)
def test_verdicts_overrule_the_model(verdicts, events):
    assert counted(*verdicts) == events.split()


def test_two_detected_labels_of_one_window_can_both_be_accepted():
    counted(["x,1,2,yes"], ["y,1,2,yes"])
    write("found.csv", FOUND, "a.wav,x,1,2,0.9", "a.wav,y,1,2,0.8")
    assert unburst.count("found.csv", ["0.csv", "1.csv"]).table["checked"].tolist() == [1, 1]


def test_verdicts_follow_a_copied_folder_but_not_a_namesake():
    write_silence("old/a.wav", 60)
    write_silence("old/b.wav", 60)
    write("old/v.csv", VERDICTS, "a.wav,x,1,2,no", "b.wav,x,1,2,no")
    shutil.copytree("old", "new")
    write_silence("new/b.wav", 61)
    write("new/found.csv", FOUND, "a.wav,x,1,2,0.9", "b.wav,x,1,2,0.9")
    with pytest.warns(InputWarning, match=r"b\.wav: not searched"):
        assert unburst.count("new/found.csv", "old/v.csv", by="file").table["count"].tolist() == [
            0,
            1,
        ]


def test_marks_that_cannot_be_meant_are_named():
    with pytest.raises(InputError, match=r"0\.csv, line 2: lies outside a\.wav"):
        counted(["x,1000,2000,yes"])
    with pytest.warns(InputWarning, match="the model has no label 'X'"):
        counted(["X,1,2,no"])
    shutil.copy("found.csv", "copy.csv")
    with pytest.raises(InputError, match=r"copy\.csv: has scores but no verdicts"):
        unburst.count("found.csv", "copy.csv")


def test_an_accepted_box_leaves_its_crowded_neighbour():
    Image.new("RGB", (200, 100)).save("a.png")
    rows = "a.png,cell,10,10,50,50,0.9", "a.png,cell,30,30,45,45,0.8", "a.png,cell,90,10,130,50,0.8"
    write("found.csv", f"{BOXES},score", *rows)
    write("v.csv", f"{BOXES},verdict", "a.png,cell,10,10,50,50,yes", "a.png,cell,100,20,120,40,yes")
    counts = unburst.count("found.csv", "v.csv")
    assert [each.xmin for each in counts.events] == [10, 30, 100]
    counts.save("counts.csv")
    assert Path("counts.csv").read_text().splitlines()[1] == "cell,3,2,,,"
    counts.save_events("checked.json")
    assert len(json.loads(Path("checked.json").read_text())["annotations"]) == 3


def test_days_and_hours_have_their_searched_time_and_zeros(told):
    write_silence("north/AM1_20270511_233000.wav", 5400)
    write_silence("south/SM_20270512$060000.wav", 900)
    first = "north/AM1_20270511_233000.wav"
    rows = f"{first},=x,10,12,1", f"{first},=x,1799.5,1801,1", "south/SM_20270512$060000.wav,,,,"
    write("found.csv", FOUND, *rows)
    status, out, _ = told("count", "found.csv", "--by", "folder,day,hour", "-o", "counts.csv")
    assert (status, "files' names (no time zone stated)" in out) == (0, True)
    assert Path("counts.csv").read_text().splitlines() == [
        "folder,day,hour,label,count,checked,duration,hours,per_hour",
        "north,2027-05-11,23,'=x,1,0,2.0,0.5,2.0",
        "north,2027-05-12,0,'=x,1,0,1.5,1.0,1.0",
        "south,2027-05-12,6,'=x,0,0,0.0,0.25,0.0",
    ]
    shifted = unburst.count("found.csv", by="hour", shift=0.5).table
    assert shifted[["hour", "count", "hours"]].to_numpy().tolist() == [
        [0, 2, 1],
        [1, 0, 0.5],
        [6, 0, 0.25],
    ]


def chunk(name, text):
    return name + len(text).to_bytes(4, "little") + text + bytes(len(text) % 2)


@pytest.mark.parametrize(
    ("tail", "hour", "clock"),
    [
        (chunk(b"guan", b"GUANO|Version: 1.0\nTimestamp: 2027-03-04T21:00:05-05:00\n"), 21, "-05"),
        (chunk(b"odd ", b"x") + chunk(b"guan", b"Timestamp:2027-03-04T22:10:00\0"), 22, "no time"),
        (chunk(b"LIST", b"INFOICMT....Recorded at 04:00:00 04/03/2027 (UTC+5:30) by"), 4, "05:30"),
        (chunk(b"LIST", b"INFOICMT....Recorded at 05:00:00 04/03/2027 (UTC) by"), 5, "(UTC)"),
        (chunk(b"guan", b"Timestamp: 2027-33-44"), 9, "files' names"),
    ],
)
def test_metadata_comes_before_the_name(tail, hour, clock):
    write_silence("20270304_090000.wav", 10, tail)
    write("found.csv", FOUND, "20270304_090000.wav,x,1,2,1")
    counts = unburst.count("found.csv", by="day,hour")
    assert counts.table[["day", "hour"]].to_numpy().tolist() == [["2027-03-04", hour]]
    assert clock in str(counts)


def test_photos_and_tables_tell_their_own_time():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2027:06:01 17:30:00"
    Image.new("RGB", (60, 60)).save("a.jpg", exif=exif)
    write("boxes.csv", f"{BOXES},score", "a.jpg,deer,5,5,30,30,1")
    assert unburst.count("boxes.csv", by="hour").table["hour"].tolist() == [17]

    times = (datetime(2027, 6, 1, 23, 59) + timedelta(seconds=n) for n in range(180))
    write("log.csv", "time,a", *(f"{time},{n % 7}" for n, time in enumerate(times)))
    write("found.csv", FOUND, "log.csv,x,100,110,1")
    table = unburst.count("found.csv", by="day").table
    assert table[["day", "count"]].to_numpy().tolist() == [["2027-06-01", 0], ["2027-06-02", 1]]
    np.testing.assert_allclose(table["hours"] * 3600, [60, 120], atol=1)


def test_a_missing_start_is_asked_for():
    write_silence("12345678_123456.wav", 10)
    write("found.csv", FOUND, "12345678_123456.wav,x,1,2,1")
    with pytest.raises(InputError, match=r"123456.wav: no date.*--starts"):
        unburst.count("found.csv", by="day")
    write("starts.csv", "path;start time", "12345678_123456.wav;2027-01-02 03:04")
    assert unburst.count("found.csv", by="hour", starts="starts.csv").table["hour"].tolist() == [3]
    for start, cause in (("2027-01-02", "is not a date and time"), ("1/2/2027 3:04", "may have")):
        write("starts.csv", "path,start_time", f"12345678_123456.wav,{start}")
        with pytest.raises(InputError, match=f"line 2: '{start}' {cause}"):
            unburst.count("found.csv", by="hour", starts="starts.csv")
    table = unburst.count("found.csv", by="day", starts="starts.csv", date_order="dmy").table
    assert table["day"].tolist() == ["2027-02-01"]


@pytest.fixture
def searched(sensors, told):
    """Two logs with events, one without, and one that cannot be read."""
    Path("logs").mkdir()
    for name in ("test0.csv", "test1.csv"):
        Path("logs", name).write_bytes((sensors / name).read_bytes())
    lines = (sensors / "test0.csv").read_text().splitlines()
    write("logs/short.csv", *lines[:26])
    write("logs/broken.csv", "time,other", "0,1", "1,2")
    return lambda *more: told(
        "predict", sensors / "model.unburst", "logs", "-o", "found.csv", *more
    )


def test_a_failed_file_is_no_zero_and_an_empty_one_is(searched, told):
    assert searched("--summary", "summary.csv")[0] == 2
    os.renames("logs", "moved/logs")
    for name in ("found.csv", "found.csv.review.json"):
        os.rename(name, f"moved/{name}")
    status, _, [warning] = told("count", "moved/found.csv", "--by", "file", "-o", "counts.csv")
    assert (status, "failed on logs/broken.csv" in warning) == (0, True)
    rows = read("counts.csv")
    assert [row["count"] for row in rows if row["file"] == "logs/short.csv"] == ["0", "0"]
    for row in rows:
        samples = len(read(f"moved/{row['file']}"))
        assert float(row["hours"]) == pytest.approx(samples / 50 / 3600)
    assert [(row["file"], row["label"], row["count"]) for row in rows] == [
        (row["path"], row["label"], row["count"]) for row in read("summary.csv")
    ]


def test_weak_candidates_do_not_count(searched, sensors):
    searched()
    expected = unburst.count("found.csv").table
    with open("found.csv", "a") as file:
        file.write("logs/test0.csv,tilt,0,0.5,0.01\n")
    assert unburst.count("found.csv").table.equals(expected)
    files = [f"logs/{name}.csv" for name in ("short", "test0", "test1")]
    assert unburst.count(unburst.load(sensors / "model.unburst").predict(files)).table.equals(
        expected
    )


def test_a_file_that_was_searched_twice_counts_once(searched, sensors, told):
    searched()
    expected = unburst.count("found.csv").table
    told("predict", sensors / "model.unburst", "logs", "./logs/test0.csv", "-o", "twice.csv")
    sample = unburst.audit("twice.csv", size=5000)
    assert len({each[:2] for each in sample.stretches}) == len(sample.stretches)
    assert unburst.count("twice.csv", audit=sample).table[expected.columns].equals(expected)


def test_an_audit_can_use_the_detections_that_a_new_search_has_replaced(searched):
    searched()
    sample, expected = unburst.audit("found.csv"), unburst.count("found.csv", by="file").table
    searched("--top", 1)
    assert unburst.count("found.csv").table["count"].sum() < expected["count"].sum()
    assert unburst.count("found.backup-1.csv", by="file").table.equals(expected)
    assert unburst.audit("found.backup-1.csv") == sample


def test_verdicts_may_be_typed_into_the_detections(searched, told):
    searched()
    before = unburst.count("found.csv").table
    header, first, second, *rest = Path("found.csv").read_text().splitlines()
    write("found.csv", f"{header},verdict", f"{first},no", f"{second},yes", *rest)
    command = "count", "found.csv", "-o", "counts.csv", "--plot", "counts.png", "--events"
    assert told(*command, "checked.csv")[0] == 0
    after = read("counts.csv")
    assert sum(int(row["count"]) for row in after) == before["count"].sum() - 1
    assert [float(row["hours"]) for row in after] == before["hours"].tolist()
    assert read("checked.csv")[0]["score"] == "1.0"
    for by in ("file", "folder", "file"):  # each run may replace the files of the one before
        assert told(*command, "labels", "--format", "audacity", "--by", by)[0] == 0
    assert sorted(file.stem for file in Path("labels").glob("*.txt")) == ["short", "test0", "test1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o found.csv", "also an input"),
        ("v.csv -o c.csv --events v.csv", "holds annotations"),
        ("-o c.xlsx", "name a .csv file"),
        ("-o c.csv --events c.csv", "two options"),
        ("-o c.csv --plot c.txt", "not a picture"),
        ("-o c.csv --by site", "--by takes"),
        ("-o c.csv --by day", "--starts"),
        ("-o c.csv --audit v.csv", "not a sample"),
        ("boxes.csv -o c.csv", "boxes in images"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(told, options, message):
    counted(["x,1,2,yes"])
    os.rename("0.csv", "v.csv")
    write("boxes.csv", BOXES, "a.wav,x,2,2,30,30")
    before = sorted(os.listdir())
    status, out, lines = told("count", "found.csv", *options.split())
    [line] = [each for each in lines if not each.startswith("warning")]
    assert (status, out, sorted(os.listdir()), message in line) == (2, "", before, True)


def test_the_plot_has_rates_for_each_site_and_gaps():
    for name in ("a/20270511_060000.wav", "a/20270513_060000.wav", "$b^$/20270511_080000.wav"):
        write_silence(name, 900)
    rows = "a/20270511_060000.wav,$x^,1,2,1", "a/20270513_060000.wav,,,,"
    write("found.csv", FOUND, *rows, "$b^$/20270511_080000.wav,$x^,1,2,1")
    figure = unburst.count("found.csv").plot()
    figure.savefig("counts.png")
    hours, days = ([line.get_ydata() for line in axes.lines] for axes in figure.axes)
    assert (hours[0][8], hours[1][6], np.isfinite(hours).sum()) == (4, 2, 2)
    np.testing.assert_array_equal(days, [[4, np.nan, np.nan], [4, np.nan, 0]])
