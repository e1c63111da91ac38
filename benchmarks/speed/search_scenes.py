"""Test recordings with trained classifiers. They are built once, in the temporary folder."""

import hashlib
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC

from unburst import fast
from unburst.learning.vocabulary import fit_mixture, fit_projection
from unburst.reference.types import CellGradients, CellSums, Floats, Ints, Mixture
from unburst.runtime.progress import Progress

from . import search_recordings as recordings
from .data import real_data
from .search_recordings import Recording, Split

COMPONENTS, DIMENSIONS = 128, 64

_VOCABULARY_SAMPLES, _CANDIDATES = 50_000, 400_000
# For each label, over all training recordings.
_POSITIVES, _NEAR_MISSES, _RANDOM_NEGATIVES, _HARD_NEGATIVES = 160, 160, 240, 200


class Source(NamedTuple):
    read: Callable[[Path], Split]
    grid: tuple[int, ...]  # of the generated recordings that may stand in
    min_size: int


SOURCES = {
    "hapt": Source(recordings.sensors, (recordings.HOUR,), 4),
    "raccoon": Source(recordings.photos, (63, 47), 8),
    "jhmdb": Source(recordings.videos, recordings.VIDEO_GRID, 4),
}


class Scene(NamedTuple):
    """One test recording and one label's classifier."""

    recording: Recording
    mixture: Mixture
    w: Floats
    bias: float

    def sums(self) -> CellSums:
        return fast.cell_sums(*self.recording[:3], *self.mixture, self.w)

    def gradients(self) -> CellGradients:
        return fast.cell_gradients(*self.recording[:3], *self.mixture)


def scenes(name: str) -> list[Scene]:
    """Each test recording of a data set in SOURCES, with each classifier."""
    source, folder = SOURCES[name], real_data(name)
    recipe = b"".join(Path(file).read_bytes() for file in (__file__, recordings.__file__))
    key = hashlib.sha256(recipe + bytes(folder is None)).hexdigest()[:12]
    cache = Path(tempfile.gettempdir(), f"unburst-speed-{name}-{key}.npz")
    if not cache.exists():
        split = source.read(folder) if folder else recordings.generated(source.grid, 10)
        np.savez(cache.with_suffix(".part.npz"), **_trained(split, source.min_size))
        cache.with_suffix(".part.npz").replace(cache)
    with np.load(cache) as saved:
        mixture = Mixture(*(saved[field] for field in Mixture._fields))
        tests = [
            Recording(saved[f"x{n}"], saved[f"cells{n}"], tuple(grid), [])
            for n, grid in enumerate(saved["grids"].tolist())
        ]
        classifiers = list(zip(saved["w"], saved["bias"].tolist(), strict=True))
    return [Scene(test, mixture, *classifier) for test in tests for classifier in classifiers]


def _trained(split: Split, min_size: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    everything = np.vstack([each.descriptors for each in split.train])
    sample = everything[random.choice(len(everything), _VOCABULARY_SAMPLES, False)]
    projection = fit_projection(sample, DIMENSIONS)
    mixture = fit_mixture(projection.apply(sample), COMPONENTS, 0, Progress(visible=False))
    train = [each._replace(descriptors=projection.apply(each.descriptors)) for each in split.train]
    w, bias = _classifiers(train, mixture, split.labels, min_size)
    saved = {"w": w, "bias": bias, **mixture._asdict()}
    for n, test in enumerate(split.test):
        saved |= {f"x{n}": projection.apply(test.descriptors), f"cells{n}": test.cells}
    return saved | {"grids": np.array([test.grid for test in split.test])}


def _classifiers(
    train: list[Recording], mixture: Mixture, labels: tuple[str, ...], min_size: int
) -> tuple[Floats, Floats]:
    """Linear SVMs: events against near misses and random windows, then against their mistakes."""
    random, share = np.random.default_rng(0), 1 / len(train)
    examples: list[list[tuple[Floats, bool]]] = [[] for _ in labels]
    w, bias = np.zeros((len(labels), 2 * mixture.means.size)), np.zeros(len(labels))
    for mining, recording in itertools.product((False, True), train):
        mass, scores, sqnorm = fast.cell_sums(*recording[:3], *mixture, w)
        for label, score, held in zip(labels, scores, examples, strict=True):
            truth = np.array([ends for name, ends in recording.events if name == label])
            far = _random_windows(recording.grid, min_size, int(_CANDIDATES * share), random)
            far = far[_overlap(far, truth) < 0.3]
            if mining:
                values = fast.window_scores(mass, score, sqnorm, far[:, 0], far[:, 1])
                worst = random.permutation(np.argsort(-values)[: len(far) // 100])
                kinds = [(far[worst], _HARD_NEGATIVES, False)]
            else:
                near = _jittered(truth, recording.grid, random)
                overlap = _overlap(near, truth)
                kinds = [
                    (near[overlap >= 0.7], _POSITIVES, True),
                    (near[overlap < 0.4], _NEAR_MISSES, False),
                    (far, _RANDOM_NEGATIVES, False),
                ]
            held += [
                (_window_vector(recording, mass, sqnorm, mixture, window), target)
                for windows, count, target in kinds
                for window in windows[: int(count * share)]
            ]
        if recording is train[-1]:
            w, bias = map(np.array, zip(*map(_svm, examples), strict=True))
    return w, bias


def _svm(examples: list[tuple[Floats, bool]]) -> tuple[Floats, float]:
    x, targets = map(np.array, zip(*examples, strict=True))
    # The default C = 1, if a typical vector had length 1.
    svm = SVC(kernel="precomputed", C=1 / np.median(np.sum(x**2, axis=1))).fit(x @ x.T, targets)
    return svm.dual_coef_[0] @ x[svm.support_], float(svm.intercept_[0])


def _window_vector(
    recording: Recording, mass: Floats, sqnorm: Floats, mixture: Mixture, window: Ints
) -> Floats:
    box, inside = tuple(map(slice, *window)), np.zeros(recording.grid, bool)
    inside[box] = True
    total = fast.fisher_vector(recording.descriptors[inside[tuple(recording.cells.T)]], *mixture)
    q, m = (values[box].sum(axis=tuple(range(len(box)))) for values in (mass, sqnorm))
    return fast.approximate_normalize(q, total, m).astype(np.float32)


def _random_windows(
    grid: tuple[int, ...], min_size: int, count: int, random: np.random.Generator
) -> Ints:
    """(count, 2, D). On one axis most are short, as events are."""
    share = random.random((count, len(grid))) ** (4 if len(grid) == 1 else 1)
    lengths = (min_size * (np.array(grid) / min_size) ** share).astype(np.int64)
    start = random.integers(grid - lengths + 1)
    return np.stack([start, start + lengths], axis=1)


def _jittered(events: Floats, grid: tuple[int, ...], random: np.random.Generator) -> Ints:
    """(windows, 2, D): the events with their ends moved, some a little and some far."""
    chosen = events[random.integers(len(events), size=4000)]
    reach = random.uniform(0, 0.6, (len(chosen), 1, 1)) * np.diff(chosen, axis=1)
    moved = np.rint(chosen + reach * random.normal(size=chosen.shape)).clip(0, grid).astype(int)
    valid: Ints = moved[np.all(moved[:, 0] < moved[:, 1], axis=1)]
    return valid


def _overlap(windows: Ints, events: Floats) -> Floats:
    """Each window's largest IoU with an event."""
    a, b = windows[:, None], events[None]
    shared = (np.minimum(a, b)[:, :, 1] - np.maximum(a, b)[:, :, 0]).clip(0).prod(axis=2)
    sizes = sum(np.diff(each, axis=2).prod(axis=(2, 3)) for each in (a, b))
    best: Floats = (shared / (sizes - shared)).max(axis=1)
    return best
