import json
import pickle

import numpy as np
import pytest
from recordings import sensor_recording, write_table
from scenes import write_films, write_photos
from synthetic import descriptor_sets, write_clips, write_movements, write_pictures
from tampering import MODELS, npy, tampered

import unburst
from unburst.datasets.generated.vision import write_dataset


def test_numpy_alone_can_open_it(sensors):
    with np.load(sensors / "model.unburst", allow_pickle=False) as archive:
        header = json.loads(archive["model.json"])
        assert (header["format_version"], header["labels"]) == (5, ["shake", "tilt"])
        assert archive["means"].shape == (8, 12)


def test_load_then_save_changes_nothing(sensors, tmp_path):
    unburst.load(sensors / "model.unburst").save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (sensors / "model.unburst").read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", b'{"format_version": 6}', "format 6 is newer.*upgrade"),
        ("model.json", b"[1", "damaged"),
        ("w.npy", npy(np.ones(3)), "w has shape"),
        ("bias.npy", npy(np.array([np.nan, 0])), "bias must be finite"),
        ("bias.npy", npy(np.array([{}, {}])), "of object"),
    ],
    ids=["newer", "json", "shape", "nan", "objects"],
)
def test_bad_entry(sensors, tmp_path, name, content, message):
    with pytest.raises(unburst.InputError, match=f"bad.*{message}"):
        unburst.load(tampered(sensors / "model.unburst", tmp_path / "bad", {name: content}))


def test_other_files(sensors, tmp_path):
    for content in (b"", pickle.dumps({}), (sensors / "model.unburst").read_bytes()[:5000]):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(unburst.InputError, match="not an unburst model"):
            unburst.load(tmp_path / "bad")


def test_format_1_sequence_model(tmp_path):
    table = write_table(tmp_path / "new.csv", *sensor_recording(9, events=2)[:2])
    found = unburst.load(MODELS / "format1-sequence.unburst").predict(table)
    assert [each[1:4] for each in found] == [("shake", 3.42, 5.04), ("tilt", 9.0, 11.16)]
    assert [each.score for each in found] == pytest.approx([1.180641, 1.547441], abs=1e-4)


def test_format_1_model_can_be_saved_again(tmp_path):
    table = write_table(tmp_path / "new.csv", *sensor_recording(9, events=2)[:2])
    old = unburst.load(MODELS / "format1-sequence.unburst")
    old.save(tmp_path / "copy")
    assert unburst.load(tmp_path / "copy").predict(table) == old.predict(table)


def test_format_1_video_model(tmp_path):
    """Codecs and optical flow differ a little between versions, so scores are not pinned."""
    write_dataset(tmp_path / "new.csv", videos=1, repeats=1, seed=5)
    localizer = unburst.load(MODELS / "format1-video.unburst")
    assert [each.label for each in localizer.predict(tmp_path)] == ["wave", "jump", "squat"]
    assert localizer.evaluate(tmp_path / "new.csv").mean_ap[0.5] == 1


def test_format_2_fused_model():
    scores = unburst.load(MODELS / "format2-descriptors.unburst").decision_function(
        descriptor_sets(1, seed=5)[0][:1]
    )
    assert scores[0] == pytest.approx([0.85794, -0.8911, -1.12731], abs=1e-3)


def test_format_2_image_model_and_saved_descriptors(tmp_path):
    picture = write_pictures(tmp_path, 1, seed=5) / "up" / "0.png"
    found = unburst.load(MODELS / "format2-image.unburst").classify(
        [picture, MODELS / "descriptors1.npz"]
    )
    assert [each[1:] for each in found] == 2 * [("up", pytest.approx(0.28699, abs=1e-3))]


@pytest.mark.parametrize(
    ("name", "write", "expected", "tolerance"),
    [
        ("video", write_clips, {"across": 0.92794, "down": 0.93141}, 0.02),
        ("sequence", write_movements, {"shake": 1.00944, "tilt": 1.00905}, 1e-3),
    ],
)
def test_format_2_classifiers_of_recordings(tmp_path, name, write, expected, tolerance):
    found = unburst.load(MODELS / f"format2-{name}.unburst").classify(write(tmp_path, 1, seed=5))
    assert [each.label for each in found] == list(expected)
    assert [each.score for each in found] == pytest.approx([*expected.values()], abs=tolerance)


@pytest.mark.parametrize(
    ("name", "shake", "tilt"),
    [
        ("sequence", (3.06, 5.281, 0.9887), (9.019, 10.996, 0.9771)),
        ("preset", (3.1, 5.4, 0.9954), (7.1, 10.7, 0.9987)),
    ],
)
def test_format_3_sequence_models(tmp_path, name, shake, tilt):
    table = write_table(tmp_path / "new.csv", *sensor_recording(9, events=2)[:2])
    found = unburst.load(MODELS / f"format3-{name}.unburst").predict(table)
    assert [each.label for each in found] == ["shake", "tilt"]
    assert np.array([each[2:] for each in found]) == pytest.approx(
        np.array([shake, tilt]), abs=0.01
    )


def test_format_3_box_model(tmp_path):
    photos = write_photos(tmp_path / "new.csv", [20])
    rings, checks = unburst.load(MODELS / "format3-boxes.unburst").predict(photos)
    assert (rings.label, checks.label) == ("rings", "checks")
    assert rings.window == pytest.approx((121.7, 61.0, 175.3, 112.1), abs=1)
    assert (rings.score, checks.score) == pytest.approx((0.978, 0.939), abs=0.02)


def test_format_3_model_of_boxes_in_time(tmp_path):
    films = write_films(tmp_path / "new.csv", [9])
    localizer = unburst.load(MODELS / "format3-boxes-in-time.unburst")
    assert [each.label for each in localizer.predict(films)] == ["across", "down", "down", "across"]
    assert localizer.evaluate(films).mean_ap[0.2] == 1
