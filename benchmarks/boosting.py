"""Boosting on frames, beside unburst: python -m benchmarks.boosting TRAIN.csv TEST.csv [--rate 25]

The rival is scikit-learn's histogram boosting on each frame's local means, deviations and
neighbours. Runs of likely frames are its events. How it smooths, cuts, merges and ranks them is
chosen on a third of the training files, and then it is fitted to all. On tracked points it runs
twice: on the coordinates, and on the distances between the points and their speeds.
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, signal
from sklearn.ensemble import HistGradientBoostingClassifier

from unburst import Localizer
from unburst.datasets import Recording, read_dataset
from unburst.datasets.annotations import Detection, Found, Part
from unburst.datasets.reading import Reading
from unburst.datasets.tables.channels import points_among
from unburst.learning.inputs import Input
from unburst.learning.validation import event_folds
from unburst.media.opening import open_file
from unburst.metrics.detections import Evaluation, evaluate
from unburst.reference.types import Floats

FRAMES_PER_SHORT_EVENT, BANDS, BACKGROUND_FRAMES = 16, 40, 20_000
CUTOFF = 0.6  # DeepLabCut's, for a likelihood


class Framed(NamedTuple):
    recording: Recording
    times: Floats  # (T,) of the frames' middles
    x: Floats  # (T, features)


class Runs(NamedTuple):
    """Lengths are shares of a short event."""

    smoothing: float
    threshold: float
    merged_gap: float
    length_power: float  # a run's score is its mean probability times its length to this power


CHOICES = [
    Runs(*each)
    for each in itertools.product((0.1, 0.25, 0.5), (0.2, 0.35, 0.5, 0.7), (0, 0.5), (0, 0.25, 1))
]


def opened(manifest: str, part: Part, reading: Reading) -> list[Input]:
    recordings = read_dataset(manifest, part, reading=reading).recordings
    inputs = [Input(each, open_file(each.path, "sequence", reading)) for each in recordings]
    for each in inputs:
        each.media.measure()
    return inputs


def log_mel(sound: Any, step: float) -> tuple[Floats, Floats]:
    samples = np.concatenate(list(sound.chunks())).mean(axis=1)
    hop = max(round(step * sound.rate), 1)
    hertz, times, power = signal.spectrogram(samples, sound.rate, "hann", 4 * hop, 3 * hop, 8 * hop)
    mel = np.log1p(hertz / 700)
    edges = np.linspace(0, mel[-1], BANDS + 2)
    bank = np.array([np.interp(mel, edges[n : n + 3], [0, 1, 0]) for n in range(BANDS)])
    return times, np.log(bank @ power + 1e-14).T


def pose(table: Any) -> tuple[Floats, Floats]:
    """Log distances between all points, and speeds. A doubted point stays where it was."""
    columns = table.source.columns
    points = points_among(table.channels, columns)
    axes = "xyz" if points[0].column("z") in columns else "xy"
    rated = {n: name for n, point in enumerate(points) if (name := point.likelihood(columns))}
    names = (*(point.column(axis) for point in points for axis in axes), *rated.values())
    times, values = map(np.concatenate, zip(*(rows for rows, _ in table.read(names)), strict=True))
    at = values[:, : len(names) - len(rated)].reshape(len(times), len(points), -1)
    for n, likelihood in zip(rated, values.T[len(names) - len(rated) :], strict=True):
        at[:, n] = at[np.maximum.accumulate(np.arange(len(at)) * (likelihood >= CUTOFF)), n]
    first, second = np.triu_indices(len(points), 1)
    vectors = np.hstack([at[:, first] - at[:, second], np.gradient(at, axis=0)])
    return times + 0.5 / table.rate, np.log1p(np.linalg.norm(vectors, axis=2))


def framed(each: Input, short: float, distances: bool) -> Framed:
    media: Any = each.media
    if media.kind == "sound":
        times, values = log_mel(media, short / FRAMES_PER_SHORT_EVENT)
    elif distances:
        times, values = pose(media)
    else:
        times, values = map(np.concatenate, zip(*media.chunks(), strict=True))
        times += 0.5 / media.rate
    return with_context(each.recording, times, values, short)


def with_context(recording: Recording, times: Floats, values: Floats, short: float) -> Framed:
    """Each frame's values, with their means and deviations around it at three scales."""
    frames = short / np.median(np.diff(times))
    rows = np.arange(0, len(times), max(round(frames / FRAMES_PER_SHORT_EVENT), 1))
    columns = [values[rows]]
    for width in (max(round(frames / 4), 3), max(round(frames), 5), max(round(3 * frames), 9)):
        mean, square = (ndimage.uniform_filter1d(x, width, axis=0) for x in (values, values**2))
        columns += [mean[rows], np.sqrt((square - mean**2)[rows].clip(0))]
        if width < 2 * frames:
            columns += [mean.take(rows + offset, axis=0, mode="clip") for offset in (-width, width)]
    return Framed(recording, times[rows], np.hstack(columns, dtype=np.float32))


def fit(
    files: list[Framed], background: int = BACKGROUND_FRAMES, **settings: float
) -> HistGradientBoostingClassifier:
    """On all frames of events, those near them, and a sample of the other background."""
    by_file = [np.full(len(each.times), "", object) for each in files]
    for each, labels in zip(files, by_file, strict=True):
        for event in each.recording.events:
            labels[slice(*np.searchsorted(each.times, event.window))] = event.label
    y = np.concatenate(by_file)
    is_near = ndimage.maximum_filter1d(y != "", 2 * FRAMES_PER_SHORT_EVENT + 1)
    share = min(background / max(np.sum(~is_near), 1), 1)
    used = is_near | (np.random.default_rng(0).random(len(y)) < share)
    model = HistGradientBoostingClassifier(
        max_leaf_nodes=15,
        max_bins=63,
        max_features=0.3,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    )
    model.set_params(**settings)
    return model.fit(np.vstack([each.x for each in files])[used], y[used].astype(str))


def detect(each: Framed, by_label: dict[str, Floats], short: float, runs: Runs) -> list[Found]:
    step, found = float(np.median(np.diff(each.times))), list[Found]()
    for label, probability in by_label.items():
        smooth = ndimage.gaussian_filter1d(probability, runs.smoothing * short / step)
        merged = ndimage.grey_closing(smooth, (1 + round(runs.merged_gap * short / step),))
        for (run,) in ndimage.find_objects(ndimage.label(merged > runs.threshold)[0]):
            start, end = each.times[run.start] - step / 2, each.times[run.stop - 1] + step / 2
            score = smooth[run].mean() * min((end - start) / short, 2) ** runs.length_power
            found.append(Detection(each.recording.name, label, start, end, score))
    return found


def scored(model: Any, files: list[Framed], short: float, choices: list[Runs]) -> list[Evaluation]:
    labels = model.classes_.tolist()
    by_file = [dict(zip(labels, model.predict_proba(f.x).T, strict=True)) for f in files]
    pairs = [
        (f, {c: p for c, p in its.items() if c}) for f, its in zip(files, by_file, strict=True)
    ]
    found = ([d for pair in pairs for d in detect(*pair, short, runs)] for runs in choices)
    return [evaluate(its, [each.recording for each in files]) for its in found]


def rival(train: str, test: str, reading: Reading, *, distances: bool) -> Evaluation:
    inputs = opened(train, "train", reading)
    short = float(np.quantile([np.ptp(e.window) for r, _ in inputs for e in r.events], 0.1))
    files = [framed(each, short, distances) for each in inputs]
    labels = [[event.label for event in each.recording.events] for each in files]
    is_held = event_folds(labels, [each.recording.group for each in files]) == 0
    held, rest = (list(itertools.compress(files, mask)) for mask in (is_held, ~is_held))
    validated = scored(fit(rest or held), held, short, CHOICES)
    runs = CHOICES[np.argmax([each.mean_ap[0.5] for each in validated])]
    tested = [framed(each, short, distances) for each in opened(test, "test", reading)]
    return scored(fit(files), tested, short, [runs])[0]


def compare(train: str, test: str, rate: float | None) -> None:
    boosting = functools.partial(rival, train, test, Reading(rate))
    methods: dict[str, Callable[[], Evaluation]] = {
        "Boosting on frames": lambda: boosting(distances=False)
    }
    if len(points_among(opened(train, "train", Reading(rate))[0].media.channels)) > 1:
        methods["Boosting on distances and speeds"] = lambda: boosting(distances=True)
    methods["unburst"] = lambda: Localizer().fit(train, rate=rate).evaluate(test, rate=rate)
    print("| Method | Mean AP at IoU 0.2 | 0.5 | 0.7 | CPU seconds |\n|---|---|---|---|---|")
    for name, run in methods.items():
        start = time.process_time()
        figures = " | ".join(f"{100 * ap:.1f}" for ap in run().mean_ap.values())
        print(f"| {name} | {figures} | {time.process_time() - start:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="a manifest that lists every event of its files")
    parser.add_argument("test")
    parser.add_argument("--rate", type=float)
    compare(**vars(parser.parse_args()))
