"""Events and boxes in descriptors that were saved, or made by another program."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from recordings import sensor_recording, write_manifest
from scenes import write_films, write_photos

import unburst
from unburst import Classifier, Descriptors, InputError, Localizer
from unburst.features.base import REGISTERED

SMALL = {"components": 6, "dimensions": 8}


@pytest.mark.parametrize(("write", "iou"), [(write_photos, 0.5), (write_films, 0.2)])
def test_what_extract_saved_stands_for_the_originals(tmp_path, write, iou):
    manifests = [write(tmp_path / "train.csv", range(4)), write(tmp_path / "test.csv", [9])]
    unburst.extract(manifests, saved := tmp_path / "saved")
    localizer = Localizer(components=8, dimensions=12).fit(saved / "train.csv")
    assert localizer.evaluate(saved / "test.csv").mean_ap[iou] > 0.7
    ours, theirs = (localizer.predict(each) for each in (saved / "test.csv", manifests[1]))
    assert [each.label for each in ours] == [each.label for each in theirs]
    assert np.allclose([each[2:] for each in ours], [each[2:] for each in theirs], atol=0.5)


def frame_features(seed):
    times, _, script = sensor_recording(seed, rate=10)
    x = np.random.default_rng(seed).normal(size=(len(times), 30))
    for label, start, end in script:
        x[(start <= times) & (times < end), : 10 if label == "tilt" else 20] += 3
    return x, script


@pytest.mark.parametrize(("name", "axes"), [("{}.npz", None), ("{}.npy", "ct")])
def test_features_for_each_frame(tmp_path, name, axes):
    rows = []
    for n in range(4):
        x, script = frame_features(n)
        (np.save if axes else np.savez)(tmp_path / name.format(n), x.T if axes else x)
        rows.append([(name.format(n), *event) for event in script])
    train = write_manifest(tmp_path / "train.csv", [row for its in rows[:3] for row in its])
    with pytest.raises(InputError, match="--rate"):
        Localizer().fit(train, axes=axes)
    Localizer(**SMALL).fit(train, rate=10, axes=axes).save(tmp_path / "model")
    localizer = unburst.load(tmp_path / "model")
    assert (
        localizer.evaluate(write_manifest(tmp_path / "t.csv", rows[3]), rate=10).mean_ap[0.7] == 1
    )
    if not axes:
        stream = localizer.stream(10)
        found = [each for chunk in np.array_split(x, 20) for each in stream.push(chunk)]
        assert [e[1:4] for e in found + stream.flush()] == [
            e[1:4] for e in localizer.predict(x, 10)
        ]


def test_feature_maps(told, tmp_path):
    rng, rows = np.random.default_rng(0), ["path,label,xmin,ymin,xmax,ymax"]
    for n in range(9):
        (left, top), side = rng.integers(1, 8, 2), rng.integers(4, 7)
        cells = rng.normal(size=(12, 16, 16))
        cells[:5, top : top + side, left : left + side] += 3
        np.save(tmp_path / f"{n}.npy", cells)
        rows.append(
            f"{n}.npy,blob," + ",".join(map(str, 14 * np.r_[left, top, left + side, top + side]))
        )
    (train := tmp_path / "train.csv").write_text("\n".join(rows[:-1]))
    status, _, err = told("train", train, "-o", model := tmp_path / "model")
    assert (status, "--stride" in err[0]) == (2, True)
    assert told("train", train, "-o", model, "--stride", 14, "--components", 4)[0] == 0
    [best] = unburst.load(model).predict(tmp_path / "8.npy", top=1)
    assert best.window == pytest.approx([float(n) for n in rows[-1].split(",")[2:]], abs=7)
    assert told("predict", model, tmp_path / "8.npy", "--plot", tmp_path / "p.png")[0] == 0


@dataclass(frozen=True)
class Steps(unburst.Extractor):
    name, kind = "steps", "sequence"
    gain: float = 1.0
    lags: tuple[int, ...] = (1, 3)

    def extract(self, media):
        for times, values in media.chunks():
            steps = [values - np.roll(values, lag, axis=0) for lag in self.lags]
            channels = {"level": self.gain * values, "steps": np.hstack(steps)}
            yield Descriptors(channels, times[:, None], "t")


def test_a_users_extractor_serves_both_tasks(tmp_path, monkeypatch):
    _, X, y = zip(*(sensor_recording(n) for n in range(4)), strict=True)
    Localizer(Steps(2.0), **SMALL).fit(X[:3], y[:3], 50).save(tmp_path / "model")
    loaded = unburst.load(tmp_path / "model")
    assert loaded.extractor == Steps(2.0)
    assert loaded.score(X[3], y[3], 50) > 0.9
    clips = [
        (x[int(50 * a) : int(50 * b)], c) for x, its in zip(X, y, strict=True) for c, a, b in its
    ]
    classifier = Classifier(extractor=Steps()).fit(*zip(*clips[:18], strict=True), rate=50)
    assert classifier.score(*zip(*clips[18:], strict=True), rate=50) == 1
    with pytest.raises(InputError, match="steps gave NaN"):
        Localizer(Steps(np.nan)).fit(X, y, 50)
    monkeypatch.delitem(REGISTERED, "steps")
    with pytest.raises(InputError, match=r"uses the extractor 'steps'.*importing"):
        unburst.load(tmp_path / "model")


def test_a_users_extractor_gets_the_columns_that_it_was_trained_on(tmp_path):
    _, arrays, y = zip(*(sensor_recording(n) for n in range(3)), strict=True)
    X = [pd.DataFrame(each, columns=["a", "b"]) for each in arrays]
    fitted = Localizer(Steps(np.float32(2)), **SMALL).fit([X[0], X[1][["b", "a"]]], y[:2], 50)
    fitted.save(tmp_path / "model")
    loaded, other = unburst.load(tmp_path / "model"), X[2].assign(c=X[2].a)[["c", "b", "a"]]
    expected, stream = loaded.predict(arrays[2], 50), loaded.stream(50)
    assert [each.label for each in expected] == [label for label, *_ in y[2]]
    assert loaded.predict(other, 50) == expected
    assert [e[1:] for e in stream.push(other) + stream.flush()] == [e[1:] for e in expected]
    assert loaded.score(other, y[2], 50) == 1


def test_an_extractor_that_a_model_could_not_restore_is_refused():
    class Nameless(Steps):
        pass

    class Plain(unburst.Extractor):
        name, kind = "plain", "sequence"

        def __init__(self, rows):
            self.rows = rows

    class Audio(unburst.Extractor):
        name, kind = "audio", "audio"

    class Bare(unburst.Extractor):
        name, kind = "bare", "sequence"

        def extract(self, media):
            return (Descriptors(values, times, "t") for times, values in media.chunks())

    _, values, script = sensor_recording(0)
    for extractor, message in [
        (Nameless(), "no name of its own"),
        (Plain(5), "cannot store rows"),
        (Audio(), "set `kind` to one of"),
        (Steps(lags=np.arange(2)), "give its fields numbers"),
        (Bare(), "no named channels"),
    ]:
        with pytest.raises(InputError, match=message):
            Localizer(extractor).fit(values, script, 50)
    with pytest.raises(InputError, match="one of unburst's"):
        type("Mine", (unburst.Extractor,), {"name": "patches"})
    assert REGISTERED["patches"] is unburst.Patches
