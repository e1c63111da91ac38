"""Learning the templates, and how much each label should trust them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from ...fast.threads import parallel_map
from ...learning.vocabulary import Projection
from ...reference.types import Floats, Ints
from ..detect.templates import Templates, likeness, unit_length
from .corpus import Corpus
from .examples import Examples
from .knowledge import EVERY_LABEL
from .svm import Dual, rows_of, solve

_DIMENSIONS = 96
_SHRINKAGE = 3  # mean variances: a direction that varies less than this is not made stronger
_SHARES = np.linspace(0.05, 0.95, 10)


def fit_templates(
    corpus: Corpus, examples: Examples, thumbnails: Floats, others: Sequence[Floats]
) -> list[Templates]:
    """One for each of the examples' `subsets`.

    `others` are each label's held-out scores by Fisher vectors, against which these are weighed.
    """
    whitening = _fit_whitening(thumbnails[examples.owner == EVERY_LABEL])
    x, labels = unit_length(whitening.apply(np.asarray(thumbnails))), range(len(corpus.labels))

    def fit(label: int) -> Dual:
        own = x[rows_of(examples, label)]
        return solve(likeness(own, own), examples, label)

    duals, shares = list(parallel_map(fit, labels)), np.zeros(len(labels))
    weights = np.zeros((len(examples.subsets), len(labels), len(x)), np.float32)
    for label, dual in enumerate(duals):
        rows, events = rows_of(examples, label), len(corpus.sizes_by_label[label])
        weights[:, label, rows] = dual.weights
        shares[label] = _share(others[label], dual.held_out, examples.targets(label)[rows], events)
    biases = np.column_stack([dual.bias for dual in duals])
    return [
        Templates(whitening, x[its.any(axis=0)], its[:, its.any(axis=0)], bias, shares)
        for its, bias in zip(weights, biases, strict=True)
    ]


def _fit_whitening(thumbnails: Floats) -> Projection:
    mean = thumbnails.mean(axis=0, dtype=np.float64)
    centred = thumbnails - mean.astype(np.float32)
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
    axes /= np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-12)
    return Projection(mean, np.ascontiguousarray(axes[:, -_DIMENSIONS:]))


def _share(others: Floats, matches: Floats, targets: Ints, events: int) -> float:
    """The mean of all shares, each weighed by how high it ranks the held-out events.

    So few events leave it near a half, and many move it to the best.
    """
    log_ranks = []
    for share in _SHARES:
        scores = others + share * (matches - others)
        outranking = np.searchsorted(np.sort(-scores[targets < 0]), -scores[targets > 0])
        log_ranks.append(np.log1p(outranking).mean())
    return float(softmax(-events * np.array(log_ranks)) @ _SHARES)
