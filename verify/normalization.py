"""Properties of the power, l2 and Gaussian normalizations."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from .. import reference
from ..reference.types import EPSILON_SLACK, Floats
from .registry import holds_for, require, require_close
from .strategies import GaussianCase, gaussian_cases, rhos, vectors

ROUNDING = 1e-12


def _rows(candidate: Any, case: GaussianCase) -> list[tuple[Floats, Floats]]:
    """Each row of the input, with its normalized form."""
    result = candidate.gaussian_normalize(case.x, case.variance, **case.options)
    require(result.shape == case.x.shape, f"shape {result.shape}, expected {case.x.shape}")
    width = case.x.shape[-1]
    return list(zip(case.x.reshape(-1, width), result.reshape(-1, width), strict=True))


@holds_for(st.tuples(vectors(), rhos()))
def power_and_l2_equal_reference(candidate: Any, case: tuple[Floats, float]) -> None:
    x, rho = case
    powered = reference.power_normalize(x, rho)
    require_close(candidate.power_normalize(x, rho), powered, ROUNDING * np.abs(powered))
    require_close(candidate.l2_normalize(x), reference.l2_normalize(x), ROUNDING)


@holds_for(gaussian_cases())
def gaussian_equals_reference(candidate: Any, case: GaussianCase) -> None:
    for x, result in _rows(candidate, case):
        expected = reference.gaussian_normalize(x, case.variance, **case.options)
        require_close(result, expected, 1e-9 * np.abs(expected))


@holds_for(gaussian_cases())
def gaussian_keeps_order(candidate: Any, case: GaussianCase) -> None:
    """Trichet's Eq. 3, for magnitudes. It is strict at ε = 0, where nothing is added to a bin."""
    for x, result in _rows(candidate, case):
        require(np.array_equal(np.sign(result), np.sign(x)), f"{result} changes a sign of {x}")
        order = np.argsort(-np.abs(x), kind="stable")
        before, after = np.diff(np.abs(x)[order]), np.diff(np.abs(result)[order])
        require(np.all(after <= ROUNDING), f"{result} breaks the order of {x}")
        if case.options["epsilon"] == 0:
            require(np.all(after[before < 0] < 0), f"{result} merges unequal bins of {x}")
        if case.options["ties"] == "average":
            require(np.all(after[before == 0] == 0), f"{result} separates equal bins of {x}")


@holds_for(gaussian_cases())
def gaussian_keeps_sum(candidate: Any, case: GaussianCase) -> None:
    """Trichet's Eq. 2: before l2 the shares sum to 1.

    The final l2 hides the sum. It shows in the bins up to ε, which keep their share of the input
    only if the other bins keep theirs in total.
    """
    for x, result in _rows(candidate, case):
        require_close(np.linalg.norm(result), float(x.any()), ROUNDING)
        if x.any():
            before, after = np.abs(x) / np.abs(x).sum(), np.abs(result) / np.abs(result).sum()
            small = before <= case.options["epsilon"] * (1 + EPSILON_SLACK)
            require_close(after[small], before[small], ROUNDING)
