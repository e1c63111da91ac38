import os
import shutil
import wave
from collections import Counter
from pathlib import Path

import pytest
from test_benchmarks import write

from unburst.datasets import InputError, InputWarning, detect_kind, list_files, read_dataset
from unburst.datasets.reading import Reading

pytestmark = pytest.mark.filterwarnings("error", "ignore:skipped.*not supported")

TRACK = "0.5\t1.5\tsong\n2\t3.25\tcall\n"
EVENTS = [("song", 0.5, 1.5), ("call", 2, 3.25)]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
TABLE = (
    f"{RAVEN}\tSpecies\n1\tSpectrogram 1\t1\t0.5\t1.5\t0\t9\tsong\n2\tW\t1\t2\t3.25\t0\t9\tcall\n"
)
DAS = "name,start_seconds,stop_seconds,channel\n"
BORIS = "Observation id,Media file name,Behavior,Behavior type,Start (s),Stop (s)\n"
STATES = BORIS + "one,C:\\films\\a.wav,song,STATE,0.5,1.5\none,C:\\films\\a.wav,call,STATE,2,3.25\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def events(recordings):
    return {r.path.as_posix(): [event[:3] for event in r.events] for r in recordings}


def read(files, source="d", part=None):
    write(Path(), files)
    return events(read_dataset(source, part).recordings)


def silence(name, seconds):
    Path(name).parent.mkdir(exist_ok=True)
    with wave.open(name, "wb") as file:
        file.setparams((1, 1, 1000, 0, "NONE", ""))
        file.writeframes(bytes(round(1000 * seconds)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", TRACK),
        ("a.wav.txt", "\ufeff\r\n" + TRACK.replace("\n", "\r\n\r\n")),
        ("a_labels.txt", TRACK.replace(".", ",")),
        ("a.txt", TRACK.replace("\n", "\n\\\t100.0\t900.0\n")),
        ("a.Table.1.selections.txt", TABLE),
        ("a.selections.txt", TABLE + "2\tSpectrogram 1\t2\t2\t3.25\t0\t9\tcall\n"),
        ("a.txt", TABLE.replace("Species", "Who").replace(".", ",")),
        ("a.csv", TABLE.replace("\t", ";")),
        ("a.audacity.txt", TRACK),
        ("a.txt", TABLE.replace("Species", "Occupancy\tWho").replace("\t9\t", "\t9\t0.5\t")),
        ("a.BirdNET.results.txt", TRACK.replace("\n", "\t0.91\n")),
        (
            "a.txt",
            TABLE.replace("\tsong\n", '\tsong\t"chip" call, 5"\n').replace("es\n", "es\tNotes\n"),
        ),
        ("a.txt", TABLE.replace("song", '"song"')),
        ("a.txt", TABLE.replace("Species", "channel\tSpecies").replace("\t9\t", "\t9\t1\t")),
        ("a.txt", TABLE.replace("Species", "Annotator\tWho").replace("\t9\t", "\t9\tAB\t")),
        (
            "a_annotations.csv",
            DAS + "song,0.5,1.5,-1\ncall,2,3.25,-1\nsine,,0,-1\npulse,nan,nan,-1\n",
        ),
        ("export.csv", STATES),
        ("export.tsv", STATES.replace(",", "\t").replace("file name", "file")),
        ("export.csv", STATES.replace("one,C:\\films\\a.wav", "a,NA")),
    ],
)
def test_label_file_beside_its_recording(name, text):
    files = {"d/a.wav": "", "d/a.npz": "", "d/notes.txt": "Birds.", f"d/{name}": text}
    assert read(files) == read({}, f"d/{name}") == {"d/a.wav": EVENTS}
    assert detect_kind(f"d/{name}") is None
    sounds = list_files(["d"], lambda path: path.suffix == ".wav")
    assert events(sounds) == events(list_files([f"d/{name}"])) == {"d/a.wav": EVENTS}


@pytest.mark.parametrize("source", ["d", "d/labels", "d/labels/a.txt"])
def test_labels_in_a_folder_of_their_own(source):
    assert read({"d/sound/a.flac": "", "d/labels/a.txt": TRACK}, source) == {
        "d/sound/a.flac": EVENTS
    }


def test_labels_of_a_table():
    files = {"d/a.csv": "time,x\n0,1\n1,2\n", "d/a.txt": "0.1\t0.2\t1\n"}
    assert read(files) == {"d/a.csv": [("1", 0.1, 0.2)]}
    assert [each.path.name for each in list_files(["d"])] == ["a.csv"]


def test_only_an_empty_label_file_makes_background():
    files = {"d/a.wav": "", "d/a.txt": TRACK, "d/b.wav": "", "d/b.txt": "", "d/c.wav": ""}
    with pytest.warns(InputWarning, match="skipped d.c.wav: no label file"):
        assert read(files) == {"d/a.wav": EVENTS, "d/b.wav": []}


def test_subfolders_split_the_recordings():
    files = {
        f"d/{part}/a.{n}": t for part in ("train", "test") for n, t in [("wav", ""), ("txt", TRACK)]
    }
    assert list(read(files, part="train")) == ["d/train/a.wav"]
    assert list(read({}, part="test")) == list(read({}, "d/test", "test")) == ["d/test/a.wav"]
    with pytest.warns(InputWarning, match="states no split, so all its 1 files are tested on"):
        read({}, "d/train", "test")


def test_a_stray_label_file_leaves_class_folders_alone():
    write(Path(), {f"d/{label}/{n}.wav": "" for label in "ab" for n in "12"} | {"d/a/1.txt": TRACK})
    with pytest.warns(InputWarning, match="1.txt: the folders are taken as classes"):
        assert read_dataset("d").axes is None
    shutil.rmtree("d/b")
    with pytest.warns(InputWarning, match="no label file"):
        assert read({"d/a/3.wav": ""}) == {"d/a/1.wav": EVENTS}


def test_events_without_names_are_of_one_kind():
    assert read({"d/a.wav": "", "d/a.txt": "1\t2\t\n3\t4\n"})["d/a.wav"] == [
        ("event", 1, 2),
        ("event", 3, 4),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\t1.4\tx\n2\t2.6\tx\n3\t9\tx\n20\t20\tx\n", [(19.7, 20.3)]),
        ("0.2\t0.2\tx\n7\t7\tx\n", [(0, 0.7), (6.5, 7.5)]),
        ("1\t1\tx\n1.2\t1.2\tx\n", [(0.95, 1.05), (1.15, 1.25)]),
    ],
)
def test_point_is_the_middle_of_an_event(text, expected):
    with pytest.warns(InputWarning, match="each point is taken as the middle of an event"):
        found = read({"d/a.wav": "", "d/a.txt": text})["d/a.wav"]
    assert [event[1:] for event in found[-len(expected) :]] == list(map(pytest.approx, expected))


def test_raven_table_over_several_files():
    rows = "1\tS\t1\t1\t2\t0\t9\ta.wav\t1\tx\n2\tS\t1\t63\t65\t0\t9\tb.wav\t3\tx\n"
    files = {"d/all.txt": f"{RAVEN}\tBegin File\tFile Offset (s)\tAnnotation\n{rows}"}
    found = read(files | {"d/a.wav": "", "d/b.wav": ""})
    assert found == {"d/a.wav": [("x", 1, 2)], "d/b.wav": [("x", 3, 5)]}


def test_boris_lists_the_files_of_an_observation():
    header = (
        "Observation id,Source,Time offset (s),Media duration (s),Behavior,Start (s),Stop (s)\n"
    )
    row = "o,player #1:/x/a.mp4;/x/b.mp4;/x/c.mp4|player #2:z.mp4,100,10;20;30|60,run,{},{}\n"
    files = dict.fromkeys(["d/a.mp4", "d/b.mp4", "d/c.mp4"], "")
    found = read(files | {"d/e.csv": header + row.format(112, 113) + row.format(128, 133)})
    assert found == {
        "d/a.mp4": [],
        "d/b.mp4": [("run", 2, 3), ("run", 18, 20)],
        "d/c.mp4": [("run", 0, 3)],
    }


def test_older_boris_needs_the_lengths_of_the_files():
    silence("d/b.wav", 10), silence("d/a.wav", 20)
    header = "Observation id,Media file,Total length,Behavior,Start (s),Stop (s)\n"
    first, second = "o,b.wav,30,run,1,2\n", "o,a.wav,30,run,14,15\n"
    found = read({"d/e.csv": header + second + first})
    assert found == {"d/b.wav": [("run", 1, 2)], "d/a.wav": [("run", 4, 5)]}
    with pytest.raises(InputError, match="lasts 30 s, but the files that it names last 20 s"):
        read({"d/e.csv": header + second})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.txt", TRACK, "no recording is named like it"),
        ("a.txt", TRACK + "5\t4\tx\n", "line 3: the end 4 is before the start 5"),
        ("a.txt", TRACK + "5 6 x\n", "line 3: start '5 6 x' is not a time"),
        ("a.txt", TRACK + "5\t6\n", "line 3: no label"),
        ("a.txt", f"{RAVEN}\tWho\tWhat\n1\tS\t1\t1\t2\t0\t9\tx\ty\n", "who or what may hold"),
        ("a.txt", f"{RAVEN}\tBy\tNo\n1\tS\t1\t1\t2\t0\t9\tAB\t7\n", "by or no may hold"),
        ("a.txt", f"{RAVEN}\tSpecies\tOK\n1\tS\t1\t1\t2\t0\t9\tx\tn\n", "name it verdict"),
        ("a.txt", f"{RAVEN}\tBegin File\n1\tS\t1\t1\t2\t0\t9\tb.wav\n", "no file 'b.wav'"),
        ("a_annotations.csv", DAS + "x,2,1,-1\n", "line 2: the end 1 is before"),
        ("a_annotations.csv", "name,start_seconds,stop_seconds,ok\nx,1,2,no\n", "name it verdict"),
        ("e.csv", STATES.replace("a.wav", "b.wav"), "no file .*b.wav"),
        ("e.csv", "Time,Media file path,Behavior,Status\n1,a.wav,x,START\n", "aggregated events"),
        ("a.TextGrid", "", "Praat's TextGrid is not supported"),
        ("a.eaf", "", "ELAN's .eaf is not supported"),
    ],
)
def test_mistake_is_named(name, text, message):
    for source in ("d", f"d/{name}"):
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read({"d/a.wav": "", f"d/{name}": text}, source)


def test_mistyped_track_is_not_passed_over():
    files = {"d/a.wav": "", "d/a.txt": "1,2,song\n", "d/b.wav": "", "d/b.txt": TRACK}
    for source in ("d", "d/a.txt"):
        with pytest.raises(InputError, match=r"a\.txt, line 1: start '1,2,song' is not a time"):
            read(files, source)


def test_label_file_does_not_take_a_namesake_elsewhere():
    files = {"d/x/a.txt": TRACK, "d/x/b.wav": "", "d/x/b.txt": TRACK, "d/y/a.wav": ""}
    with pytest.raises(InputError, match="no recording is named like it"):
        read(files)


def test_sources_are_merged():
    manifest = "path,label,start,end\na.wav,song,0.5,1.5\na.wav,alarm,7,8\n"
    files = {
        "d/a.wav": "",
        "d/a.txt": TRACK,
        "d/m.csv": manifest,
        "e/m.csv": manifest,
        "e/a.wav": "",
    }
    write(Path(), files)
    dataset = read_dataset(["d/a.txt", "d/m.csv", "e/m.csv"])
    first, second = dataset.recordings
    assert [event[:3] for event in first.events] == [*EVENTS, ("alarm", 7, 8)]
    assert dataset.where(first, first.events[2]) == f"{Path('d/m.csv')}, line 3"
    assert (second.path, len(second.events)) == (Path("e/a.wav"), 2)
    assert [Path(each.name) for each in read_dataset(["d/m.csv", "e/m.csv"]).recordings] == [
        first.path,
        second.path,
    ]
    write(Path(), {"c.csv": "path,label\nd/a.wav,x\n"})
    with pytest.raises(InputError, match=r"labels events in time, but c\.csv labels whole files"):
        read_dataset(["d/m.csv", "c.csv"])


def test_real_files(data):
    shutil.copytree(data / "formats/labels", "d", copy_function=shutil.copyfile)
    Path("d").chmod(0o755)
    for name, seconds in (("180s", 179.96), ("360s", 359.96)):
        silence(f"d/video_test_25fps_{name}.mp4", seconds)
    names = ["audacity", "audacity_with_frequencies", "Recording_1_Segment_15"]
    with pytest.warns(InputWarning, match="each point|count as two labels"):
        found = read({f"d/{name}.wav": "" for name in names})
    assert [len(found[f"d/{name}.wav"]) for name in names] == [46, 160, 198]
    assert found["d/Recording_1_Segment_15.wav"][0] == ("BTNW", 0, 0.944951718)
    second = found["d/video_test_25fps_360s.mp4"]
    assert (len(second), second[0]) == (12, ("s", 47.805, 73.53))


SEQUENCE = "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tAnnotation"


def test_raven_selection_goes_on_into_the_next_files():
    rows = "\n1\t8\t23\ta.wav\t8\tx\n2\t16\t17\tb.wav\t6\ty\n3\t24\t25\tc.wav\t4\ty"
    assert read({"d/night.txt": SEQUENCE + rows} | {f"d/{n}.wav": "" for n in "abc"}) == {
        "d/a.wav": [("x", 8, 10)],
        "d/b.wav": [("x", 0, 10), ("y", 6, 7)],
        "d/c.wav": [("x", 0, 3), ("y", 4, 5)],
    }


def test_raven_selection_ends_in_a_file_with_no_row():
    silence("d/a.wav", 10), silence("d/b.wav", 10)
    table = SEQUENCE + "\tEnd File\n1\t8\t13\ta.wav\t8\tx\tb.wav"
    assert read({"d/night.txt": table}) == {"d/a.wav": [("x", 8, 10)], "d/b.wav": [("x", 0, 3)]}


@pytest.mark.parametrize("name", ["a.Table.1.selections.txt", "night.txt", "b.selections.txt"])
def test_raven_without_offsets_must_be_named_after_its_file(name):
    table = "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\n1\t7\t8\tb.wav"
    write(Path("d"), {name: table, "a.wav": "", "b.wav": ""})
    if name.startswith("b"):
        assert read({}, f"d/{name}") == {"d/b.wav": [("event", 7, 8)]}
    else:
        with pytest.raises(InputError, match="add Raven's measurement File Offset"):
            read({})


def test_raven_table_with_verdicts():
    rows = "".join(f"\n{n}\t{n}\t{n}.5\ta.wav\t{n}\tx\t{v}" for n, v in enumerate(["y", "n", ""]))
    write(Path("d"), {"a.wav": "", "a.txt": f"{SEQUENCE}\tVerdict{rows}"})
    [recording] = read_dataset("d").recordings
    assert (recording.partial, [row.start for row in recording.rows]) == (True, [0, 1])
    assert len(recording.rejected) == 1


def test_birdnet_hears_each_file_alone():
    header = "Selection\tBegin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tBegin Path"
    rows = (
        "1\t9\t12\tTawny Owl\ttawowl1\tC:\\x\\a.wav\t9\n2\t10\t13\tnocall\tnocall\tC:\\x\\b.wav\t0"
    )
    files = {"d/BirdNET_SelectionTable.txt": f"{header}\tFile Offset (s)\n{rows}"}
    found = read(files | {"d/a.wav": "", "d/b.wav": ""})
    assert found == {"d/a.wav": [("Tawny Owl", 9, 12)], "d/b.wav": []}


@pytest.mark.parametrize(
    "name",
    [
        "m1.csv",
        "m1DLC_resnet50_ArenaJan1shuffle1_50000.csv",
        "m1DeepCut_resnet50_ArenaJan1shuffle1_50000_filtered.csv",
        "labels.v001.000_m1.analysis.csv",
    ],
)
@pytest.mark.parametrize(("column", "rate"), [("FPS", None), ("Other", 25)])
def test_boris_labels_the_pose_track_of_its_video(name, column, rate):
    header = "scorer,s,s,s\nbodyparts,nose,nose,nose\ncoords,x,y,likelihood\n"
    track = header + "".join(f"{frame},{frame % 7},1,1\n" for frame in range(250))
    export = (
        f"Media file,Total length,{column},Behavior,Start (s),Stop (s)\nD:/v/m1.mp4,10,25,x,3,5"
    )
    write(Path("d"), {name: track, name.replace("m1", "m10"): track, "e.csv": export})
    dataset = read_dataset("d/e.csv", reading=Reading(rate=rate))
    assert events(dataset.recordings) == {f"d/{name}": [("x", 3, 5)]}


def stating(*paths):
    return BORIS + "".join(f"o{n},{path},x,STATE,1,2\n" for n, path in enumerate(paths))


@pytest.mark.parametrize(
    ("labels", "source", "others", "expected"),
    [
        ({"d/labels/x/a.txt": TRACK}, "d/labels", ["d/wav/y/a.wav"], "d/wav/x/a.wav"),
        ({"d/mine/a.txt": TRACK}, "d/mine", ["d/old/a.wav"], "d/audio/a.wav"),
        ({"d/mine/a.txt": TRACK}, "d/mine", ["d/old/a.wav"], "d/a.wav"),
        ({"d/e.csv": stating("C:/x/a.wav")}, "d/e.csv", ["d/a.wav", "d/y/a.wav"], "d/x/a.wav"),
        ({"d/e.csv": stating("C:/x/a.wav")}, "d/e.csv", [], "d/renamed/a.wav"),
        ({"d/take.2.txt": TRACK}, "d/take.2.txt", ["d/take.wav"], "d/take.2.wav"),
        ({"d/e.csv": stating("C:/x/a.wav", "a.wav")}, "d/e.csv", [], "d/a.wav"),
        ({"d/labels/x/a.txt": TRACK}, "d/labels", ["d/wav/y/a.wav", "d/wav/x/b.wav"], None),
        ({"d/labels/x/a.txt": TRACK, "d/labels/y/a.txt": TRACK}, "d", ["d/wav/y/a.wav"], None),
        ({"d/mine/a.txt": TRACK}, "d/mine", ["d/theirs/a.wav"], None),
        ({"d/e.csv": stating("x/a.wav")}, "d/e.csv", ["d/y/a.wav"], None),
        ({"d/e.csv": stating("C:/x/a.wav")}, "d/e.csv", ["d/x/b.wav", "d/y/a.wav"], None),
        ({"d/e.csv": stating("C:/x/a.wav", "C:/y/a.wav")}, "d/e.csv", ["d/a.wav"], None),
        ({"d/take.2.txt": TRACK}, "d/take.2.txt", ["d/take.wav"], None),
        ({"d/site.north.txt": TRACK}, "d", ["d/site.wav"], None),
        ({"d/site.north.Table.1.selections.txt": TABLE}, "d", ["d/site.wav"], None),
        ({"d/site.north.owls.selections.txt": TABLE}, "d", [], "d/site.north.wav"),
        ({"d/labels/day1/a.txt": TRACK}, "d", ["d/audio/day2/a.wav"], None),
        ({"d/e.csv": stating("C:/day1/a.wav")}, "d/e.csv", ["d/day2/a.wav"], None),
        ({"d2/e.csv": stating("C:/d1/a.wav")}, "d2/e.csv", [], "d2/a.wav"),
    ],
)
@pytest.mark.filterwarnings("ignore:skipped.*no label file")
def test_a_namesake_never_replaces_a_recording(labels, source, others, expected):
    files = labels | dict.fromkeys(filter(None, [*others, expected]), "")
    if expected:
        assert list(read(files, source)) == [expected]
    else:
        with pytest.raises(InputError, match=r"no recording is named|no file|both lead to"):
            read(files, source)


def test_a_stated_path_gives_way_only_to_a_copy(tmp_path):
    (original := tmp_path / "a.wav").write_text("one")
    assert list(read({"d/e.csv": stating(original), "d/a.wav": "one"})) == ["d/a.wav"]
    assert list(read({"d/a.wav": "two"}, "d/e.csv")) == [original.as_posix()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a_annotations.csv", DAS + "song,0.5,1.5,-1\ncall,2,3.25,-1\nTotal,2.5,4.75,-2\n"),
        ("a.txt", TABLE + "Sum:\t\t2\t2.5\t4.75\t0\t18\t\n"),
        ("e.csv", STATES + "Total,,,,2.5,4.75\n"),
    ],
)
def test_a_row_of_totals_is_no_event(name, text):
    with pytest.warns(InputWarning, match="is left out, as a sum"):
        assert read({"d/a.wav": "", f"d/{name}": text}) == {"d/a.wav": EVENTS}


def test_a_label_may_be_named_like_a_total():
    manifest = "label,path,start,end\naverage,a.wav,1,2\n"
    assert read({"a.wav": "", "m.csv": manifest}, "m.csv") == {"a.wav": [("average", 1, 2)]}


def test_das_file_with_verdicts():
    text = "name,start_seconds,stop_seconds,verdict\nx,1,2,yes\nx,3,4,no\n"
    assert read({"d/a.wav": "", "d/a_annotations.csv": text}) == {"d/a.wav": [("x", 1, 2)]}


def test_a_selection_in_a_files_table_and_in_the_combined_one_counts_once():
    files = {
        "d/b.selections.txt": SEQUENCE + "\n1\t3.3\t6.3\tb.wav\t3.3\tx",
        "d/all.txt": SEQUENCE + "\n1\t63.4\t66.4\tb.wav\t3.3\tx",
    }
    assert read(files | {"d/b.wav": ""}) == {"d/b.wav": [("x", 3.3, 6.3)]}


def test_each_of_many_label_files_is_opened_to_be_recognized_and_to_be_read(monkeypatch):
    write(Path("d"), {f"{n}.{kind}": TRACK for n in range(100) for kind in ("wav", "txt")})
    for file in Path("d").iterdir():
        os.utime(file, (1e9, 1e9))  # a file that was just changed is never remembered
    opened, real_open = Counter(), open

    def counting_open(file, *arguments, **options):
        opened[file] += 1
        return real_open(file, *arguments, **options)

    monkeypatch.setattr("builtins.open", counting_open)
    assert len(read_dataset("d").recordings) == 100
    assert {count for file, count in opened.items() if str(file).endswith(".txt")} == {2}
