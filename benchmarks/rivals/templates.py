"""Template matching in time: normalized cross-correlation with the examples.

The training files choose the view, and whether a place gets its best or its mean correlation.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from unburst.datasets import Detection, Recording
from unburst.datasets.annotations import Found
from unburst.reference.types import Floats

from .thresholds import label_by_label, validate
from .views import View, views_of

_MOST_TEMPLATES, _MOST_CANDIDATES = 16, 3000  # of a label
_CONTEXT = 0.2  # of an example's length, on each side
_POOLINGS = ("best", "mean")


class Template(NamedTuple):
    values: Floats  # (frames, features), with mean 0 and norm 1
    step: float
    recording: Recording
    window: tuple[float, ...]


def match_templates(
    train: Sequence[Recording], test: Sequence[Recording], rate: float | None
) -> list[Found]:
    """All candidates. Those that reach 0 are reported."""
    return label_by_label(functools.partial(_find, test, rate), train)


def _find(
    test: Sequence[Recording], rate: float | None, label: str, train: list[Recording]
) -> tuple[list[Found], float]:
    views, trials = views_of(train, rate), []
    for view in views.for_templates:
        templates = _cut_templates(train, view)
        held_out = _search(train, view, templates, label, leave_out=True)
        trials += [(validate(held_out[how], train), view, templates, how) for how in _POOLINGS]
    validation, view, templates, how = max(trials, key=lambda trial: trial[0].merit)
    return _search(test, view, templates, label, leave_out=False)[how], validation.threshold


def _cut_templates(train: Sequence[Recording], view: View) -> list[Template]:
    examples = [(each, event.window) for each in train for event in each.events]
    templates = []
    for number in np.random.default_rng(0).permutation(len(examples))[:_MOST_TEMPLATES]:
        recording, (start, end) = examples[number]
        frames = view(recording.path)
        middle = int(((start + end) / 2 - frames.start) / frames.step)
        reach = max(round((0.5 + _CONTEXT) * (end - start) / frames.step), 1)
        values = frames.values.take(np.arange(-reach, reach + 1) + middle, axis=0, mode="clip")
        values = values - values.mean()
        values /= np.linalg.norm(values) + 1e-12
        templates.append(Template(values, frames.step, recording, (start, end)))
    return templates


def _search(
    recordings: Sequence[Recording],
    view: View,
    templates: list[Template],
    label: str,
    *,
    leave_out: bool,
) -> dict[str, list[Found]]:
    """The candidates for each pooling.

    With `leave_out`, no template is used on its own group or, if all share one, its own example.
    """
    has_groups = len({template.recording.group for template in templates}) > 1
    lengths = np.array([np.ptp(template.window) for template in templates])
    peaks: dict[str, list[Floats]] = {how: [] for how in _POOLINGS}
    for number, recording in enumerate(recordings):
        frames = view(recording.path)
        times = frames.times
        curves = _correlations(frames.values, [_at_step(each, frames.step) for each in templates])
        counts = np.full(len(times), len(templates))
        for curve, template in zip(curves, templates, strict=True):
            if leave_out and has_groups and template.recording.group == recording.group:
                curve[:] = 0
                counts -= 1
            elif leave_out and template.recording is recording:
                own = slice(*np.searchsorted(times, template.window))
                curve[own] = 0
                counts[own] -= 1
        pooled = curves.max(axis=0), curves.sum(axis=0) / counts.clip(1)
        apart = max(np.median(lengths) / frames.step / 2, 1)
        for how, curve in zip(_POOLINGS, pooled, strict=True):
            at = signal.find_peaks(curve, distance=apart)[0]
            length = lengths[curves[:, at].argmax(axis=0)]
            peaks[how].append(np.c_[np.full(len(at), number), times[at], length, curve[at]])
    return {how: _best(np.vstack(its), recordings, label) for how, its in peaks.items()}


def _at_step(template: Template, step: float) -> Floats:
    """Its values for a recording at another rate."""
    if np.isclose(template.step, step):
        return template.values
    values = ndimage.zoom(template.values, (template.step / step, 1), order=1)
    values -= values.mean()
    return np.asarray(values / (np.linalg.norm(values) + 1e-12))


def _correlations(values: Floats, templates: list[Floats]) -> Floats:
    """(templates, T): with the frames that are centred on each frame."""
    count, margin = len(values), max(map(len, templates))
    padded = np.pad(values, ((margin, margin), (0, 0)), "reflect")
    sums = padded.sum(axis=1, dtype=np.float64).cumsum()
    squares = (padded**2).sum(axis=1, dtype=np.float64).cumsum()
    curves = np.zeros((len(templates), count), np.float32)
    for curve, template in zip(curves, templates, strict=True):
        first = margin - len(template) // 2
        for offset, products in enumerate(template @ padded.T, start=first):
            curve += products[offset : offset + count]
        before, last = (slice(n - 1, n - 1 + count) for n in (first, first + len(template)))
        spread = squares[last] - squares[before] - (sums[last] - sums[before]) ** 2 / template.size
        curve /= np.sqrt(spread.clip(0) + 1e-4 * spread.mean().clip(0) + 1e-30)
    return curves


def _best(peaks: Floats, recordings: Sequence[Recording], label: str) -> list[Found]:
    """From rows of file, middle, length and score. No middle may lie in a better candidate."""
    found: list[list[Detection]] = [[] for _ in recordings]
    strongest = peaks[np.argsort(-peaks[:, 3])[:_MOST_CANDIDATES]]
    for number, middle, length, score in strongest.tolist():
        name, better = recordings[int(number)].name, found[int(number)]
        if not any(each.start < middle < each.end for each in better):
            better.append(Detection(name, label, middle - length / 2, middle + length / 2, score))
    return list(itertools.chain.from_iterable(found))
