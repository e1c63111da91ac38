"""Greedy suppression in a list of scored windows, whose ends need not be whole."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...reference import detection_checks
from ...reference.types import PULL_OVERLAP, PULL_RANGE, Floats, Ints, Peaks
from ..jit import inlined_subkernel, kernel, kernel_input

Ends: TypeAlias = NDArray[Any]


def suppress_windows(
    start: ArrayLike,
    stop: ArrayLike,
    label: ArrayLike,
    score: ArrayLike,
    *,
    max_overlap: float = 0.0,
    max_covered: float = 1.0,
) -> Peaks:
    """Return the windows that repeat no better one. See `unburst.reference.suppress_windows`."""
    start, stop, label, score = detection_checks.suppressing(
        start, stop, label, score, max_overlap, max_covered
    )
    kept, averaged = peaks(np.hstack([start, stop]), label, score, max_overlap, max_covered)
    return Peaks(kept, *np.hsplit(averaged, 2))


def ranking(start: Ends, stop: Ends, values: Floats) -> Ints:
    """Order windows by falling score. Ties go by size, then by (start, stop), then by row."""
    order = np.argsort(-values)
    equal = values[order[1:]] == values[order[:-1]]
    if equal.any():  # sorting by many keys is slow
        tied = np.append(equal, False) | np.append(False, equal)
        rows = np.sort(order[tied])
        start, stop = start[rows].T, stop[rows].T
        keys = [*stop[::-1], *start[::-1], np.prod(stop - start, axis=0), -values[rows]]
        order[tied] = rows[np.lexsort(keys)]
    return order


def thin(
    windows: Ends, labels: Ints, scores: Floats, iou: Floats | float, top: int = sys.maxsize
) -> Ints:
    """Return the rows, best first, of windows (n, 2D) that overlap no kept one beyond `iou`."""
    return _suppress(windows, labels, scores, iou, 1.0, top)[0]


def peaks(
    windows: Ends, labels: Ints, scores: Floats, iou: float, covered: float
) -> tuple[Ints, Floats]:
    """Return the kept rows, and each one's ends averaged with those of windows it suppressed."""
    kept, owner, overlap = _suppress(windows, labels, scores, iou, covered, sys.maxsize)
    near = np.flatnonzero(overlap >= PULL_OVERLAP)
    owner = owner[near]
    weight = np.exp((scores[near] - scores[kept[owner]].astype(np.float64)) / PULL_RANGE)
    totals = [np.bincount(owner, weight * ends) for ends in windows[near].T]
    return kept, np.transpose(totals) / np.bincount(owner, weight)[:, None]


def deficits(windows: Ends, labels: Ints, scores: Floats, iou: float, covered: float) -> Floats:
    """Return how far each window scores below the one that suppresses it, or 0 if it is kept."""
    kept, owner, _ = _suppress(windows, labels, scores, iou, covered, sys.maxsize)
    return np.asarray(scores[kept[owner]] - scores)


def _suppress(
    windows: Ends, labels: Ints, scores: Floats, iou: Floats | float, covered: float, top: int
) -> tuple[Ints, Ints, Floats]:
    axes, labels = windows.shape[1] // 2, kernel_input(labels, np.int64)
    order = ranking(windows[:, :axes], windows[:, axes:], scores)
    ious = np.full(len(order), iou, np.float64)
    return _assign(kernel_input(windows), labels, order, ious, float(covered), top)


@inlined_subkernel
def sizes_of_pair(first: Ends, i: int, second: Ends, j: int) -> tuple[float, float, float]:
    """Return the size of the overlap of first[i] and second[j], and then the size of each."""
    axes, shared, size, other = first.shape[1] // 2, 1.0, 1.0, 1.0
    for a in range(axes):
        start = max(first[i, a], second[j, a])
        shared *= max(min(first[i, axes + a], second[j, axes + a]) - start, 0.0)
        size *= first[i, axes + a] - first[i, a]
        other *= second[j, axes + a] - second[j, a]
    return shared, size, other


@kernel
def _assign(
    windows: Floats, labels: Ints, order: Ints, ious: Floats, covered: float, top: int
) -> tuple[Ints, Ints, Floats]:
    """Return the kept rows and, for each row, the best kept one that suppresses it and their IoU.

    Kept windows are chained, best first, by their label and the stretch that they start in. Windows
    that start over a stretch apart overlap too little, so only three chains need be looked at.
    """
    count, axes, found = len(order), windows.shape[1] // 2, 0
    longest, least_iou = 0.0, 0.9 if covered >= 1 else 0.0
    for n in range(count):
        longest, least_iou = max(longest, windows[n, axes] - windows[n, 0]), min(least_iou, ious[n])
    stretch = longest * (1.001 - least_iou)
    kept, owner, overlap = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    # `following` holds each kept window's successor, and then each chain's first window. `latest`
    # holds each chain's last link.
    chains = count + 3
    following, latest = np.empty(count + chains, np.int64), np.empty(chains, np.int64)
    for chain in range(chains):
        following[count + chain], latest[chain] = count, count + chain
    for i in order:
        if found == top:
            break
        own = (int(windows[i, 0] // stretch) + 7919 * (labels[i] % chains)) % chains
        owner[i], overlap[i] = found, 1.0
        for chain in range(own - 1, own + 2):
            rival = following[count + chain % chains]
            while rival < owner[i]:
                j = kept[rival]
                shared, size, other = sizes_of_pair(windows, i, windows, j)
                if shared > 0 and labels[i] == labels[j]:
                    share = shared / (size + other - shared)
                    if share > ious[i] or shared > covered * min(size, other):
                        owner[i], overlap[i] = rival, share
                rival = following[rival]
        if owner[i] == found:
            kept[found], following[found], following[latest[own]] = i, count, found
            latest[own] = found
            found += 1
    return kept[:found], owner, overlap
