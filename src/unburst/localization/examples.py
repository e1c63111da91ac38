"""The windows that the classifiers learn from."""

from typing import NamedTuple

import numpy as np

from ..fast.threads import parallel_map
from ..metrics import overlaps
from ..reference.types import Floats, Ints, Windows
from .corpus import Labelled
from .encoder import Encoder

# A window is a positive or a negative for a label by its IoU with that label's events. Between
# the two it is neither.
POSITIVE_OVERLAP, NEGATIVE_OVERLAP = 0.7, 0.5
# A negative that scores less lies outside the SVM's margin, and teaches it nothing.
SVM_NEGATIVE = -1.0
_JITTERED, _NEAR_MISSES, _MOST_AROUND_EVENTS = 4, 6, 6000
_RANDOM, _HARD = 1500, 2000


class Examples(NamedTuple):
    vectors: Floats  # (n, F)
    overlaps: Floats  # (n, C) with the events of each label
    source: Ints  # (n,) the recording's place in the corpus
    windows: Ints  # (n, 2) in cells


def events_in_cells(item: Labelled, encoder: Encoder, label: str | None = None) -> Ints:
    """The events (n, 2), of one label or of all, rounded to at least one cell."""
    seconds = [(e.start, e.end) for e in item.recording.events if label in (None, e.label)]
    cells = (np.reshape(seconds, (-1, 2)) - item.facts.start) / encoder.cell_seconds
    return _on_grid(cells, encoder.cell_count(item.facts))


def first_windows(
    corpus: list[Labelled], encoder: Encoder, sizes: Ints, rng: np.random.Generator
) -> list[Ints]:
    """For each recording: its events, jittered copies, near misses, and random windows."""
    total_cells = sum(encoder.cell_count(item.facts) for item in corpus)
    total_events = sum(len(item.recording.events) for item in corpus)
    share = min(_MOST_AROUND_EVENTS / (total_events * (_JITTERED + _NEAR_MISSES)), 1)
    windows = []
    for item in corpus:
        cells, events = encoder.cell_count(item.facts), events_in_cells(item, encoder)
        copies = np.repeat(events, round(share * _JITTERED), axis=0)
        jittered = copies + np.diff(copies) * rng.uniform(-0.15, 0.15, copies.shape)
        near = np.repeat(events, max(round(share * _NEAR_MISSES), 1), axis=0)
        near_middles = near.mean(axis=1) + np.diff(near)[:, 0] * rng.uniform(-1, 1, len(near))
        random_middles = rng.uniform(0, cells, 1 + min(_RANDOM * cells // total_cells, cells // 2))
        middles = np.concatenate([near_middles, random_middles])
        lengths = np.exp(rng.uniform(*np.log(rng.choice(sizes, len(middles)).T)))
        others = middles[:, None] + lengths[:, None] * [-0.5, 0.5]
        windows.append(np.unique(_on_grid(np.vstack([events, jittered, others]), cells), axis=0))
    return windows


def hard_negatives(
    corpus: list[Labelled],
    encoder: Encoder,
    labels: tuple[str, ...],
    found: list[list[Windows]],
    known: Examples,
) -> list[Ints]:
    """For each recording, its share of the best-scoring mistakes that are no examples yet."""
    seen = set(map(tuple, np.column_stack([known.source, known.windows]).tolist()))
    mistakes: dict[tuple[int, ...], float] = {}
    for source, (item, by_label) in enumerate(zip(corpus, found, strict=True)):
        for label, (start, stop, score) in zip(labels, by_label, strict=True):
            windows = np.hstack([start, stop])
            wrong = _overlap(windows, item, encoder, label) < NEGATIVE_OVERLAP
            hard = wrong & (score > SVM_NEGATIVE)
            for window, value in zip(windows[hard].tolist(), score[hard].tolist(), strict=True):
                if (key := (source, *window)) not in seen:
                    mistakes[key] = max(value, mistakes.get(key, value))
    worst = np.array(sorted(mistakes, key=lambda key: -mistakes[key])[:_HARD], np.int64)
    worst = worst.reshape(-1, 3)
    return [worst[worst[:, 0] == source, 1:] for source in range(len(corpus))]


def encode_examples(
    corpus: list[Labelled], encoder: Encoder, labels: tuple[str, ...], windows: list[Ints]
) -> Examples:
    def encode(source: int) -> Examples:
        item, mine = corpus[source], windows[source]
        vectors = encoder.window_vectors(item.descriptors, item.facts, mine)
        overlaps = np.column_stack([_overlap(mine, item, encoder, label) for label in labels])
        kept = vectors.any(axis=1)  # search never sees a window without mass
        return Examples(vectors[kept], overlaps[kept], np.full(kept.sum(), source), mine[kept])

    return combine(*parallel_map(encode, range(len(corpus))))


def combine(*parts: Examples) -> Examples:
    return Examples._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _overlap(windows: Ints, item: Labelled, encoder: Encoder, label: str) -> Floats:
    events = events_in_cells(item, encoder, label)
    largest: Floats = overlaps(windows, events).max(axis=1, initial=0)
    return largest


def _on_grid(windows: Floats, cells: int) -> Ints:
    start, stop = np.rint(windows).astype(np.int64).T
    start = start.clip(0, cells - 1)
    return np.column_stack([start, stop.clip(start + 1, cells)])
