"""Awkward input, all the way through a Classifier and a Localizer."""

import csv
import shutil
import unicodedata

import av
import numpy as np
import pytest
from footage import opened
from PIL import Image
from recordings import sensor_recording, sliding_band, texture, write_manifest, write_video
from synthetic import descriptor_sets, write_pictures
from tampering import MODELS, tampered

import unburst
from unburst import Classifier, InputError, InputWarning, Localizer
from unburst.datasets import read_dataset

LABELS = ["=SUM(A1)", "a,b", "$x^2", "$\\x$", "../x"]
BAND = sliding_band(24, 48, 64)
X, Y = descriptor_sets(4, seed=0)


def small(**settings):
    return Classifier(components=2, normalization="power", pyramid="never", **settings)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Class folders of video at 25 frames a second, and a classifier of them."""
    folder = tmp_path_factory.mktemp("clips")
    for label, frames in (("right", BAND), ("left", BAND[::-1])):
        (folder / "data" / label).mkdir(parents=True)
        for n in range(2):
            write_video(folder / "data" / label / f"é!@({n})#.MP4", frames[n:])
        for clutter in (".DS_Store", "Thumbs.db", "README.txt"):
            (folder / "data" / label / clutter).write_text("no data")
    small().fit(folder / "data").save(folder / "model")
    return folder


@pytest.fixture(params=["classifier", "localizer"])
def scores(request, clips):
    """All that a model of videos says of a file."""
    if request.param == "classifier":
        return unburst.load(clips / "model").decision_function
    model = unburst.load(MODELS / "format1-video.unburst")
    return lambda path: [each.score for each in model.predict(path, all_candidates=True)]


@pytest.mark.parametrize(
    "frames",
    [[texture(0, 48, 64)] * 20, [np.zeros((48, 64), np.uint8)] * 20, BAND[:1] * 5],
    ids=["static", "black", "short"],
)
def test_video_without_descriptors(scores, tmp_path, frames):
    moving = write_video(tmp_path / "moving.mp4", BAND)
    with pytest.warns(InputWarning, match="void.mp4: no descriptors"):
        found = scores([write_video(tmp_path / "void.mp4", frames), moving])
    assert np.isfinite(found).all()
    assert found[-1] == scores(moving)[-1]


def test_broken_video(scores, tmp_path):
    whole = write_video(tmp_path / "cut.mp4", BAND, options={"movflags": "faststart"})
    whole.write_bytes(whole.read_bytes()[:-300])
    (tmp_path / "text.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"cut.mp4: .*cut short.*\n.*text.mp4: not a readable"):
        scores(tmp_path)


def test_rotation_tag_double_rate_and_extra_streams(scores, tmp_path):
    plain = write_video(tmp_path / "plain.mp4", BAND)
    turned = write_video(tmp_path / "turned.mp4", [np.rot90(f, -1) for f in BAND], rotation=90)
    doubled = write_video(tmp_path / "doubled.mp4", np.repeat(BAND, 2, axis=0), rate=50)
    with av.open(plain) as source, av.open(extra := tmp_path / "extra.ts", "w") as target:
        notes = target.add_data_stream("bin_data")
        picture = target.add_stream_from_template(source.streams.video[0])
        for packet in (each for each in source.demux() if each.size):
            note = av.Packet(b"position")
            note.stream, note.time_base = notes, packet.time_base
            note.pts = note.dts = packet.dts
            packet.stream = picture
            target.mux([note, packet])
    assert len(list(opened(extra).frames(48, "gray"))) == len(BAND)
    expected = scores(plain)
    for other in (turned, doubled, extra):
        assert max(scores(other)) == pytest.approx(max(expected), abs=0.15), other.name


def test_slow_video_is_refused(scores, tmp_path):
    with pytest.raises(InputError, match=r"slow.mp4: 10 frames a second are too few.* of 25;"):
        scores(write_video(tmp_path / "slow.mp4", BAND, rate=10))


def test_classifier_keeps_to_the_frame_rates_that_it_saw(clips, tmp_path):
    slow, usual = (write_video(tmp_path / f"{n}.mp4", BAND, rate=n) for n in (10, 25))
    saved = dict(zip((10, 25), unburst.extract([slow, usual], tmp_path / "saved"), strict=True))
    model = unburst.load(clips / "model")
    assert model.decision_function(saved[25]) == model.decision_function(usual)
    with pytest.raises(InputError, match=r"10.mp4.npz: 10 frames a second are too few"):
        model.predict(saved[10])
    assert small().fit([slow, saved[25]] * 2, list("abba")).model.extractor.frame_rates == (10, 25)

    slower = unburst.load(tampered(clips / "model", tmp_path / "m", {("frame_rates",): [10, 10]}))
    tripled = write_video(tmp_path / "30.mp4", np.repeat(BAND, 3, axis=0), rate=30)
    assert slower.decision_function(tripled) == pytest.approx(slower.decision_function(slow))
    with pytest.raises(InputError, match="extracted at 25 frames a second, too many"):
        slower.predict(saved[25])


def test_image_as_a_viewer_shows_it(tmp_path):
    model = unburst.load(MODELS / "format2-image.unburst")
    picture = Image.open(plain := write_pictures(tmp_path, 1, seed=5) / "up" / "0.png")
    (exif := Image.Exif())[0x0112] = 6
    picture.rotate(90).save(tmp_path / "turned.PNG", exif=exif)
    picture.convert("P").save(tmp_path / "palette.png")
    Image.merge("LA", [picture.point(lambda _: 0), picture.point(lambda v: 255 - v)]).save(
        tmp_path / "alpha.png"
    )
    Image.fromarray(np.asarray(picture, np.uint16) * 257).save(tmp_path / "deep.png")
    found = model.decision_function(sorted(tmp_path.glob("*.*")))
    np.testing.assert_allclose(found, [*model.decision_function(plain)] * 4, atol=1e-3)
    picture.resize((3, 2)).save(tmp_path / "tiny.png")
    with pytest.warns(InputWarning, match="tiny.png: no descriptors"):
        assert np.isfinite(model.decision_function(tmp_path / "tiny.png")).all()


@pytest.mark.parametrize("encoding", ["fisher", "words"])
def test_descriptors_of_any_type_offset_or_distance(encoding):
    whole = [np.rint(4 * x + 100).clip(0, 255) for x in X]
    settings = {"encoding": encoding, "normalization": "power", "pyramid": "never"}
    settings |= {"components": 2} if encoding == "fisher" else {"words": 8}
    model = Classifier(**settings).fit(whole, Y)
    expected = model.decision_function(whole)
    for dtype in ("u1", "f2", ">f4"):
        typed = [np.asfortranarray(x, dtype) for x in whole]
        np.testing.assert_allclose(model.decision_function(typed), expected, atol=1e-4)
        assert Classifier(**settings).fit(typed, Y).score(whole, Y) == 1
    shifted = [x + 1e6 for x in whole]
    model = Classifier(**settings).fit(shifted, Y)
    found = model.decision_function([x.astype(np.float32) for x in shifted])
    np.testing.assert_allclose(found, model.decision_function(shifted), atol=1e-4)
    assert np.isfinite(model.decision_function([whole[0]])).all()


def test_repeated_and_too_few_descriptors():
    same = np.zeros((25, 3))
    sets, classifier = [same, same, same, np.vstack([same, [1, 2, 3]])], small()
    with pytest.warns(InputWarning, match="components repeat"):
        classifier.set_params(components=4).fit(sets, list("aabb"))
    assert np.isfinite(classifier.decision_function(sets)).all()
    with pytest.raises(InputError, match="cannot fit 4"):
        classifier.fit([x[:1] for x in X[:2]], Y[:2])


def test_sequences_of_any_type_and_with_wild_values(sensors, tmp_path):
    localizer, values = unburst.load(sensors / "model.unburst"), sensor_recording(9, events=2)[1]
    values = values.astype(np.float16)
    files = [tmp_path / f"{n}.npy" for n in range(4)]
    for file, part in zip(files, np.array_split(values, 4), strict=True):
        np.save(file, part)
    classifier = small().fit(files, list("abab"), rate=50)

    def scores(x):
        np.save(path := tmp_path / "x.npy", x)
        found = localizer.predict(path, rate=50, all_candidates=True)
        return [*classifier.decision_function(path, rate=50), *(each.score for each in found)]

    assert scores(values) == scores(np.asfortranarray(values, ">f8"))
    values = values.astype(float)
    for wild in (1e3, 1e30, 1e99):
        values[70, 1] = wild
        assert np.isfinite(scores(values)).all()
    values[70, 1] = np.nan
    missing = scores(values)
    values[70, 1] = values[69, 1]
    assert missing == scores(values)


@pytest.mark.parametrize("task", ["classes", "events"])
def test_labels_stay_text(run, sensors, tmp_path, task):
    work = tmp_path / "work"
    work.mkdir()
    if task == "classes":
        rows = [("path", "label"), *((f"{n}.npy", LABELS[n % 5]) for n in range(10))]
        for n in range(10):
            np.save(work / f"{n}.npy", X[n])
    else:
        events = read_dataset(sensors / "train.csv").recordings[0].events
        shutil.copy(sensors / "train0.csv", work)
        rows = [("train0.csv", LABELS[n % 5], *e.window) for n, e in enumerate(events)]
        rows = [("path", "label", "start", "end"), *rows]
    with (manifest := work / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    learner = small() if task == "classes" else Localizer(components=4, dimensions=4)
    learner.fit(manifest).save(model := work / "model")
    assert run("evaluate", model, manifest, "--plot", work / "chart.png")[0] == 0
    plot = ["--plot", work / "plots"] * (task == "events")
    status, out, _ = run("predict", model, manifest, "--all", *plot)
    found = {row["label"] for row in csv.DictReader(out.splitlines())}
    assert (status, found) == (0, {"'=SUM(A1)", *LABELS[1:]})
    assert list(tmp_path.iterdir()) == [work]


@pytest.mark.parametrize(("stored", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_in_a_path_may_be_typed_either_way(tmp_path, stored, typed):
    (file := tmp_path / unicodedata.normalize(stored, "café.mp4")).touch()
    row = unicodedata.normalize(typed, "café.mp4"), "run", 0, 1
    assert read_dataset(write_manifest(tmp_path / "m.csv", [row])).recordings[0].path.samefile(file)
