"""The Localizer's tables and its two stages, against the reference and against brute force."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from unburst import reference
from unburst.localization import encoder as encoding
from unburst.localization.candidates import Candidates, Overlap, apart, peaks
from unburst.localization.detect.detector import TwoStages
from unburst.localization.detect.propose import approximate_vectors
from unburst.localization.detect.rescore import Rescorer, part_shares, parts_of, shape_features
from unburst.localization.encoder import Encoder, Reach
from unburst.localization.grid import CellSize, sizes
from unburst.localization.limits import Limits, all_windows
from unburst.localization.rows import RowReader, plain
from unburst.media.base import Media
from unburst.metrics import overlaps

MEDIA = Media(name="scene", end=30.0, rate=1.0, size=(70, 40))
K, D, LABELS = 3, 2, 2


class Scene:
    """Descriptors with a hole in them, their cell vectors by the reference, and some windows."""

    def __init__(self, axes):
        self.rng = rng = np.random.default_rng(0)
        cells = CellSize(axes, 1.0, 10.0)
        self.grid, count = cells.grid(MEDIA), len(axes)
        self.shape = self.grid.shape
        positions = rng.uniform(0, MEDIA.window(axes)[count:], (20_000, count))
        positions = positions[np.argsort(positions[:, 0])]
        positions = positions[self.grid.cells_of(positions)[:, 0] != 2]
        x = rng.normal(size=(len(positions), D))
        mixture = reference.Mixture(np.array([0.2, 0.3, 0.5]), x[:K], rng.uniform(0.5, 2, (K, D)))
        self.batches = [
            plain(x[n : n + 700], positions[n : n + 700], axes) for n in range(0, len(x), 700)
        ]
        self.encoder = Encoder(mixture, cells, len(x) / np.prod(self.shape), 4.0, 0.0, 0.0)
        self.mass, gradients = reference.cell_gradients(
            x, self.grid.cells_of(positions), self.shape, *mixture
        )
        self.vectors = np.zeros((*self.shape, K + 1, 2 * D + 1))
        self.vectors[..., :K, :-1] = gradients.reshape(*self.shape, K, -1)
        self.vectors[..., :K, -1] = 4 * self.mass / np.sqrt(mixture.weights)
        self.limits = Limits(
            *np.tile([[[1]], [[4]]], (LABELS, count)), np.tile([0.3, 3], (LABELS, 1))
        )

    def tables(self):
        return self.encoder.tables(
            RowReader(self.batches, self.grid), Reach(3, 7, self.limits.largest[0])
        )

    def windows(self, table):
        [(windows, _)] = all_windows(self.limits, self.shape, table.core)
        return windows[self.rng.permutation(len(windows))[:60]]

    def exact(self, window):
        start, stop = np.split(window.clip(0), 2)
        total = self.vectors[tuple(map(slice, start, stop))].reshape(
            -1, self.vectors[(0,) * len(start)].size
        )
        return reference.l2_normalize(reference.power_normalize(total.sum(axis=0)))

    def rescorer(self):
        shares, normal = part_shares(len(self.shape)), self.rng.normal
        w = normal(size=(LABELS, len(shares), (K + 1) * (2 * D + 1))).astype(np.float32)
        shape_w, bias = normal(size=(LABELS, len(shares[0]) + 1)), normal(size=LABELS)
        return Rescorer(shares, w, shape_w, bias, np.full(LABELS, -1.3))


@pytest.fixture(scope="module", params=["t", "xy", "txy"])
def scene(request):
    return Scene(request.param)


@pytest.fixture(params=[2**25, 20], ids=["one table", "many tables"])
def tables(request, scene, monkeypatch):
    monkeypatch.setattr(encoding, "ENTRIES_PER_TABLE", request.param)
    monkeypatch.setattr(encoding, "_ENTRIES_PER_RUN", request.param)
    return scene.tables()


def test_cores_cover_the_grid_and_hold_its_sums(scene, tables):
    rows = []
    for table in tables:
        rows += table.core
        windows = scene.windows(table)
        expected = np.array([scene.exact(window) for window in windows])
        np.testing.assert_allclose(table.exact_vectors(windows), expected, atol=2e-3)
        assert table.is_described(windows).tolist() == expected.any(axis=1).tolist()
    assert rows == list(range(scene.shape[0]))


def test_first_stage_is_the_papers_score(scene, tables):
    w = scene.rng.normal(size=(LABELS, K + 1, 2 * D + 1))
    mass, sqnorm = scene.mass, np.sum(scene.vectors**2, axis=-1)[..., :K]
    scores = np.einsum("...kj,ckj->c...k", scene.vectors, w)[..., :K]
    for table in tables:
        windows = scene.windows(table)
        windows = windows[table.is_described(windows)]
        expected = [
            reference.window_scores(mass, s, sqnorm, *np.hsplit(windows, 2)) for s in scores
        ]
        rows = range(table.core.start, min(table.core.stop + 4, scene.shape[0]))
        searched = table.approximate_scores(rows, w)(windows, np.ones((len(windows), LABELS), bool))
        np.testing.assert_allclose(searched.T, expected, atol=1e-3)
        trained = approximate_vectors(table, windows) @ w.reshape(LABELS, -1).T
        np.testing.assert_allclose(trained.T, expected, atol=1e-3)


def test_second_stage_is_exact_on_each_part(scene, tables):
    rescorer = scene.rescorer()
    for table in tables:
        windows = scene.windows(table)[:20]
        parts = np.array([scene.exact(part) for part in parts_of(windows, rescorer.shares)])
        expected = (
            parts.reshape(len(windows), -1) @ rescorer.w.reshape(LABELS, -1).T + rescorer.bias
        )
        expected += shape_features(sizes(windows), scene.limits.of(0)) @ rescorer.shape_w.T
        np.testing.assert_allclose(
            rescorer.scores(table, windows, scene.limits), expected, atol=0.01
        )
        met = rescorer.climb(table, Candidates(windows, windows[:, 0] % 2, None), scene.limits)
        assert scene.limits.of(0).allow(sizes(met.windows)).all()
        scores = rescorer.scores(table, met.windows, scene.limits)
        np.testing.assert_allclose(met.scores, np.choose(met.labels, scores.T), atol=1e-4)


def test_climbing_ends_where_no_end_can_move_to_a_better_score(scene):
    [table], rescorer = scene.tables(), scene.rescorer()
    [(every, _)] = all_windows(scene.limits, scene.shape, table.core)
    scores = rescorer.scores(table, every, scene.limits)[:, 0]
    start = Candidates(every, np.zeros(len(every), int), scores).take([scores.argmin()])
    met = rescorer.climb(table, start, scene.limits)
    neighbours = np.abs(every - met.windows[met.scores.argmax()]).sum(axis=1) <= 1
    assert met.scores.max() == pytest.approx(scores[neighbours].max(), abs=1e-4)
    assert met.scores.max() > scores.min()


def test_what_one_label_proposes_is_rescored_for_all(scene):
    [table], rescorer = scene.tables(), scene.rescorer()
    [(every, _)] = all_windows(scene.limits, scene.shape, table.core)
    scores = rescorer.scores(table, every, scene.limits)[:, 1]
    proposal = Candidates(every, np.zeros(len(every), int), scores).take([scores.argmax()])
    proposer = SimpleNamespace(propose=lambda *_: proposal, scorer=lambda *_: None)
    found = TwoStages(scene.limits, proposer, rescorer).search(table)
    assert found.scores[found.labels == 1].max() == pytest.approx(scores.max(), abs=1e-4)


def test_all_windows_keep_each_labels_size_and_aspect():
    limits = Limits(
        np.array([[2, 1], [3, 3]]), np.array([[4, 9], [5, 4]]), np.array([[0.5, 2], [1, 1]])
    )
    listed = {
        (*window, label)
        for core in (range(3), range(3, 7))
        for windows, allowed in all_windows(limits, (7, 5), core)
        for window, its in zip(windows.tolist(), allowed, strict=True)
        for label in np.flatnonzero(its)
    }
    expected = {
        (x, y, x + width, y + height, label)
        for x, y, width, height in itertools.product(range(7), range(5), range(1, 8), range(1, 6))
        for label, fits in enumerate(
            [2 <= width <= 4 and 0.5 <= width / height <= 2, width == height and 3 <= width <= 4]
        )
        if fits and x + width <= 7 and y + height <= 5
    }
    assert listed == expected


def test_the_lattice_has_a_window_near_each_and_serves_every_label():
    limits = Limits.in_time(np.array([[3, 4], [100, 101], [40, 400]]))
    [(lattice, allowed)] = all_windows(limits, (900,), range(900), 0.15)
    for windows, labels in all_windows(limits, (900,), range(0, 900)):
        for c in range(3):
            mine = windows[labels[:, c]][::97]
            assert (
                overlaps(mine, lattice[allowed[:, c]]).max(axis=1, initial=0).min(initial=1) > 0.7
            )


def test_close_rivals_pull_a_peak_and_neighbours_are_trimmed():
    windows = np.array([[0, 10], [0, 12], [9, 20], [3, 5]])
    found, _ = peaks(
        Candidates(windows, np.zeros(4, int), np.array([1, 1, 0.5, 0])), Overlap(1, 0.3)
    )
    assert found.windows.tolist() == [[0, 11], [9, 20]]
    assert apart(found).windows.tolist() == [[0, 11], [11, 20]]


@pytest.mark.parametrize("spacing", [0.15, 0.5])
def test_no_label_is_left_without_windows(spacing):
    rng = np.random.default_rng(0)
    for _ in range(100):
        limits = Limits.around(list(np.exp(rng.uniform(-1.5, 2.5, (2, 1, 2)))))
        listed = all_windows(limits, (20, 20), range(20), spacing)
        assert np.vstack([allowed for _, allowed in listed]).any(axis=0).all(), limits
