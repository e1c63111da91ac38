"""The steps by which the Localizer finds events of several labels. They are not in the papers.

The approximate score proposes windows, the exact score of their parts moves their ends, and of
those that overlap only the best is kept. The power ρ is ½ throughout.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .checks import detection as detection_checks
from .integral import window_sum, window_sums
from .normalization import l2_normalize, power_normalize
from .scores import exact_score, window_scores
from .types import FIRST_STEP, PULL_OVERLAP, PULL_RANGE, Detections, Floats, Ints, Peaks, Proposals
from .windows import Window, overlap


def window_vectors(cell_vectors: ArrayLike, start: ArrayLike, stop: ArrayLike) -> Floats:
    """Each window's summed vector after the signed root and l2. Zeros stay zeros.

    (*grid, F), start and stop (W, D) -> (W, F) float64

    >>> window_vectors([[4, -16], [5, 0]], [[0]], [[2]]).tolist()
    [[0.6, -0.8]]
    """
    return l2_normalize(
        power_normalize(window_sums(checks.cell_vectors(cell_vectors), start, stop))
    )


def window_thumbnails(
    picture: ArrayLike, start: ArrayLike, stop: ArrayLike, *, size: int = 8, context: float = 0.0
) -> Floats:
    """Each window of a picture, shrunk or stretched to `size` samples on each axis.

    The window first grows by `context` times its length on each side. A sample is the picture's
    mean over its share of that, and beyond the grid the picture is 0.

    (*grid, B) on one or two axes, start and stop (W, D) -> (W, size, …, B) float64

    >>> window_thumbnails([[2], [4], [8]], [[0]], [[3]], size=2)[0, :, 0].round(2).tolist()
    [2.67, 6.67]
    """
    values, (first, last) = detection_checks.thumbnails(picture, start, stop, size, context)
    axes = values.ndim - 1
    thumbnails = np.empty((len(first), *[size] * axes, values.shape[-1]))
    for n in range(len(first)):
        shrunk = values
        for axis in range(axes):
            margin = context * (last[n, axis] - first[n, axis])
            edges = np.linspace(first[n, axis] - margin, last[n, axis] + margin, size + 1)
            cells = np.arange(values.shape[axis])
            shared = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
            weights = shared.clip(0) / (edges[1] - edges[0])
            shrunk = np.moveaxis(np.tensordot(weights, shrunk, (1, axis)), 0, axis)
        thumbnails[n] = shrunk
    return thumbnails


def propose_windows(
    mass: ArrayLike,
    cell_vectors: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    *,
    floor: float = 0.0,
    always: int = 0,
) -> Proposals:
    """The pairs of window and label whose approximate score reaches the floor.

    A window needs mass. A label's floor is lowered until `always` windows reach it. Pairs are
    sorted by window, and then by label.

    (*grid, K), (*grid, F), (C, F), (C,), start and stop (W, D) -> row, label and score (n,)

    >>> found = propose_windows([[1], [1]], [[2], [-2]], [[1], [-3]], [0, 0], [0, 1], [1, 2])
    >>> found.row.tolist(), found.label.tolist(), found.score.tolist()
    ([0, 1], [0, 1], [1.0, 3.0])
    """
    mass, vectors, w, bias, ends = detection_checks.proposing(
        mass, cell_vectors, w, bias, start, stop, floor, always
    )
    blocks = vectors.reshape(*mass.shape, -1) * (mass > 0)[..., None]
    sqnorm, has_mass = np.sum(blocks**2, axis=-1), window_sums(mass, *ends).sum(axis=1) > 0
    scores = np.zeros((len(has_mass), len(w)))
    wanted = np.zeros(scores.shape, np.bool_)
    for label, its_w in enumerate(w):
        score = np.sum(blocks * its_w.reshape(blocks.shape[-2:]), axis=-1)
        scores[:, label] = window_scores(mass, score, sqnorm, *ends, bias=bias[label])
        best = sorted(scores[has_mass, label], reverse=True)[:always]
        wanted[:, label] = has_mass & (scores[:, label] >= min([floor, *best]))
    rows, labels = np.nonzero(wanted)
    return Proposals(rows, labels, scores[wanted])


def parts_score(vectors: Floats, shares: Floats, w: Floats, start: Ints, stop: Ints) -> float:
    """The sum of the exact scores of a window's parts, each with a classifier of its own.

    A row of `shares` is a part's start and stop within a window from 0 to 1. Parts are rounded
    outwards, and may reach beyond the window and the grid.

    (*grid, F), (P, 2D), (P, F), (D,), (D,) -> float

    >>> halves, w = np.array([[0, 0.5], [0.5, 1]]), np.array([[2.0], [1.0]])
    >>> parts_score(np.array([[4.0], [-9.0]]), halves, w, np.array([0]), np.array([2]))
    1.0
    """
    total = 0.0
    for share, its_w in zip(shares, w, strict=True):
        low, high = start + (stop - start) * share.reshape(2, -1)
        part = np.array([np.floor(low), np.ceil(high)], dtype=np.int64).clip(0)
        total += exact_score(window_sum(vectors, *part), its_w, 0.5)
    return total


def climb(
    score: Callable[[Ints, Ints], float], window: Window, moves: int
) -> Iterator[tuple[Window, float]]:
    """Go to the best neighbour while the score rises, and halve the steps when it does not.

    A neighbour has the start, the stop or both moved by a step on one axis. Yields each window
    that is met, unless its score is −∞.

    >>> score = lambda start, stop: -abs(start[0] - 2) - abs(stop[0] - 5)
    >>> met = climb(score, (np.array([0]), np.array([4])), 16)
    >>> max(met, key=lambda each: each[1])[0]
    (array([2]), array([5]))
    """
    value, share = score(*window), FIRST_STEP
    yield window, value
    for _ in range(moves):
        (start, stop), before = window, value
        steps = np.rint((stop - start) * share).clip(1).astype(np.int64)
        for first, last, step in itertools.product((-1, 0, 1), (-1, 0, 1), np.diag(steps)):
            tried = start + first * step, stop + last * step
            if (first or last) and (its_value := score(*tried)) > -math.inf:
                yield tried, its_value
                if its_value > value:
                    window, value = tried, its_value
        if value == before:
            if steps.max() == 1:
                return
            share /= 2


def climb_windows(
    cell_vectors: ArrayLike,
    shares: ArrayLike,
    w: ArrayLike,
    prior: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    label: ArrayLike,
    *,
    moves: int = 16,
) -> Detections:
    """`climb` from each window by its label's `parts_score`, plus prior[label, *(size − 1)].

    A window stays inside the grid, and within the sizes that the prior covers.

    (*grid, F), (P, 2D), (C, P, F), (C, *sizes), start and stop (W, D), (W,) -> all windows met

    >>> met = climb_windows([[1], [-3]], [[0, 1]], [[[1]]], [[0, 0]], [0], [2], [0], moves=1)
    >>> met.start.ravel().tolist(), met.stop.ravel().tolist(), met.score.tolist()
    ([0, 0, 1], [2, 1, 2], [-1.0, 1.0, -1.0])
    """
    vectors, shares, w, prior, ends, labels = detection_checks.climbing(
        cell_vectors, shares, w, prior, start, stop, label, moves
    )
    grid, met = vectors.shape[:-1], []
    for first, last, c in zip(*ends, labels, strict=True):

        def score(start: Ints, stop: Ints, c: int = c) -> float:
            size = stop - start
            if np.any((start < 0) | (stop > grid) | (size < 1) | (size > prior.shape[1:])):
                return -math.inf
            return parts_score(vectors, shares, w[c], start, stop) + float(prior[c, *size - 1])

        met += [[*at[0], *at[1], c, value] for at, value in climb(score, (first, last), moves)]
    table = np.reshape(met, (-1, 2 * len(grid) + 2))
    whole = table[:, :-1].astype(np.int64)
    starts, stops = np.hsplit(whole[:, :-1], 2)
    return Detections(starts, stops, whole[:, -1], table[:, -1])


def suppress_windows(
    start: ArrayLike,
    stop: ArrayLike,
    label: ArrayLike,
    score: ArrayLike,
    *,
    max_overlap: float = 0.0,
    max_covered: float = 1.0,
) -> Peaks:
    """Keep the best window, drop those of its label that repeat it, and go on with the rest.

    A repeat shares more than `max_overlap` of the union, or `max_covered` of the smaller window.
    The ends that are returned are a mean over the kept window and its close repeats, with weights
    that fall with their scores. Ends need not be whole, and ties go as in `search`.

    Start and stop (W, D), (W,), (W,) -> row (n,), and start and stop (n, D) float64

    >>> found = suppress_windows([[0], [0], [12]], [[10], [12], [13]], [0, 0, 0], [1, 1, 0])
    >>> found.row.tolist(), found.stop.tolist()
    ([0, 2], [[11.0], [13.0]])
    """
    start, stop, label, score = detection_checks.suppressing(
        start, stop, label, score, max_overlap, max_covered
    )
    size, ends = np.prod(stop - start, axis=1), np.hstack([start, stop])
    left = sorted(range(len(score)), key=lambda n: (-score[n], size[n], *ends[n]))
    kept, averaged = [], []
    while left:
        best = left.pop(0)
        close = [best]
        for n in [n for n in left if label[n] == label[best]]:
            iou = overlap((start[n], stop[n]), (start[best], stop[best]))
            sides = np.minimum(stop[n], stop[best]) - np.maximum(start[n], start[best])
            if iou > max_overlap or sides.clip(0).prod() > max_covered * min(size[n], size[best]):
                left.remove(n)
                close += [n] if iou >= PULL_OVERLAP else []
        kept.append(best)
        weights = np.exp((score[close] - score[best]) / PULL_RANGE)
        averaged.append(np.average(ends[close], axis=0, weights=weights))
    means = np.reshape(averaged, (-1, ends.shape[1]))
    return Peaks(np.array(kept, dtype=np.int64), *np.hsplit(means, 2))
