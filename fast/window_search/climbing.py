"""The exact score of a window's parts, and moving its ends while that score rises."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...reference import detection_checks
from ...reference.types import FIRST_STEP, Detections, Floats, Ints
from ..jit import inlined_subkernel, kernel, kernel_input, subkernel
from ..threads import pieces
from .sums import boxes_in, extent, sum_box
from .vector_table import VectorTable, dot, signed_roots, table_of
from .window_sets import copy

_WINDOWS_PER_CALL = 2**14  # at most; Ctrl-C waits for them
_REMEMBERED, _RECENT = 8191, 4093  # cache sizes; primes give neighbouring parts different slots


class _Scorer(NamedTuple):
    sums: Ints
    scale: Floats  # (F,)
    shares: Floats  # (P, 6)
    w: Floats  # (C, P, F)
    prior: Floats  # (C, s₀, s₁, s₂)
    # A move leaves many parts in place, so their scores are remembered until others displace them.
    keys: Ints
    dots: Floats
    part: Ints  # this and the rest are scratch space
    total: Ints
    roots: Floats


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
    """Return all windows met while climbing from these. See `reference.climb_windows`."""
    vectors, shares, w, prior, ends, label = detection_checks.climbing(
        cell_vectors, shares, w, prior, start, stop, label, moves
    )
    w, rows = np.pad(w, [(0, 0), (0, 0), (0, 1)]), range(len(vectors))
    table, windows = table_of(vectors), np.hstack(ends)
    met, labels, scores = climb(table, shares, w, prior, windows, label, rows, moves)
    starts, stops = np.hsplit(met, 2)
    return Detections(starts, stops, labels, scores)


def part_scores(
    table: VectorTable, shares: Floats, w: Floats, windows: Ints, priors: Floats
) -> Floats:
    """Return the `priors` (W, C), plus the products of w (C, P, F) with each window's parts."""
    scores, scale = np.array(priors, np.float64, order="C"), table.scale.ravel()
    boxes, w = boxes_in(table.sums, windows, table.first), kernel_input(w, np.float32)
    for rows in pieces(len(boxes), _WINDOWS_PER_CALL):
        _add_parts(table.sums, scale, _on_three_axes(shares), w, boxes[rows], scores[rows])
    return scores


def _columns(axes: int) -> list[int]:
    """Return the columns of a six-number box that hold a window's starts and stops."""
    return [*range(axes), *range(3, 3 + axes)]


def _on_three_axes(shares: Floats) -> Floats:
    boxes = np.tile(np.repeat([0.0, 1.0], 3), (len(shares), 1))
    boxes[:, _columns(shares.shape[1] // 2)] = shares
    return boxes


def climb(
    table: VectorTable,
    shares: Floats,
    w: Floats,
    prior: Floats,
    windows: Ints,
    labels: Ints,
    rows: range,
    moves: int,
) -> tuple[Ints, Ints, Floats]:
    """Return the windows (n, 2D) met, their labels and scores. Their starts stay in `rows`."""
    axes, length = windows.shape[1] // 2, table.scale.size
    columns = _columns(axes)
    scorer = _Scorer(
        table.sums,
        table.scale.ravel(),
        _on_three_axes(shares),
        kernel_input(w, np.float32),
        kernel_input(prior.reshape(-1, *extent(prior.shape[1:]))),
        np.full(_REMEMBERED, -1),
        np.empty(_REMEMBERED),
        np.empty(6, np.int64),
        np.empty(length, np.int32),
        np.empty(length, np.float32),
    )
    starts = np.column_stack([boxes_in(table.sums, windows, table.first), labels])
    within = max(rows.start - table.first, 0), rows.stop - table.first
    parts = [
        _climb_all(scorer, starts[some], axes, within, moves)
        for some in pieces(len(starts), _WINDOWS_PER_CALL // (1 + 8 * axes * moves))
    ]
    met, scores = map(np.concatenate, zip((starts[:0], np.empty(0)), *parts, strict=True))
    met[:, [0, 3]] += table.first
    return met[:, columns], met[:, 6], scores


@kernel
def _climb_all(
    scorer: _Scorer, starts: Ints, axes: int, within: tuple[int, int], moves: int
) -> tuple[Ints, Floats]:
    """Climb from each start. A row of `starts` or of the result is a box and then its label."""
    most = len(starts) * (1 + 8 * axes * moves)
    met, scores, count = np.empty((most, 7), np.int64), np.empty(most), 0
    for start in starts:
        copy(start, met[count])
        scores[count], best, share = _score(scorer, start), count, FIRST_STEP
        count += 1
        for _ in range(moves):
            origin, coarse = best, False
            for move in range(9 * axes):
                a, first, last = move % axes, move // axes // 3 - 1, move // axes % 3 - 1
                step = max(int(np.rint((met[origin, 3 + a] - met[origin, a]) * share)), 1)
                coarse |= step > 1
                if first == 0 and last == 0:
                    continue
                tried = met[count]
                copy(met[origin], tried)
                tried[a] += first * step
                tried[3 + a] += last * step
                fits = tried[a] >= 0 and tried[3 + a] <= scorer.sums.shape[a] - (a == 0)
                if fits and within[0] <= tried[0] < within[1]:
                    scores[count] = _score(scorer, tried)
                    best = count if scores[count] > scores[best] else best
                    count += scores[count] > -math.inf
            if best == origin and not coarse:
                break
            share /= 2 if best == origin else 1
    return met[:count], scores[:count]


@kernel
def _add_parts(
    sums: Ints, scale: Floats, shares: Floats, w: Floats, boxes: Ints, scores: Floats
) -> None:
    """Add the parts' products to `scores`. Recent ones are cached, as neighbours share parts."""
    keys, dots = np.empty(_RECENT, np.int64), np.empty((_RECENT, len(w)))
    part, total, roots = np.empty(6, np.int64), np.empty(len(scale), np.int32), np.empty_like(scale)
    for role in range(len(shares)):
        for slot in range(_RECENT):
            keys[slot] = -1
        for n in range(len(boxes)):
            key, factor = _place_part(sums, boxes[n], shares[role], part), -1.0
            slot = key % _RECENT
            if keys[slot] != key:
                keys[slot] = key
                for label in range(len(w)):
                    dots[slot, label] = math.nan
            for label in range(len(w)):
                if scores[n, label] > -math.inf and math.isnan(dots[slot, label]):
                    if factor < 0:
                        sum_box(sums, part, total)
                        factor = signed_roots(total, scale, roots)
                    dots[slot, label] = factor * dot(roots, w[label, role])
                if scores[n, label] > -math.inf:
                    scores[n, label] += dots[slot, label]


@inlined_subkernel
def _place_part(sums: Ints, box: Ints, shares: Floats, part: Ints) -> int:
    """Write the part of a box, rounded outwards. Returns a number that no other part has."""
    key = 0
    for end in range(6):
        a, cells = end % 3, sums.shape[end % 3] - (end % 3 == 0)
        place = box[a] + (box[3 + a] - box[a]) * shares[end]
        part[end] = min(max(math.floor(place) if end < 3 else math.ceil(place), 0), cells)
        key = key * (cells + 1) + part[end]
    return key


@subkernel
def _score(scorer: _Scorer, box: Ints) -> float:
    sums, prior, part, label = scorer.sums, scorer.prior, scorer.part, box[6]
    for a in range(3):
        if not 0 < box[3 + a] - box[a] <= prior.shape[1 + a]:
            return -math.inf
    score = prior[label, box[3] - box[0] - 1, box[4] - box[1] - 1, box[5] - box[2] - 1]
    for role in range(len(scorer.shares) if score > -math.inf else 0):
        key = _place_part(sums, box, scorer.shares[role], part) * len(scorer.w) + label
        key = key * len(scorer.shares) + role
        slot = key % _REMEMBERED
        if scorer.keys[slot] != key:
            sum_box(sums, part, scorer.total)
            factor = signed_roots(scorer.total, scorer.scale, scorer.roots)
            scorer.keys[slot] = key
            scorer.dots[slot] = factor * dot(scorer.roots, scorer.w[label, role])
        score += scorer.dots[slot]
    return float(score)
