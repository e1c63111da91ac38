"""The regression that places a detection's sides within cells."""

import numpy as np
import pytest
from recordings import write_sensor_dataset
from scenes import write_photos
from tampering import tampered
from test_stages import LABELS, Scene

import unburst
from unburst.datasets import read_annotations
from unburst.localization.candidates import Candidates
from unburst.localization.detect.refine import Refiner
from unburst.localization.detect.rescore import part_shares, parts_at_sides, parts_of
from unburst.localization.grid import sizes
from unburst.metrics import overlaps


def mean_overlap(model, manifest):
    found = unburst.load(model).predict(manifest)
    best = [
        overlaps(event.window, [it.window for it in found if it.path == recording.name]).max()
        for recording in read_annotations(manifest, "test").recordings
        for event in recording.events
    ]
    return np.mean(best)


@pytest.mark.parametrize("kind", ["intervals", "boxes"])
def test_new_events_are_overlapped_better(kind, sensors, tmp_path):
    model, manifest = sensors / "model.unburst", tmp_path / "new.csv"
    if kind == "boxes":
        localizer, model = unburst.Localizer(components=8, dimensions=12), tmp_path / "model"
        localizer.fit(write_photos(tmp_path / "train.csv", range(12))).save(model)
        write_photos(manifest, range(20, 30))
    else:
        write_sensor_dataset(manifest, files=4, seed=5)
    rough = tampered(model, tmp_path / "rough", {("refines",): False})
    assert mean_overlap(model, manifest) > mean_overlap(rough, manifest) + 0.005


@pytest.mark.parametrize("axes", ["t", "xy"])
def test_sides_move_by_the_regression_within_the_limits(axes):
    scene, shares = Scene(axes), part_shares(len(axes))
    [table] = scene.tables()
    windows = scene.windows(table)
    x = table.exact_vectors(parts_of(windows, shares)).reshape(len(windows), -1)
    w = np.zeros((LABELS, 2 * len(axes) + 1, x.shape[1]), np.float32)
    w[0] = scene.rng.normal(0, 0.01, w[0].shape)

    def refined(factor, label):
        found = Candidates(windows, np.full(len(windows), label), np.zeros(len(windows)))
        refiner = Refiner(factor * w, np.zeros(w.shape[:2]))
        alone = (found.take([n]) for n in range(len(windows)))
        return np.vstack(
            [refiner.refine(table, f, f, scene.rescorer(), scene.limits)[0] for f in alone]
        )

    expected = table.clip(windows + x @ w[0, :-1].T * np.tile(sizes(windows), 2))
    short = (sizes(windows) < 4).all(axis=1)
    np.testing.assert_allclose(refined(1, 0)[short], expected[short], atol=1e-5)
    assert refined(1, 1).tolist() == windows.tolist()
    wild = refined(1e6, 0)
    assert wild.tolist() == table.clip(wild).tolist()
    assert np.all((sizes(wild) >= sizes(windows) / 2) & (sizes(wild) <= 4))


def test_the_close_window_that_seems_to_fit_best_decides():
    scene, shares = Scene("t"), part_shares(1)
    [table] = scene.tables()
    windows, labels = np.array([[2, 5], [2, 6], [5, 8]]), np.zeros(3, np.int64)
    x = table.exact_vectors(parts_of(windows, shares)).reshape(3, -1)
    w = np.zeros((LABELS, 3, x.shape[1]), np.float32)
    w[0, -1] = np.linalg.lstsq(x, [0.2, 0.8, 1.0])[0]
    met, refiner = Candidates(windows, labels, -np.arange(3.0)), Refiner(w, np.zeros((LABELS, 3)))
    refined = refiner.refine(table, met.take([0]), met, scene.rescorer(), scene.limits)
    np.testing.assert_allclose(refined.windows, [[2, 6]], atol=1e-3)


@pytest.mark.parametrize("axes", [1, 2])
def test_each_sides_rim_and_context_meet_at_that_side(axes):
    for side, (rim, context) in enumerate(part_shares(axes)[parts_at_sides(axes)]):
        assert rim[side] == context[(side + axes) % (2 * axes)] == side // axes


def test_a_few_events_refine_nothing(tmp_path):
    localizer = unburst.Localizer(components=4, dimensions=8)
    localizer.fit(write_photos(tmp_path / "train.csv", range(4))).save(tmp_path / "model")
    with np.load(tmp_path / "model") as archive:
        assert "rescoring.w" in archive
        assert "refining.w" not in archive
