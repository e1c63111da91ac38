"""Exact nearest centers, the bag of words, and VLAD."""

import numpy as np
from numpy.typing import ArrayLike

from ..reference import checks
from ..reference.types import Floats, Ints
from .jit import kernel, kernel_input, summing_kernel
from .jit.simd import lowest_bit
from .screening import BLOCK, Bits, Screen, make_screen, sift
from .threads import parallel_for, pieces


def nearest_center(descriptors: ArrayLike, centers: ArrayLike) -> Ints:
    """The index of each descriptor's nearest center, the lowest on a tie: (N,) int64."""
    words = kernel_input(checks.centers(centers))
    x = checks.descriptors(descriptors, words)
    origin = words.mean(axis=0)
    unit = float(np.abs(words - origin).max()) or 1.0
    shifted = (words - origin) / unit
    screen = make_screen(shifted, -0.5 * np.einsum("kj,kj->k", shifted, shifted), 0.0)
    nearest = np.zeros(len(x), np.int64)

    def assign(rows: slice) -> None:
        _assign(kernel_input(x[rows]), words, origin, unit, screen, nearest[rows])

    parallel_for(assign, len(x), 2048)
    return nearest


def bag_of_words(descriptors: ArrayLike, centers: ArrayLike) -> Ints:
    """How many descriptors are nearest to each center: (K,) int64."""
    words = checks.centers(centers)
    return np.bincount(nearest_center(descriptors, words), minlength=len(words))


def vlad(
    descriptors: ArrayLike, centers: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Floats:
    """Each center's summed residuals, not normalized: (K·d,) float64."""
    words = kernel_input(checks.centers(centers))
    x = checks.descriptors(descriptors, words)
    weight = kernel_input(checks.sample_weight(sample_weight, len(x)))
    nearest, residuals = nearest_center(x, words), np.zeros(words.shape)
    for rows in pieces(len(x), 8192):
        _add_residuals(kernel_input(x[rows]), weight[rows], words, nearest[rows], residuals)
    return residuals.ravel()


@kernel
def _add_residuals(x: Floats, weight: Floats, centers: Floats, nearest: Ints, out: Floats) -> None:
    for n in range(len(x)):
        for j in range(x.shape[1]):
            out[nearest[n], j] += weight[n] * (x[n, j] - centers[nearest[n], j])


@kernel
def _assign(
    x: Floats, centers: Floats, origin: Floats, unit: float, screen: Screen, nearest: Ints
) -> None:
    shifted, passed = np.empty((BLOCK, x.shape[1])), np.empty(len(centers), np.uint64)
    for first in range(0, len(x), BLOCK):
        block = x[first : first + BLOCK]
        for n in range(len(block)):
            for j in range(x.shape[1]):
                shifted[n, j] = (block[n, j] - origin[j]) / unit
        sift(shifted[: len(block)], screen, passed)
        _measure(block, centers, passed, nearest[first:])


@summing_kernel
def _measure(x: Floats, centers: Floats, passed: Bits, nearest: Ints) -> None:
    least = np.full(len(x), np.inf)
    for k, bits in enumerate(passed):
        while bits:
            n, distance = lowest_bit(bits), 0.0
            for j in range(x.shape[1]):
                distance += (x[n, j] - centers[k, j]) ** 2
            if distance < least[n]:
                least[n], nearest[n] = distance, k
            bits &= bits - np.uint64(1)
