"""Two vocabularies in one cell vector, and the share that validation gives to each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.linalg

from ...datasets.descriptors import Descriptors
from ...features.merging import merged
from ...features.pair import Pair
from ...learning.choosing import NETWORK_SHARES, first_best, shares_in_words
from ...metrics.classes import mean_score
from ...metrics.matching import overlaps
from ...reference.types import Floats, Ints
from ...runtime.progress import Progress
from ..encoder import Reach, Second, marked
from ..grid import sizes
from .corpus import Corpus
from .describe import compact
from .files import Labelled, StoredDescriptors

_EVENTS, _MISSES, _RANDOM = 1000, 600, 600  # windows, at most
_POSITIVE, _NEGATIVE = 0.7, 0.5  # IoU
_RIDGE = 0.1  # for vectors of length 1


def weighed(sides: Sequence[Corpus], seed: int, progress: Progress) -> Corpus:
    """An extractor's own side, or a pair's two as one. A side that gets no share is dropped."""
    if len(sides) == 1:
        return sides[0]
    own, tokens = sides
    width = max(each.vocabulary.projection.axes.shape[1] for each in sides)
    files = [_joined(*pair, width, own) for pair in zip(own.files, tokens.files, strict=True)]

    def paired(weight: float) -> Corpus:
        added = Second(tokens.vocabulary.projection, tokens.encoder.mixture, weight)
        vocabulary = own.vocabulary._replace(
            extractor=Pair(own.vocabulary.extractor, tokens.vocabulary.extractor),
            encoder=replace(own.encoder, second=added),
        )
        return Corpus(files, vocabulary, own.labels, own.folder)

    even = own.encoder.density / tokens.encoder.density
    with progress.bar("Weighing the network", 1):
        scores, ratio = _validate(paired(even), seed)
    share = NETWORK_SHARES[first_best(scores)]
    progress.note(shares_in_words(scores, "mean AP of single windows"))
    if share in (0, 1):
        return tokens if share else own
    return paired(even * ratio * share / (1 - share))


def _joined(own: Labelled, tokens: Labelled, width: int, corpus: Corpus) -> Labelled:
    def stream(number: int, file: Labelled) -> Iterator[Descriptors]:
        return (compact(marked(found, number, width)) for found in file.descriptors)

    both = merged([stream(0, own), stream(1, tokens)], corpus.encoder.cells.axes[0])
    path = own.descriptors.file.with_suffix(".pair")
    return own._replace(descriptors=StoredDescriptors.write(path, both))


def _validate(corpus: Corpus, seed: int) -> tuple[list[float], float]:
    """Each share's held-out AP, by ridge regression on whole windows, which takes seconds.

    Also returns how much longer the first vocabulary's squared vectors are than the second's.
    """
    drawn = _windows(corpus, np.random.default_rng([seed, 2]))
    reach = Reach.without_context(sizes(np.vstack(drawn)).max(axis=0))

    def encode(source: int) -> Floats:
        windows = drawn[source]
        vectors = np.zeros((len(windows), np.prod(corpus.encoder.shape)), np.float32)
        for table in corpus.tables(source, reach) if len(windows) else ():
            mine = table.holds(windows)
            vectors[mine] = table.exact_vectors(windows[mine], l2=False)
        return vectors

    x = np.vstack(list(corpus.each(encode))).reshape(-1, *corpus.encoder.shape)
    is_second = np.zeros(x.shape[1], bool)
    is_second[len(corpus.encoder.mixture.weights) : -1] = True
    blocks = (x[:, mine].reshape(len(x), -1) for mine in (~is_second, is_second))
    grams = [(block @ block.T).astype(np.float64) for block in blocks]
    own, tokens = (float(gram.diagonal().mean()) or 1.0 for gram in grams)
    targets = np.vstack([_targets(corpus, n, windows) for n, windows in enumerate(drawn)])
    fold_of = np.concatenate([corpus.folds.at(n, windows) for n, windows in enumerate(drawn)])
    kernels = ((1 - s) / own * grams[0] + s / tokens * grams[1] for s in NETWORK_SHARES)
    return [_held_out_ap(kernel, targets, fold_of) for kernel in kernels], own / tokens


def _windows(corpus: Corpus, rng: np.random.Generator) -> list[Ints]:
    """For each file, some events, some that are shifted, and windows of their sizes anywhere."""
    every_size = np.vstack([sizes(events) for events, _ in corpus.truth])
    volumes, drawn = np.array([np.prod(grid.shape) for grid in corpus.grids]), []
    for (events, _), grid, volume in zip(corpus.truth, corpus.grids, volumes, strict=True):
        used = events[rng.random(len(events)) * len(every_size) < _EVENTS]
        near = np.repeat(events, rng.poisson(min(_MISSES / len(every_size), 4), len(events)), 0)
        near = near + np.tile(sizes(near) * rng.uniform(-1, 1, sizes(near).shape), 2)
        size = rng.choice(every_size, rng.poisson(_RANDOM * volume / volumes.sum()))
        start = rng.uniform(0, grid.shape, size.shape) - size / 2
        drawn.append(grid.snap(np.vstack([used, near, np.hstack([start, start + size])])))
    return drawn


def _targets(corpus: Corpus, source: int, windows: Ints) -> Ints:
    """(W, C): 1 for a label's positives, −1 for its negatives, and else 0."""
    events, labels = corpus.truth[source]
    best = np.zeros((len(corpus.labels), len(windows)))
    np.maximum.at(best, labels, overlaps(corpus.grids[source].snap(events), windows))
    targets: Ints = (best.T >= _POSITIVE).astype(np.int64) - (best.T < _NEGATIVE)
    return targets


def _held_out_ap(kernel: Floats, targets: Ints, folds: Ints) -> float:
    lengths = np.sqrt(kernel.diagonal()).clip(1e-9)
    kernel = kernel / np.outer(lengths, lengths) + 1  # the 1 gives each label a bias
    scores = np.zeros(targets.shape)
    for fold in np.unique(folds) if len(set(folds)) > 1 else ():
        train, test = folds != fold, folds == fold
        among = kernel[np.ix_(train, train)] + _RIDGE * np.eye(train.sum())
        dual = scipy.linalg.solve(among, targets[train], assume_a="pos")
        scores[test] = kernel[np.ix_(test, train)] @ dual
    return mean_score(scores, targets, "ap")
