"""A bounded sample of the training steps, and how far each label's events stand out in it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...datasets.annotations import Annotation, Recording
from ...fast.threads import parallel_map, stop_if_unwanted
from ...media.sequence import Sequence as Samples
from ...reference.types import Floats, Ints
from .chosen_channels import SPREADS, STATISTICS, FileFolds, statistics, with_neighbours
from .stacking import Frames

FOLDS = 3
_STEPS = 4000  # are drawn from anywhere, and as many both in and near each label's events
_MOST_VALUES = 2**26
_FARTHEST = 6  # deviations: a glitch in one event must not outweigh the others
_CHANCE = 4.0  # standard errors, which one of hundreds of statistics may reach by chance


class ColumnsOnOffer(NamedTuple):
    """The columns among which the labels choose."""

    steps_of: Callable[[Samples], Iterator[Frames]]
    period: float  # seconds of a step
    channels: int  # column n belongs to channel n % channels
    ends: list[
        int
    ]  # where the usual columns end, and then each group that is used only if it helps
    is_pose: bool


class StepSample(NamedTuple):
    """N steps of the training files, and what the annotations say of each."""

    x: Floats  # (N, STATISTICS, columns)
    folds: Ints  # (N,)
    is_random: NDArray[np.bool_]  # (N,) whether it was drawn without a look at the labels
    event: Ints  # (N, labels) a number for the label's event that it lies in, or −1
    is_near: NDArray[np.bool_]  # (N, labels) whether an event or a rejected stretch is near
    is_negative: NDArray[np.bool_]  # (N, labels) whether it is known to lie in no event


def folds_for_trees(recordings: Sequence[Recording]) -> list[FileFolds]:
    """Assign whole groups, or else whole files, to folds if each fold gets a fair share of events.

    Otherwise cut each file into stretches with equally many events.
    """
    totals = Counter(event.label for each in recordings for event in each.events)
    shares = np.array([sum(1 / totals[e.label] for e in each.events) for each in recordings])
    for groups in ([each.group for each in recordings], [""] * len(recordings)):
        members = defaultdict(list)
        for n, group in enumerate(groups):
            members[group or n].append(n)
        folds, filled = np.full(len(recordings), -1), np.zeros(FOLDS)
        for n, files in enumerate(sorted(members.values(), key=lambda its: -shares[its].sum())):
            fold = filled.argmin() if shares[files].any() else n % FOLDS
            folds[files] = fold
            filled[fold] += shares[files].sum()
        if filled.min() >= filled.max() / 5:
            return [FileFolds((), fold) for fold in folds.tolist()]
    starts = (sorted(event.window[0] for event in each.events) for each in recordings)
    return [
        FileFolds(tuple(its[len(its) * k // FOLDS] for k in range(1, FOLDS) if its), n % FOLDS)
        for n, its in enumerate(starts)
    ]


def sample_steps(
    offer: ColumnsOnOffer,
    recordings: Sequence[Recording],
    media: Sequence[Samples],
    folds: list[FileFolds],
    reach: int,
    seed: int,
) -> StepSample:
    """Draw equally many steps for each label, however rare it is."""
    labels = sorted({event.label for each in recordings for event in each.events})
    period, width = offer.period, offer.ends[-1]
    near = 2 * reach * period
    affordable = _MOST_VALUES / (STATISTICS * width * (1 + 2 * len(labels)))
    seconds = min(_STEPS, affordable) * period  # of each part
    marked = [each for its in recordings for each in (*its.events, *its.rejected)]
    lengths = [[np.ptp(e.window) + period for e in _of_label(marked, label)] for label in labels]
    inside_chance = seconds / np.array([sum(its) for its in lengths])
    near_chance = seconds / np.array([2 * near * len(its) for its in lengths])
    chance = seconds / sum(each.duration for each in media)
    firsts = np.cumsum([0, *(len(its.events) for its in recordings)])

    def sample(n: int) -> list[StepSample]:
        recording, rng, parts = recordings[n], np.random.default_rng([seed, n]), []
        events = [_of_label(recording.events, label) for label in labels]
        rejected = [_of_label(recording.rejected, label) for label in labels]
        steps = (each._replace(values=each.values[:, :width]) for each in offer.steps_of(media[n]))
        for each in with_neighbours(steps, reach):
            stop_if_unwanted()
            times, drawn = each.times + period / 2, rng.random(len(each.times))
            event = np.column_stack([_span_at(its, times) for its in events])
            is_rejected = np.column_stack([_span_at(its, times) >= 0 for its in rejected])
            is_near = np.column_stack([_span_at(its, times, near) >= 0 for its in events])
            is_near |= is_rejected
            is_known = (_span_at(recording.complete, times) >= 0) | (not recording.partial)
            is_known &= _span_at(recording.unsure, times) < 0
            chances = np.where(event >= 0, inside_chance, near_chance * is_near)
            rows = np.flatnonzero(drawn < chances.max(axis=1, initial=chance))
            about: tuple[Any, ...] = (
                folds[n].at(each.times),
                drawn < chance,
                np.where(event >= 0, firsts[n] + event, -1),
                is_near,
                (is_known[:, None] | is_rejected) & (event < 0),
            )
            parts.append(
                StepSample(statistics(each.values, reach, rows), *(a[rows] for a in about))
            )
        return parts

    parts = [part for its in parallel_map(sample, range(len(media))) for part in its]
    return StepSample._make(map(np.concatenate, zip(*parts, strict=True)))


def _of_label(annotations: Iterable[Annotation], label: str) -> list[Annotation]:
    return [each for each in annotations if each.label in (label, "")]


def _span_at(spans: Sequence[Annotation], times: Floats, slack: float = 0.0) -> Ints:
    """Return for each of these sorted times the index of a span that holds it, or −1."""
    found = np.full(len(times), -1)
    windows = np.reshape([each.window for each in spans], (-1, 2))
    edges = np.searchsorted(times, np.add(windows, [-slack, slack]))
    for n in np.flatnonzero(edges[:, 0] < edges[:, 1]):
        found[slice(*edges[n])] = n
    return found


def excesses(steps: StepSample) -> Floats:
    """Return (labels, columns): how far each label's events stand out, less what chance explains.

    The unit is a standard deviation of the usual steps. Unlabelled events hardly change those, so
    one example is enough.
    """
    usual = steps.is_random & (steps.event < 0).all(axis=1)
    if usual.sum() < steps.is_random.sum() / 10:  # events fill the files
        usual = steps.is_random
    weights = np.array(list(map(_weights_by_event, steps.event.T)))
    counts = np.array([[max(len(np.unique(its[its >= 0])), 1)] for its in steps.event.T])
    found = []
    for statistic in range(STATISTICS):
        x = steps.x[:, statistic]
        if statistic in SPREADS:
            x = np.log(x + 1e-3 * x[usual].mean(axis=0) + 1e-30)
        z = _standardized(x, usual)
        # Heavy tails raise the error that chance explains. With few examples they count for less,
        # since they may be the unlabelled events themselves.
        error = z[usual].std(axis=0).clip(1) ** (1 - 1 / counts) / np.sqrt(counts)
        found.append(np.abs(weights @ z) - _CHANCE * error)
    return np.asarray(np.max(found, axis=0))


def _weights_by_event(event: Ints) -> Floats:
    """Weigh the steps so that a long event counts no more than a short one."""
    numbers, own, lengths = np.unique(event, return_inverse=True, return_counts=True)
    return np.asarray((event >= 0) / lengths[own] / np.sum(numbers >= 0).clip(1), np.float32)


def _standardized(x: Floats, usual: NDArray[np.bool_]) -> Floats:
    lowest, low, middle, high, highest = np.quantile(x[usual], [0.1, 0.25, 0.5, 0.75, 0.9], axis=0)
    # Both estimate a normal distribution's deviation. The second serves if most values are equal.
    deviation = np.where(high > low, (high - low) / 1.35, (highest - lowest) / 2.56)
    with np.errstate(over="ignore"):
        z = ((x - middle) / (deviation + 1e-30)).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
    return np.asarray(z - z[usual].mean(axis=0))
