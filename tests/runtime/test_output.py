"""No output costs the user another file."""

import errno
import os
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import unburst
from unburst.datasets.folders import walk
from unburst.datasets.outputs import check_model_output, check_output, check_outputs
from unburst.plot import save_figure
from unburst.runtime.errors import InputError, InputWarning
from unburst.runtime.output import deliver, open_atomically, write_atomically

MODEL = Path(__file__).parents[1] / "models" / "format5-views.unburst"
pytestmark = pytest.mark.filterwarnings("ignore::unburst.runtime.errors.InputWarning")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {str(file): file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


def test_each_earlier_content_gets_a_backup(capsys):
    for text in "first", "corrected", "corrected", "third":
        deliver({Path("found.csv"): text}, 1, "detection")
    assert contents() == {
        "found.backup-1.csv": b"first",
        "found.backup-2.csv": b"corrected",
        "found.csv": b"third",
    }
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "Moved the earlier found.csv to the backup found.backup-2.csv",
        "Saved found.csv, with 1 detection",
    ]


@pytest.mark.parametrize(
    ("name", "backup"),
    [
        ("out", "out.backup-1"),
        (".out", ".out.backup-1"),
        ("a.wav.txt", "a.wav.backup-1.txt"),
        ("a.csv.gz", "a.backup-1.csv.gz"),
    ],
)
def test_a_backup_keeps_its_suffix_and_is_not_taken_for_data(name, backup):
    Path(name).write_bytes(b"old")
    with pytest.warns(InputWarning, match=backup):
        write_atomically(name, b"new")
    assert contents() == {name: b"new", backup: b"old"}
    assert Path(backup) not in walk(Path())


@pytest.mark.parametrize(("old", "backup"), [(b"", True), (b"new", True), (b"old", False)])
def test_what_needs_no_backup(old, backup):
    Path("a.csv").write_bytes(old)
    write_atomically("a.csv", b"new", backup=backup)
    assert contents() == {"a.csv": b"new"}


def test_a_model_replaces_only_a_model_without_a_backup():
    other = MODEL.with_name("format4-sound.unburst").read_bytes()
    for old in (other, b"notes", other[:-50]):
        Path("a.unburst").write_bytes(old)
        unburst.load(MODEL).save("a.unburst")
    Path("a.unburst").unlink()
    assert contents() == {"a.backup-1.unburst": b"notes", "a.backup-2.unburst": other[:-50]}


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_the_same_picture_needs_no_backup_and_an_edited_one_is_kept(suffix):
    def draw():
        (figure := Figure((2, 1))).subplots().plot([0, 1])
        save_figure(figure, path)

    path = Path(f"a.{suffix}")
    draw()
    draw()
    path.write_bytes(edited := path.read_bytes() + b"a remark")
    draw()
    path.unlink()
    assert contents() == {f"a.backup-1.{suffix}": edited}


def test_links_keep_their_meaning():
    Path("far").mkdir()
    Path("far/a.csv").write_bytes(b"old")
    Path("soft.csv").symlink_to("far/a.csv")
    Path("hard.csv").hardlink_to("far/a.csv")
    with pytest.warns(InputWarning, match="far/a.backup-1.csv"):
        write_atomically("soft.csv", b"new")
    old, new = ("hard.csv", "far/a.backup-1.csv"), ("soft.csv", "far/a.csv")
    assert contents() == dict.fromkeys(old, b"old") | dict.fromkeys(new, b"new")


def test_an_input_is_known_among_many_outputs_by_any_name():
    Path("input").write_bytes(b"a")
    Path("link").hardlink_to("input")
    Path("old").write_bytes(b"a")
    with pytest.raises(InputError, match="link: this file is also an input"):
        check_outputs(["new", "old", "link"], iter(["absent", "input"]))


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_is_named_and_keeps_the_old_file(code, tmp_path):
    Path("a.csv").write_bytes(b"old")
    with pytest.raises(OSError, match=f"is full in {tmp_path};"), open_atomically("a.csv"):
        failing(code)()
    assert contents() == {"a.csv": b"old"}


def test_several_files_go_to_a_new_folder_and_none_to_standard_output(capsys):
    deliver({Path("new/a.txt"): "é", Path("new/deep/b.txt"): ""}, 2, "detection")
    deliver({None: "rows\n"}, 1, "detection")
    assert contents() == {"new/a.txt": "é".encode(), "new/deep/b.txt": b""}
    assert capsys.readouterr().out == "Saved 2 files in new, with 2 detections\nrows\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.WAV", b"RIFF"),
        ("a.flac", b"fLaC"),
        ("a.parquet", b"PAR1"),
        ("a.csv", b"time,x\n0,1\n1,2\n"),
        ("a.csv", b"path,label\na.wav,owl\n"),
        ("a.xml", b"<annotation/>"),
        ("a.txt", b"0.5\t1.5\towl\n"),
        ("a.txt", b"Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t0.5\t1.5\towl\n"),
    ],
)
def test_recordings_and_annotations_are_refused(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match="holds annotations or samples"):
        check_output(name, [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"path,label,start,end,score\na.wav,owl,0,1,0.9\n"),
        ("a.json", b'[{"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}]'),
        ("a.txt", bytes(range(256))),
    ],
)
def test_what_may_be_earlier_results_is_not_refused(name, content):
    Path(name).write_bytes(content)
    check_output(name, [])


def test_a_model_is_not_named_like_another_format():
    for name in "m.mp4", "m.CSV", "m.png", "m.wav", "m.json", "m.npz", "m.pdf", "m.csv.gz":
        with pytest.raises(InputError, match=r"end its name with \.unburst"):
            check_model_output(name, [])
    for name in "m", "m.unburst", "m.v2", "m.zip", "m.model":
        check_model_output(name, [])
