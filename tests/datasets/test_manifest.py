import io

import pytest

from unburst.datasets import Detection, InputError, InputWarning, read_dataset, write_detections

HEADER = "path,label,start,end\n"
CLEAN = HEADER + "clips/a.mp4,wave,1.5,62.5\nclips/b.mp4,,,\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in ("clips/a.mp4", "clips/b.mp4", "é!@(#).mp4"):
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        recordings = read_dataset(tmp_path / "m.csv").recordings
        return [(item.path.name, [event[:3] for event in item.events]) for item in recordings]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".5", ",5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1.5,62.5", '"1,5","62,5"'),
        CLEAN.replace(HEADER, "Path,Label,START,End\n"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",,,", ""),
        "My annotations, second pass\n\n" + CLEAN,
        CLEAN.replace("/", "\\"),
        CLEAN.replace(HEADER, "Video, Label, Start time, Stop (s)\n"),
        CLEAN.replace("1.5,62.5", "0:01.5,00:01:02.5"),
        "end,note,label,path,start\n62.5,ok,wave,clips/a.mp4,1.5\n,,,./clips/b.mp4,\n",
    ],
)
def test_as_people_save_it(read, text):
    assert read(text) == [("a.mp4", [("wave", 1.5, 62.5)]), ("b.mp4", [])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row with a 'path' or 'label' column"),
        (HEADER, "no rows"),
        (CLEAN.replace("path", "film"), "no path column among film,label,start,end; .* needs path"),
        (CLEAN.replace("end", "end,xmin"), "no ymin or xmax or ymax column"),
        (CLEAN.replace("end", "end,End"), "two columns are named 'end'"),
        (CLEAN.replace("1.5", "1,5"), "line 2: 5 cells under 4 columns"),
        (CLEAN.replace("1.5,62.5", '1,"1,234"'), "decimals or thousands"),
        ("path;label;start;end\nclips/a.mp4;wave;1,5;1.234\n", "different decimal marks"),
        (CLEAN.replace("wave", ""), "line 2: times but no label"),
        (CLEAN.replace("62.5", ""), "line 2: end '' is not a time"),
        (CLEAN.replace("1.5", "nan"), "line 2: start 'nan' is not a time"),
        (CLEAN.replace("wave", '"wave'), "line 2: .*quote"),
        ("path,label,start,end,group\nclips/a.mp4,,,,x\nclips/a.mp4,,,,y\n", "groups 'x' and 'y'"),
    ],
)
def test_mistake_is_named(read, text, message):
    with pytest.raises(InputError, match=f"m.csv.*{message}"):
        read(text)


def test_every_bad_row_is_reported(read):
    with pytest.raises(InputError) as raised:
        read(HEADER + "clips/a.mp4,wave,5,2\n\nclips/c.mp4,wave,1,2\n,wave,1,2\n")
    first, second, third = str(raised.value).splitlines()
    assert "line 2: the end 2 is before the start 5" in first
    assert "line 4: no file 'clips/c.mp4'" in second
    assert "line 5: the path is empty" in third


def test_labels_that_differ_only_in_case(read):
    with pytest.warns(InputWarning, match="'Wave' and 'wave' count as two"):
        read(CLEAN + "clips/a.mp4,Wave,70,71\n")


def test_accents_need_utf8(read):
    text = HEADER + "é!@(#).mp4,café,1,2\n"
    assert read(text) == [("é!@(#).mp4", [("café", 1, 2)])]
    with pytest.raises(InputError, match="UTF-8"):
        read(text, "cp1252")


@pytest.mark.parametrize(("times", "cause"), [("1.5,62.5", "repeats line 2"), ("3,3", "no length")])
def test_useless_event_is_left_out(read, times, cause):
    with pytest.warns(InputWarning, match=f"line 4.*{cause}"):
        assert read(CLEAN + f"clips/a.mp4,wave,{times}\n") == read(CLEAN)


@pytest.mark.parametrize("label", ["=SUM(A1)", "@x", "-a", "'=x", "a,b", 'a "b"', "$x^2", "-1"])
def test_label_stays_text_and_reads_back(read, label):
    written = io.StringIO()
    write_detections([Detection("clips/a.mp4", label, 1.0, 2.0, -0.5)], written)
    assert not written.getvalue().split("a.mp4,")[1].startswith(("=", "@", "-a"))
    assert read(written.getvalue()) == [("a.mp4", [(label, 1.0, 2.0)])]


@pytest.mark.parametrize(
    "times",
    ["120,180", "2027-03-01 08:02:00,2027-03-01T08:03:00", "08:02,08:03", "08:02:00,08:03:00"],
)
def test_timestamps_are_put_on_the_tables_clock(read, tmp_path, times):
    rows = "".join(f"2027-03-01 08:{minute:02}:00,{minute % 3}\n" for minute in range(9))
    (tmp_path / "log.csv").write_text("time,x\n" + rows)
    assert read(f"{HEADER}log.csv,walk,{times}\n") == [("log.csv", [("walk", 120, 180)])]
