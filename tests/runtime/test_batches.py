"""Damaged files among good ones."""

import pickle
import shutil

import numpy as np
import pytest
from recordings import sliding_band, write_manifest, write_video
from synthetic import write_pictures

import unburst
from unburst import Classifier, IncompleteError, InputError, Localizer
from unburst.classification import sampling
from unburst.media.video import Video


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    Classifier(components=2).fit(write_pictures(folder / "data", 3, 0)).save(folder / "model")
    return folder


@pytest.fixture
def batch(photos, tmp_path, monkeypatch):
    """Two good files, after one that fails when probed, when decoded, and when listed."""
    monkeypatch.chdir(shutil.copytree(photos, tmp_path / "work"))
    whole = (photos / "data/up/0.png").read_bytes()
    (tmp_path / "work/junk.png").write_bytes(b"junk")
    (tmp_path / "work/cut.png").write_bytes(whole[: len(whole) // 2])
    return ["junk.png", "cut.png", "data/up/0.png", "absent.png", "data/=down/1.png"]


def named(lines):
    return sorted(line.split(":")[0] for line in lines)


@pytest.mark.parametrize("method", ["classify", "predict", "decision_function"])
def test_the_error_carries_what_was_done(batch, method):
    call = getattr(unburst.load("model"), method)
    with pytest.raises(InputError) as raised:
        call(batch)
    error = pickle.loads(pickle.dumps(raised.value))
    assert named(str(error).splitlines()) == ["absent.png", "cut.png", "junk.png"]
    assert error.done == batch[2::2]
    assert np.array_equal(error.results, call(error.done))


def test_predict_writes_the_rest(told, batch, tmp_path):
    status, _, err = told("predict", "model", *batch, "-o", out := tmp_path / "work/out.csv")
    assert (status, named(err)) == (2, ["absent.png", "cut.png", "junk.png"])
    assert out.read_text() == (expected := told("predict", "model", *batch[2::2])[1])
    assert told("predict", "model", *batch[:2], "-o", out)[:2] == (2, "")
    assert out.read_text() == expected


def test_extract_saves_the_rest(told, batch, tmp_path):
    status, out, err = told("extract", *batch, "-o", tmp_path / "out")
    assert (status, named(err)) == (2, ["absent.png", "cut.png", "junk.png"])
    assert "of 2 files" in out
    saved = sorted(file.name for file in (tmp_path / "out").rglob("*") if file.is_file())
    assert saved == ["0.png.npz", "1.png.npz"]


@pytest.mark.parametrize("sampled", [1, 200])
@pytest.mark.parametrize("command", ["train data -o new", "evaluate model data"])
def test_learning_and_testing_name_every_damaged_file(told, batch, command, sampled, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLED_FILES", sampled)
    damaged = [f"data/{name}.png" for name in ("=down/0", "=down/2", "up/1", "up/2")]
    for name in damaged:
        shutil.copy("cut.png", name)
    status, out, err = told(*command.split())
    assert (status, out, named(err)) == (2, "", damaged)


def test_events_are_found_in_the_rest(told, sensors, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sensors, tmp_path / "work"))
    (tmp_path / "work/other.csv").write_text("time,c\n0,1\n0.02,2\n")
    (tmp_path / "work/bad.csv").write_text("time_s,a,b\n1,1,2\n0,1,2\n")
    (tmp_path / "work/all.csv").write_text("path\nbad.csv\ntest0.csv\nabsent.csv\nother.csv\n")
    status, out, err = told("predict", "model.unburst", "all.csv")
    assert (status, named(err)) == (2, ["all.csv, line 4", "bad.csv, line 3", "other.csv"])
    assert out == told("predict", "model.unburst", "test0.csv")[1]
    localizer = unburst.load("model.unburst")
    with pytest.raises(IncompleteError) as raised:
        localizer.predict("all.csv", top=2)
    assert raised.value.results == localizer.predict(raised.value.done, top=2)

    write_manifest(tmp_path / "work/w.csv", [("bad.csv", "", 0, 1), ("test0.csv", "", 3, 5)])
    status, out, err = told("predict", "model.unburst", "w.csv", "--windows")
    assert (status, named(err), out.count("test0.csv")) == (2, ["bad.csv, line 3"], 1)


def test_every_video_that_fails_in_mid_decode_is_named(tmp_path, monkeypatch):
    def failing(video, *settings, frames=Video.frames):
        for n, frame in enumerate(frames(video, *settings)):
            if n == 20 and video.path.stem != "1":
                raise InputError(f"{video.path.name}: damaged")
            yield frame

    monkeypatch.setenv("UNBURST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Video, "frames", failing)
    videos = [write_video(tmp_path / f"{n}.mp4", sliding_band(30 + n)) for n in range(3)]
    manifest = write_manifest(tmp_path / "m.csv", [(v.name, "slide", 0.2, 0.8) for v in videos])
    with pytest.raises(InputError) as raised:
        Localizer().fit(manifest)
    assert named(str(raised.value).splitlines()) == ["0.mp4", "2.mp4"]
    assert len(list((tmp_path / "cache").iterdir())) == 1


@pytest.mark.parametrize("options", [[], ["--windows"]])
def test_files_that_two_manifests_call_the_same_stay_apart(
    run, sensors, tmp_path, monkeypatch, options
):
    monkeypatch.chdir(tmp_path)
    for n, day in enumerate(("mon", "tue")):
        (tmp_path / day).mkdir()
        shutil.copy(sensors / f"test{n}.csv", f"{day}/x.csv")
        write_manifest(tmp_path / day / "m.csv", [("x.csv", "", 3, 5)])
    _, out, _ = run(
        "predict", sensors / "model.unburst", "mon/m.csv", "tue/m.csv", "--top", 1, *options
    )
    assert [row.split(",")[0] for row in out.split()] == ["path", "mon/x.csv", "tue/x.csv"]


def test_damaged_sequences_in_a_folder_fail_the_batch(told, sensors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sensors / "test0.csv", "good.csv")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "wide.CSV").write_text("time,a,b\n0,1,2\n", "utf-16")
    (tmp_path / "README.txt").write_text("no data")
    status, out, err = told("predict", sensors / "model.unburst", ".", "--top", 1)
    assert (status, named(err), out.count("good.csv")) == (2, ["empty.csv", "wide.CSV"], 1)
