"""Scoring 198,000 windows of the paper's lengths, approximately and exactly, against numpy."""

from collections.abc import Iterator

import numpy as np

from unburst import fast
from unburst.fast.threads import pieces
from unburst.reference.types import CellGradients, CellSums, Floats, Ints, Windows

from .row import Peer, Row
from .search_scenes import Scene, scenes

STARTS, SHORTEST, LONGEST = 6000, 4, 36
SIZES = {"min_size": SHORTEST, "max_size": LONGEST}


def rows() -> Iterator[Row]:
    scene = _opening(scenes("hapt")[0], STARTS + SHORTEST + (LONGEST - SHORTEST) // 2 - 1)
    sums, gradients, w = scene.sums(), scene.gradients(), scene.w
    start, stop = _windows(len(sums.mass))
    work = f"{len(start):,} windows, K = 128"

    def best_of(found: Windows, scores: Floats) -> float:
        best = scores.argmax()
        same = (found.start.item(), found.stop.item()) == (start[best], stop[best])
        return abs(found.score.item() / scores[best] - 1) if same else np.inf

    # numpy's differences of integral sums cancel, and a root magnifies what is left.
    numpy = Peer("vectorized numpy", lambda: _approximate_in_numpy(sums), tolerance=1e-4)
    yield Row(
        f"Approximate score of {work}, each",
        lambda: fast.window_scores(*sums, start, stop),
        [numpy],
    )
    yield Row(
        "The same, for the best",
        lambda: fast.search(*sums, **SIZES, method="exhaustive"),
        [numpy._replace(error=best_of)],
    )
    vectors = gradients.vectors
    yield Row(
        f"Exact score of {work}, d = 64, each",
        lambda: fast.exact_window_scores(vectors, w, start, stop),
        [Peer("vectorized numpy", lambda: _exact_in_numpy(vectors, w), tolerance=1e-4)],
        rounds=1,
    )
    yield Row(
        "Approximate search, from cell vectors",
        lambda: fast.search(*_sums_of(gradients, w), **SIZES, method="exhaustive"),
        [
            Peer(
                "our exact search",
                lambda: fast.exact_search(vectors, w, **SIZES),
                # The two scores differ, so each answer is held to its own definition.
                error=lambda ours, theirs: max(
                    best_of(ours, fast.window_scores(*sums, start, stop)),
                    best_of(theirs, fast.exact_window_scores(vectors, w, start, stop)),
                ),
            )
        ],
    )
    yield _dense_row(w)


def _dense_row(w: Floats) -> Row:
    """Real cells leave most components empty, which we skip and numpy does not."""
    vectors = np.random.default_rng(0).normal(size=(619, len(w)))
    start, _ = _windows(len(vectors))

    def error(found: Windows, scores: Floats) -> float:
        return float(abs(found.score.item() / scores.max() - 1))

    return Row(
        f"Exact search of {len(start):,} windows, on random vectors without zeros",
        lambda: fast.exact_search(vectors, w, **SIZES),
        [Peer("vectorized numpy", lambda: _exact_in_numpy(vectors, w), error=error)],
        rounds=1,
    )


def _opening(scene: Scene, count: int) -> Scene:
    x, cells, _, events = scene.recording
    kept = cells[:, 0] < count
    return scene._replace(recording=type(scene.recording)(x[kept], cells[kept], (count,), events))


def _windows(cells: int) -> tuple[Ints, Ints]:
    """By length, then by start, as numpy gives them."""
    lengths = range(SHORTEST, LONGEST + 1)
    start = np.concatenate([np.arange(cells - length + 1) for length in lengths])
    return start, start + np.repeat(lengths, [cells - length + 1 for length in lengths])


def _sums_of(gradients: CellGradients, w: Floats) -> CellSums:
    blocks = gradients.vectors.reshape(*gradients.mass.shape, -1)
    score, sqnorm = np.empty((2, *gradients.mass.shape))
    for rows in pieces(len(blocks), 2):  # so that each vector comes from memory once
        score[rows] = np.vecdot(blocks[rows], w.reshape(blocks.shape[1:]))
        sqnorm[rows] = np.vecdot(blocks[rows], blocks[rows])
    return CellSums(gradients.mass, score, sqnorm)


def _integral(values: Floats) -> Floats:
    table = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=table[1:])
    return table


def _approximate_in_numpy(sums: CellSums) -> Floats:
    tables, scores = [_integral(values) for values in sums], []
    for length in range(SHORTEST, LONGEST + 1):
        mass, score, sqnorm = (table[length:] - table[:-length] for table in tables)
        factor = np.maximum(mass, 1e-12, out=mass)
        np.reciprocal(np.sqrt(factor, out=factor), out=factor)
        norm = np.sqrt(np.einsum("wk,wk,wk->w", factor, factor, sqnorm))
        scores.append(np.einsum("wk,wk->w", factor, score) / np.maximum(norm, 1e-300))
    return np.concatenate(scores)


def _exact_in_numpy(vectors: Floats, w: Floats) -> Floats:
    """One start at a time, so that its windows stay in the cache."""
    table = _integral(vectors)
    scores = np.full((LONGEST + 1 - SHORTEST, len(vectors)), np.nan)
    for start in range(len(vectors) - SHORTEST + 1):
        total = table[start + SHORTEST : start + LONGEST + 1] - table[start]
        z = np.abs(total)
        norm = np.maximum(np.sqrt(z.sum(axis=1)), 1e-300)
        scores[: len(z), start] = np.copysign(np.sqrt(z, out=z), total, out=z) @ w / norm
    listed: Floats = scores[~np.isnan(scores)]
    return listed
