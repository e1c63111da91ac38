"""Moving the ends of windows while the exact score of their parts rises."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...reference import detection_checks
from ...reference.types import FIRST_STEP, Detections, Floats, Ints
from ..jit import kernel, kernel_input
from ..jit.subkernels import subkernel
from ..threads import pieces
from .corner_sums import boxes_in, extent, sum_box
from .vector_table import VectorTable, dot, signed_roots, table_of
from .window_sets import copy

_WINDOWS_PER_CALL = 2**14  # at most; Ctrl-C waits for them
_REMEMBERED = 32749  # parts; a prime, so that neighbours get different places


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
    """All windows met on the way up from these. See `unburst.reference.climb_windows`."""
    vectors, shares, w, prior, ends, label = detection_checks.climbing(
        cell_vectors, shares, w, prior, start, stop, label, moves
    )
    w, rows = np.pad(w, [(0, 0), (0, 0), (0, 1)]), range(len(vectors))
    table, windows = table_of(vectors), np.hstack(ends)
    met, labels, scores = climb(table, shares, w, prior, windows, label, rows, moves)
    starts, stops = np.hsplit(met, 2)
    return Detections(starts, stops, labels, scores)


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
    """The windows (n, 2D) met, with their labels and scores. Their starts stay in these rows."""
    axes, length = windows.shape[1] // 2, table.scale.size
    columns = [*range(axes), *range(3, 3 + axes)]
    on_three_axes = np.tile(np.repeat([0.0, 1.0], 3), (len(shares), 1))
    on_three_axes[:, columns] = shares
    scorer = _Scorer(
        table.sums,
        table.scale.ravel(),
        on_three_axes,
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
    """Rows are a box and its label."""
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


@subkernel
def _score(scorer: _Scorer, box: Ints) -> float:
    sums, prior, part, label = scorer.sums, scorer.prior, scorer.part, box[6]
    for a in range(3):
        if not 0 < box[3 + a] - box[a] <= prior.shape[1 + a]:
            return -math.inf
    score = prior[label, box[3] - box[0] - 1, box[4] - box[1] - 1, box[5] - box[2] - 1]
    for role in range(len(scorer.shares) if score > -math.inf else 0):
        key = label * len(scorer.shares) + role
        for end in range(6):
            a, cells = end % 3, sums.shape[end % 3] - (end % 3 == 0)
            place = box[a] + (box[3 + a] - box[a]) * scorer.shares[role, end]
            part[end] = min(max(math.floor(place) if end < 3 else math.ceil(place), 0), cells)
            key = key * (cells + 1) + part[end]
        slot = key % _REMEMBERED
        if scorer.keys[slot] != key:
            sum_box(sums, part, scorer.total)
            factor = signed_roots(scorer.total, scorer.scale, scorer.roots)
            scorer.keys[slot] = key
            scorer.dots[slot] = factor * dot(scorer.roots, scorer.w[label, role])
        score += scorer.dots[slot]
    return float(score)
