import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from recordings import texture, write_table, write_video
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC
from synthetic import LABELS, descriptor_set, descriptor_sets, write_pictures, write_sets

import unburst
from unburst import Classifier, InputError, InputWarning, fast, reference
from unburst.classification import labels as class_labels
from unburst.classification import training
from unburst.classification.svm import SETTINGS, Task, fit_offsets
from unburst.learning.validation import can_keep_groups, class_folds
from unburst.metrics.classes import class_ap, evaluate_classes

X, Y = descriptor_sets(8, seed=0)
NEW = descriptor_sets(6, seed=1)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    write_pictures(folder / "data" / "train", 6, seed=0)
    write_pictures(folder / "data" / "test", 4, seed=1)
    Classifier().fit(folder / "data").save(folder / "model")
    return folder


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"encoding": "vlad", "normalization": "intra", "components": 6},
        {"encoding": "words", "words": 30, "calibration": "cluster"},
        {"encoding": "fusion", "calibration": "class", "axes": "tc", "pyramid": "always"},
        {"normalization": "gaussian+intra", "calibration": "cluster"},
    ],
    ids=str,
)
def test_saved_model_scores_as_the_kernel_did(options, tmp_path, monkeypatch):
    """Prediction is computed apart from training, so it is held against the training kernel."""
    expected, fit = np.zeros((len(X), 3)), Task.fit

    def noting(task, kernels, setting):
        dual, bias = machines = fit(task, kernels, setting)
        for labels, kernel in kernels:
            expected[:, labels] = kernel @ dual[labels].T + bias[labels]
        return machines

    monkeypatch.setattr(Task, "fit", noting)
    monkeypatch.setattr(training, "fit_offsets", lambda *_: np.arange(3.0))
    weak = descriptor_sets(8, seed=0, strength=0.08)[0]  # so that the choices differ
    Classifier(**options).fit(weak, Y).save(tmp_path / "model")
    loaded = unburst.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.decision_function(weak) - np.arange(3), expected, atol=2e-3)
    loaded.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "model").read_bytes()
    new, labels = descriptor_sets(10, seed=1, strength=0.3)
    best = np.argmax(loaded.decision_function(new) - np.arange(3), axis=1)
    assert np.mean(loaded.classes_[best] == labels) > 0.6


def test_validation_picks_the_normalization_that_resists_bursts():
    rng = np.random.default_rng(0)
    sets, labels = descriptor_sets(12, seed=0, strength=0.3)
    bursts = [np.repeat(x[rng.integers(len(x), size=3)], 2000, axis=0) for x in sets]
    bursty = [np.vstack(pair) for pair in zip(sets, bursts, strict=True)]
    model = Classifier(encoding="fisher", components=9).fit(bursty, labels).model
    scores = {name.partition(", ")[2]: s for name, s in model.validation.items() if ", " in name}
    winner = model.parts[0].plans[0][0].name
    assert set(scores) == {"l2", "power", "intra", "gaussian"}
    assert scores[winner] == max(scores.values()) > scores["l2"]
    assert winner in model.choice


def test_classes_that_have_components_to_themselves():
    train, test = (descriptor_sets(8, seed, shift=0) for seed in (0, 1))
    assert Classifier(encoding="fisher").fit(*train).score(*test) == 1


@pytest.mark.parametrize(("frames", "width"), [(30, 256), (1, 3000)])
def test_features_of_a_network(frames, width):
    """A class's mean, an offset for each file, and noise: few components fit single files."""
    rng, y = np.random.default_rng(0), np.arange(120) % 4
    centers = rng.normal(0, 0.3, (4, width))[y] + rng.normal(size=(120, width))
    sets = list(centers[:, None] + rng.normal(size=(120, frames, width)))
    classifier = Classifier(normalization="l2").fit(sets[:60], y[:60])
    assert "the mean descriptor" in classifier.model.choice
    assert classifier.score(sets[60:], y[60:].astype(float)) > 0.8


def test_groups_that_cannot_be_kept_are_mentioned(tmp_path):
    files = sorted(write_sets(tmp_path, 3, seed=0).rglob("*.npy"))
    rows = "".join(f"{file},{file.parent.name},{file.parent.name}\n" for file in files)
    (tmp_path / "list.csv").write_text("path,label,group\n" + rows)
    with pytest.warns(InputWarning, match="only one group"):
        classifier = Classifier(normalization="l2").fit(tmp_path / "list.csv")
    assert classifier.predict([files[0], files[0], files[-1]]).tolist() == ["a", "a", "c"]
    with pytest.raises(InputError, match="only one group"):
        unburst.compare(tmp_path / "list.csv")


def test_label_matrix():
    matrix = np.eye(4, dtype=int)[np.arange(len(X)) % 3]
    with pytest.warns(InputWarning, match=r"counts them as missed: \['3'\]"):
        classifier = Classifier(normalization="l2").fit(X, matrix)
    np.testing.assert_array_equal(classifier.predict(X), matrix)
    with pytest.raises(InputError, match="0/1 matrix or lists"):
        Classifier().fit(X, matrix.tolist())


def test_ranks_are_computed_once_for_all_variances(monkeypatch):
    ranked, ranking = [], fast.Ranking
    monkeypatch.setattr(fast, "Ranking", lambda x: ranked.append(len(x)) or ranking(x))
    Classifier(encoding="fisher", normalization="gaussian").fit(X, Y)
    # Once for seven σ₀², once for three ε, and once for the final model.
    assert sum(ranked) == 3 * len(X)


def test_the_same_model_on_any_number_of_threads(tmp_path):
    try:
        for count in (1, 3):
            fast.set_num_threads(count)
            Classifier().fit(X, Y).save(tmp_path / str(count))
    finally:
        fast.set_num_threads(None)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_several_labels_or_none(tmp_path):
    rng = np.random.default_rng(0)
    for name, count in (("train", 60), ("test", 20)):
        rows = [("path", "label")]
        for n in range(count):
            labels = [label for label in LABELS if rng.random() < 0.4]
            np.save(tmp_path / f"{name}{n}.npy", descriptor_set(labels, rng))
            rows += [(f"{name}{n}.npy", label) for label in labels or [""]]
        (tmp_path / f"{name}.csv").write_text("".join(f"{a},{b}\n" for a, b in rows))
    classifier = Classifier().fit(tmp_path / "train.csv")
    result = classifier.evaluate(tmp_path / "test.csv")
    assert (result.accuracy, result.mean_ap) == (None, 1)
    assert {row[:2] for row in classifier.classify(tmp_path / "test.csv")} == {
        r for r in rows[1:] if r[1]
    }
    assert classifier.predict([tmp_path / "test0.npy"]).shape == (1, 3)


def test_pictures_from_the_command_line(run, pictures, tmp_path):
    data, model = pictures / "data", tmp_path / "model"
    status, out, err = run("train", data, "-o", model)
    assert status == 0
    assert "normalized by" in out
    assert "using the 12 files to train on" in err
    rows = list(csv.DictReader(run("predict", model, data / "test")[1].splitlines()))
    assert [row["label"] for row in rows] == 4 * ["'=down"] + 4 * ["up"]
    assert len(run("predict", model, data / "test", "--all")[1].splitlines()) == 17
    report = json.loads(run("evaluate", model, data, "--json", "--plot", tmp_path / "c.png")[1])
    assert (report["accuracy"], report["confusion"]) == (1, [[4, 0], [0, 4]])
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_extracted_descriptors_stand_for_the_originals(run, pictures, tmp_path):
    listed = sorted((pictures / "data" / "test").rglob("*.png"))
    manifest = pictures / "data" / "list.csv"
    manifest.write_text("path,label\n" + "".join(f"{p},{p.parent.name}\n" for p in listed))
    for _ in range(2):
        assert run("extract", pictures / "data", manifest, "-o", tmp_path / "saved")[0] == 0
    original, again = unburst.load(pictures / "model"), Classifier().fit(tmp_path / "saved")
    expected = original.decision_function(listed)
    np.testing.assert_allclose(again.decision_function(listed), expected, atol=1e-6)
    np.testing.assert_allclose(
        original.decision_function(tmp_path / "saved" / "list.csv"), expected
    )

    unburst.extract(listed[0], tmp_path / "other", preset="trichet")
    with pytest.raises(InputError, match="extracted with other settings"):
        original.predict(tmp_path / "other" / "0.png.npz")
    with pytest.raises(InputError, match="other settings than those asked for"):
        Classifier(preset="trichet").fit(tmp_path / "saved")
    with pytest.raises(InputError, match=r"0\.png\.npz: would be overwritten"):
        unburst.extract(pictures / "data" / "train" / "up" / "0.png", tmp_path / "other")


def test_videos_that_differ_only_in_left_and_right(tmp_path):
    clips, labels = [tmp_path / f"{n}.mp4" for n in range(12)], ["left", "right"] * 6
    for n, clip in enumerate(clips):
        scene, square = texture(n, 48, 64), texture(n + 50, 20, 20)
        frames = [scene.copy() for _ in range(14)]
        for step, frame in enumerate(frames):
            frame[14:34, 15 + step :][:, :20] = square
        write_video(clip, frames if n % 2 else frames[::-1])
    Classifier(components=4, normalization="power").fit(clips[:8], labels[:8]).save(tmp_path / "m")
    loaded = unburst.load(tmp_path / "m")
    assert [each.channel for each in loaded.model.parts[0].codebooks] == [
        "shape",
        "hog",
        "hof",
        "mbh",
    ]
    assert "mirror" not in loaded.model.choice
    assert loaded.predict(clips[8:]).tolist() == labels[8:]


def test_sequences(tmp_path):
    rng, times = np.random.default_rng(0), np.arange(300) / 50
    for part in ("train", "test"):
        for label, hertz in (("slow", 1), ("quick", 6)):
            (tmp_path / part / label).mkdir(parents=True)
            for n in range(4):
                wave = np.sin(2 * np.pi * hertz * times + rng.uniform(0, 7))
                values = wave[:, None] * [1, 0] + rng.normal(0, 0.3, (300, 2))
                write_table(tmp_path / part / label / f"{n}.csv", times, values)
    Classifier().fit(tmp_path).save(tmp_path / "model.unburst")
    assert unburst.load(tmp_path / "model.unburst").evaluate(tmp_path).accuracy == 1


def test_a_file_without_descriptors_is_named_and_the_run_goes_on(tmp_path):
    write_sets(tmp_path, 5, seed=0)
    np.save(tmp_path / "a" / "void.npy", np.zeros((0, 6)))
    with pytest.warns(InputWarning, match="void.npy: no descriptors"):
        with_it = Classifier(normalization="power").fit(tmp_path)
    (tmp_path / "a" / "void.npy").unlink()
    without = Classifier(normalization="power").fit(tmp_path)
    assert with_it.score(*NEW) == 1
    np.testing.assert_allclose(with_it.model.bias, without.model.bias, atol=0.05)


def test_one_file_for_each_class():
    with pytest.warns(InputWarning, match="no label has two files"):
        assert Classifier().fit(X[:3], Y[:3]).predict(X[:3]).tolist() == Y[:3]


def test_unknown_label_counts_as_missed():
    with pytest.warns(InputWarning, match="has not learned 'd'"):
        result = Classifier().fit(X, Y).evaluate(X[:3], ["a", "b", "d"])
    assert (result.class_accuracy, result.ap["d"]) == ({"a": 1, "b": 1, "d": 0}, 0)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train mixed -o m", "0.png: this is an image, but the model is for ready descriptors"),
        ("train widths -o m", "odd.npy: its descriptors have 5 in 'descriptors'"),
        ("train sets -o sets/a/0.npy", "also an input"),
        ("train sets -o m --encoding word", "encoding must be one of"),
        ("train sets -o m --encoding words --normalization intra", "no intra"),
        ("train sets -o m --split 2", "states no splits"),
        ("train sets -o m --components 4000", "cannot fit 4000"),
        ("train sets/a -o m", "not a folder for each class"),
        ("train {sensors}/train.csv -o m --encoding words", "--encoding: only for classifying"),
        ("predict {pictures}/model sets/a/0.npy", "the model is for images"),
        ("predict {pictures}/model sets", "no image files"),
        ("evaluate {pictures}/model {sensors}/test.csv", "lists events"),
        ("evaluate {sensors}/model.unburst sets", "labels whole files"),
        ("evaluate {pictures}/model {pictures}/data --plot c.txt", "not a picture's name"),
        ("extract sets -o sets/saved", "lies in the input"),
        ("compare sets -o mixed/a/0.npy/x", "cannot write"),
        ("compare sets -o sets/figures", "lies in the input"),
    ],
)
def test_mistake_is_one_line(run, pictures, sensors, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    for name in ("sets", "mixed", "widths"):
        write_sets(tmp_path / name, 3, seed=0)
    shutil.copy(next(pictures.rglob("0.png")), "mixed/a")
    for file in Path("widths").rglob("*.npy"):
        np.savez(file.with_suffix(".npz"), np.load(file))
        file.unlink()
    np.save("widths/a/odd.npy", np.ones((9, 5)))
    before = set(tmp_path.rglob("*"))
    words = command.format(pictures=pictures, sensors=sensors).split()
    status, out, err = run(*words, *["--axes", "nc"] * ("widths" in words))
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert set(tmp_path.rglob("*")) == before


def test_too_many_files_are_refused(monkeypatch):
    monkeypatch.setattr(class_labels, "MOST_FILES", 10)
    with pytest.raises(InputError, match="24 files are more than 10"):
        Classifier().fit(X, Y)


@pytest.mark.parametrize(
    "damage",
    [
        lambda header: header["parts"]["fisher"].update(levels=[[1, 1], [9, 9]]),
        lambda header: header["parts"]["fisher"].update(plan_of=[0, 5]),
        lambda header: header["extractor"].update(steps=[0]),
        lambda header: header["labels"].append("extra"),
        lambda header: header["parameters"].update(unknown=1),
    ],
)
def test_damaged_model(pictures, tmp_path, damage):
    with zipfile.ZipFile(pictures / "model") as old, zipfile.ZipFile(tmp_path / "bad", "w") as new:
        damage(header := json.loads(old.read("model.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == "model.json" else old.read(name))
    with pytest.raises(InputError, match=r"bad: .*damaged"):
        unburst.load(tmp_path / "bad")


def test_every_setting_gives_the_svm_that_libsvm_finds():
    rng = np.random.default_rng(0)
    target = rng.choice([-1, -1, -1, 0, 1], 60)
    x = reference.l2_normalize(rng.normal(size=(60, 200)) + 0.2 * target[:, None])
    task, used = Task(np.arange(60), target[:, None], [""] * 60, "ap", 3, 0), target != 0
    kernels = task.for_all_labels(x @ x.T)

    def libsvm(setting, rows):
        signs = target[rows]
        weights = {1: np.sum(signs < 0) / np.sum(signs > 0) if setting.balanced else 1}
        svm = SVC(C=setting.c, kernel="linear", class_weight=weights).fit(x[rows], signs)
        return svm.decision_function(x)

    for setting in SETTINGS:
        [dual], [bias] = task.fit(kernels, setting)
        np.testing.assert_allclose(x @ x.T @ dual + bias, libsvm(setting, used), atol=5e-3)
    # Validation solves all settings together, and reuses solutions among them.
    fold = class_folds(target[:, None], [""] * 60, 3, 0)
    held_out = [
        np.choose(fold, [libsvm(setting, used & (fold != n)) for n in range(3)])
        for setting in SETTINGS
    ]
    trial = task.validate(kernels)
    expected = held_out[SETTINGS.index(trial.setting)]
    np.testing.assert_allclose(trial.held_out[:, 0], expected, atol=5e-3)
    best = max(class_ap(each[:, None], target[:, None], "ap")[0] for each in held_out)
    assert trial.score == pytest.approx(best, abs=0.01)


def test_offsets_undo_a_bias_and_favour_no_large_class():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 3000, p=[0.8, 0.1, 0.1])
    scores = np.eye(3)[labels] + rng.normal(-1, 0.5, (3000, 3))
    assert fit_offsets(scores + np.array([0, 0.3, -0.3]), labels) == pytest.approx(
        [0, -0.3, 0.3], abs=0.07
    )


def test_folds_keep_groups_whole_and_classes_even():
    targets = 2 * np.eye(3, dtype=int)[np.arange(60) % 3] - 1
    fold = class_folds(targets, [f"g{n // 6}" for n in range(60)], 5, 0)
    assert (fold.reshape(10, 6) == fold[::6, None]).all()
    assert np.bincount(fold).tolist() == [12] * 5
    assert np.bincount(class_folds(targets, [""] * 60, 5, 0)[::3]).tolist() == [4] * 5
    assert not can_keep_groups(targets, [f"g{n % 3}" for n in range(60)])


def test_average_precision():
    scores, targets = np.array([[5.0, 4, 3.5, 3, 2]]).T, np.array([[1, -1, 0, 1, 1]]).T
    assert class_ap(scores, targets, "ap") == pytest.approx([29 / 36])
    assert class_ap(scores, targets, "voc07") == pytest.approx([37 / 44])
    rng = np.random.default_rng(0)
    tied, truth = rng.integers(0, 4, (50, 2)).astype(float), rng.choice([-1, 1], (50, 2))
    assert class_ap(tied, truth, "ap") == pytest.approx(
        average_precision_score(truth > 0, tied, average=None)
    )


def test_accuracy_is_the_mean_over_classes():
    targets = np.array([[1, -1]] * 3 + [[-1, 1]])
    result = evaluate_classes(np.array([[1.0, 0.0]] * 4), targets, ["big", "small"], "accuracy")
    assert (result.accuracy, result.overall_accuracy) == (0.5, 0.75)
