"""Properties of assignment, EM, Fisher vectors and cell sums."""

from typing import Any

import numpy as np

from .. import reference
from ..reference import checks
from .registry import holds_for, require, require_close
from .strategies import Encoding, encodings

# The share of a Fisher vector's length that dropping faint posteriors may cost.
FISHER_TOLERANCE = 1e-4


def _gradient_scale(case: Encoding) -> float:
    """The length of the Fisher vector if its descriptors' terms did not cancel."""
    alone = [reference.fisher_vector(x[None], *case.mixture) for x in case.descriptors]
    return float(np.linalg.norm(alone))


@holds_for(encodings())
def words_are_nearest(candidate: Any, case: Encoding) -> None:
    x, centers = case.descriptors, case.mixture.means
    found, expected = candidate.nearest_center(x, centers), reference.nearest_center(x, centers)
    distance, least = (np.sum((x - centers[k]) ** 2, axis=1) for k in (found, expected))
    require_close(distance, least, 1e-12 * least)
    require(np.all((distance != least) | (found <= expected)), "a tie goes to the lowest index")
    require_close(candidate.bag_of_words(x, centers), np.bincount(found, minlength=len(centers)), 0)


@holds_for(encodings())
def posteriors_equal_reference(candidate: Any, case: Encoding) -> None:
    arguments = (case.descriptors, *case.mixture)
    require_close(candidate.posteriors(*arguments), reference.posteriors(*arguments), 1e-7)
    expected = reference.log_likelihood(*arguments)
    tolerance = 1e-6 * len(case.descriptors) + 1e-12 * abs(expected)
    require_close(candidate.log_likelihood(*arguments), expected, tolerance)


@holds_for(encodings())
def em_step_equals_reference(candidate: Any, case: Encoding) -> None:
    x, old = case.descriptors, case.mixture
    floor = 1e-3 * old.variances.min()
    found = candidate.em_step(x, *old, min_variance=floor)
    expected = reference.em_step(x, *old, min_variance=floor)
    require_close(found.weights, expected.weights, 1e-6)
    # An error in a posterior moves an estimate by its share of the component's mass.
    share = 1e-6 / expected.weights[:, None]
    extent = np.ptp(np.vstack([x, old.means]), axis=0) + np.sqrt(old.variances)
    require_close(found.means, expected.means, share * extent)
    require_close(found.variances, expected.variances, share * extent**2)


@holds_for(encodings())
def fisher_vector_equals_reference(candidate: Any, case: Encoding) -> None:
    found = candidate.fisher_vector(case.descriptors, *case.mixture)
    expected = reference.fisher_vector(case.descriptors, *case.mixture)
    require(found.shape == expected.shape, f"shape {found.shape}, expected {expected.shape}")
    require_close(np.linalg.norm(found - expected), 0, FISHER_TOLERANCE * _gradient_scale(case))


@holds_for(encodings())
def cells_equal_reference(candidate: Any, case: Encoding) -> None:
    arguments = (case.descriptors, case.cells, case.grid, *case.mixture)
    scale = _gradient_scale(case)
    mass, gradient = 1e-6 * len(case.descriptors), FISHER_TOLERANCE * scale
    tolerances = (mass, gradient, mass, gradient * np.linalg.norm(case.w), 2 * gradient * scale)
    found = (*candidate.cell_gradients(*arguments), *candidate.cell_sums(*arguments, case.w))
    expected = (*reference.cell_gradients(*arguments), *reference.cell_sums(*arguments, case.w))
    for comparison in zip(found, expected, tolerances, strict=True):
        require_close(*comparison)
    checks.cell_sums(*found[2:])  # search must accept them
