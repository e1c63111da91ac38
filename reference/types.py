"""The types, result records and conventions that the reference and the fast path share."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Ties: TypeAlias = Literal["average", "ordinal"]
Layout: TypeAlias = Literal["vlfeat", "yael", "skimage"]
Method: TypeAlias = Literal["auto", "exhaustive", "branch_and_bound"]

# A component with less mass than this has too little data for EM to update it.
MIN_COMPONENT_MASS = 1e-3
# Shares of counts can equal ε exactly, and rounding must not decide which side they fall on.
EPSILON_SLACK = 1e-6
# A climbing window's ends first move by this share of its size.
FIRST_STEP = 0.1
# A suppressed window with this IoU pulls the ends of the kept one towards its own, with a weight
# that falls by 1/e for each PULL_RANGE of score.
PULL_OVERLAP, PULL_RANGE = 0.5, 0.2


class Mixture(NamedTuple):
    """K Gaussians with diagonal covariances: weights (K,), means (K, d), variances (K, d)."""

    weights: Floats
    means: Floats
    variances: Floats


class CellGradients(NamedTuple):
    """Each cell's summed posteriors (*grid, K) and Fisher vector (*grid, 2·K·d)."""

    mass: Floats
    vectors: Floats


class CellSums(NamedTuple):
    """The three numbers kept for each cell and component, (*grid, K) each."""

    mass: Floats
    score: Floats
    sqnorm: Floats


class Windows(NamedTuple):
    """Half-open windows, best first: start (t, D) and stop (t, D) int64, score (t,) float64."""

    start: Ints
    stop: Ints
    score: Floats


class Proposals(NamedTuple):
    """Pairs of a listed window's row and a label, (n,) int64 each, and their scores."""

    row: Ints
    label: Ints
    score: Floats


class Detections(NamedTuple):
    """Windows of several labels: start and stop (n, D), label (n,) and score (n,)."""

    start: Ints
    stop: Ints
    label: Ints
    score: Floats


class Peaks(NamedTuple):
    """The rows (n,) of the windows that are kept, best first, and their averaged ends (n, D)."""

    row: Ints
    start: Floats
    stop: Floats


class WindowSet(NamedTuple):
    """Every window whose start and stop lie in these inclusive ranges, (D,) each."""

    start_low: Ints
    start_high: Ints
    stop_low: Ints
    stop_high: Ints


class Scoring(NamedTuple):
    """A window with normalized score f gets (f + bias) · size^size_power."""

    rho: float
    bias: float
    size_power: float


class Query(NamedTuple):
    """Which windows a search returns. Sizes are (D,), inclusive, and max_size fits the grid."""

    grid: Ints
    min_size: Ints
    max_size: Ints
    top: int
    max_overlap: float
