import csv
import json
import os
from pathlib import Path

import pytest
from PIL import Image

import unburst
from unburst import InputError, metrics, plot
from unburst.datasets import Detection, read_dataset
from unburst.datasets.outputs import check_output
from unburst.runtime import extras
from unburst.runtime.output import write_atomically


def test_train_predict_evaluate(run, sensors, tmp_path):
    model, found, test = tmp_path / "model", tmp_path / "found.csv", sensors / "test.csv"
    assert run("train", sensors / "train.csv", "-o", model)[0] == 0

    status, out, _ = run("predict", model, test)
    rows = list(csv.DictReader(out.splitlines()))
    assert (status, list(rows[0])) == (0, ["path", "label", "start", "end", "score"])
    assert [row["path"] for row in rows] == 6 * ["test0.csv"] + 6 * ["test1.csv"]

    # --all writes what evaluate ranks.
    assert run("predict", model, test, "--all", "-o", found)[0] == 0
    rows = list(csv.reader(found.read_text().splitlines()))[1:]
    detections = [Detection(Path(row[0]).name, row[1], *map(float, row[2:])) for row in rows]
    expected = metrics.evaluate(detections, read_dataset(test).recordings)
    report = json.loads(run("evaluate", model, test, "--json")[1])
    assert report["mean_ap"] == {str(iou): ap for iou, ap in expected.mean_ap.items()}
    assert report["classes"]["tilt"]["events"] == 6
    counts = report["at_threshold"]
    assert (counts["overall"]["hits"], counts["tolerance"]["seconds"]) == (12, 0.2)
    text = run("evaluate", model, test, "--tolerance", 1)[1]
    assert f"{expected}\n" in text
    assert text.splitlines()[-3].split() == ["overall", "12", *["100.0%"] * 3, "0.00", "100.0%"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv -o {tmp}/m", "absent.csv: no such file"),
        ("train . -o {tmp}/m", "not a folder for each class"),
        ("train train.csv -o {tmp}/absent/m", "cannot write"),
        ("train train.csv -o {tmp}", "this is a folder"),
        ("train train.csv -o train.csv", "also an input"),
        ("train train.csv -o train1.csv", "also an input"),
        ("train train.csv -o {tmp}/m --components 0", "components must be"),
        ("predict model.unburst test.csv -o test0.csv", "also an input"),
        ("predict model.unburst test.csv -o model.unburst", "also an input"),
        ("predict model.unburst test.csv -o train.csv", "holds annotations"),
        ("predict model.unburst test.csv -o {tmp}/new/", "this is a folder"),
        ("predict model.unburst absent.csv", "absent.csv: no such file"),
        ("evaluate test.csv model.unburst", "test.csv: not an unburst model"),
        ("demo -o .", "would overwrite"),
    ],
)
def test_mistake_is_one_line_and_loses_nothing(
    run, sensors, tmp_path, monkeypatch, command, message
):
    monkeypatch.chdir(sensors)
    before = {file: file.read_bytes() for file in sensors.iterdir()}
    status, out, err = run(*(word.format(tmp=tmp_path) for word in command.split()))
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert {file: file.read_bytes() for file in sensors.iterdir()} == before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.png", "a.JPG", "a.mp4", "a.npy"])
def test_data_that_is_taken_for_the_output_is_kept(tmp_path, name):
    """As in `predict model --plot *.png`, where the first photo becomes the option's value."""
    Image.new("L", (8, 8)).save(tmp_path / name, "png")
    with pytest.raises(InputError, match="holds annotations or samples"):
        check_output(tmp_path / name, [])


def test_an_earlier_plot_may_be_replaced_unless_read_only(tmp_path, monkeypatch):
    plot.save_figure(plot.timeline([], [], "", {}), path := tmp_path / "found.png")
    check_output(path, [])
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode holds back root
    with pytest.raises(InputError, match="read-only"):
        check_output(path, [])


def test_missing_extra_is_named(run, monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "cv2")
    status, _, err = run("demo", "-o", tmp_path)
    assert status == 2
    assert 'pip install ".[vision]"' in err


def test_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="out"):
        write_atomically(tmp_path / "out", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_demo(run, tmp_path, monkeypatch):
    monkeypatch.setenv("UNBURST_CACHE", str(tmp_path / "cache"))
    status, out, _ = run("demo", "-o", tmp_path)
    assert status == 0
    assert "generated" in out
    assert not (tmp_path / "cache").exists()
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")
    result = unburst.load(tmp_path / "model.unburst").evaluate(tmp_path / "test.csv")
    assert result.mean_ap[0.5] >= 0.9
    assert str(result) in out


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs /dev/fd")
def test_a_stream_that_leads_to_a_file_is_appended_to(run, sensors, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stream:
        output = f"/dev/fd/{stream.fileno()}"
        assert (
            run("predict", sensors / "model.unburst", sensors / "test0.csv", "-o", output)[0] == 0
        )
    assert log.read_text().startswith("earlier\npath,label")
