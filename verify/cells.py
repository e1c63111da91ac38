"""Properties of the sums for each cell, and Oneata's two claims about them (section 3.3)."""

import itertools

import numpy as np

from .. import reference
from ..reference import checks
from ..reference.types import CellSums, Floats, Ints, Mixture
from .encoding import require_near
from .registry import holds_for
from .strategies import Encoding, encodings, populations, representable
from .subject import Subject, parts, shaped
from .tolerances import encoding_errors, rounding


def _sums(subject: Subject, case: Encoding) -> CellSums:
    result = subject.cell_sums(case.descriptors, case.cells, case.grid, *case.mixture, case.w)
    found = parts(result, CellSums._fields)
    shape = (*case.grid, len(case.mixture.weights))
    return CellSums(*(shaped(*named, shape) for named in zip(CellSums._fields, found, strict=True)))


def _in_a_row(case: Encoding, cell_of: Ints) -> Encoding:
    """Move the descriptors into one row of cells, at these positions on the last axis."""
    cells = np.zeros((len(cell_of), len(case.grid)), np.int64)
    cells[:, -1] = cell_of
    return case._replace(cells=cells, grid=tuple((cells.max(axis=0, initial=0) + 1).tolist()))


def _limits(subject: Subject, case: Encoding) -> list[tuple[Floats | float, float]]:
    """Return the allowed error and its scale, for each of mass, score and sqnorm."""
    errors, count = encoding_errors(subject.domain, case.descriptors, case.mixture), len(case.cells)
    share, longest = errors.vector / errors.length, errors.length * count**0.5
    return [
        (errors.posteriors.sum(axis=0) / (count or 1) + rounding(subject.domain, count), count),
        (share, errors.length * float(np.linalg.norm(case.w))),
        (share * (2 + share), errors.length * longest),
    ]


@holds_for(encodings, "cell_gradients")
def cell_gradients_equal_reference(subject: Subject, case: Encoding) -> None:
    arguments = (case.descriptors, case.cells, case.grid, *case.mixture)
    (mass, vectors), expected = (
        subject.cell_gradients(*arguments),
        reference.cell_gradients(*arguments),
    )
    subject.close("mass", mass, expected.mass, *_limits(subject, case)[0])
    errors = encoding_errors(subject.domain, case.descriptors, case.mixture)
    require_near(subject, "the vectors", vectors, expected.vectors, errors)


@holds_for(encodings, "cell_sums")
def cell_sums_equal_reference(subject: Subject, case: Encoding) -> None:
    found = _sums(subject, case)
    expected = reference.cell_sums(case.descriptors, case.cells, case.grid, *case.mixture, case.w)
    for name, mine, right, limit in zip(
        CellSums._fields, found, expected, _limits(subject, case), strict=True
    ):
        subject.close(name, mine, right, *limit)
    if subject.domain.extreme:
        checks.cell_sums(*found)  # search must accept them, also where squares underflow


@holds_for(encodings, "cell_sums")
def mass_and_score_add_over_cells(subject: Subject, case: Encoding) -> None:
    """The cells' totals equal those of one cell that has all descriptors, in reverse order."""
    apart = _sums(subject, case)
    together = _in_a_row(case._replace(descriptors=case.descriptors[::-1]), 0 * case.cells[:, 0])
    axes = tuple(range(len(case.grid)))
    for name, in_cells, whole, (allowed, scale) in zip(
        ("mass", "score"), apart, _sums(subject, together), _limits(subject, case), strict=False
    ):
        factor = 2 + len(case.cells) ** 0.5  # each cell may use its own slack
        subject.close(
            f"the total {name}", in_cells.sum(axes), whole.sum(axes), factor * allowed, scale
        )


@holds_for(populations, "cell_sums", cost=2)
def approximate_norm_is_unbiased(subject: Subject, case: tuple[Floats, Mixture]) -> None:
    """Claim (i): for independent descriptors whose gradients have mean zero, E[L] = E[‖G‖²].

    The expectation is exact: it runs over every pair that can be drawn from a population.
    """
    population, mixture = case
    x = np.concatenate([np.stack(pair) for pair in itertools.product(population, repeat=2)])
    grid = (1,) * int(np.min(subject.domain.axes))
    pairs = Encoding(x, mixture, np.zeros((len(x), 1), int), grid, np.ones(2 * mixture.means.size))
    approximate, true = (
        _sums(subject, _in_a_row(pairs, np.arange(len(x)) // together)).sqnorm.sum()
        for together in (1, 2)
    )
    errors = encoding_errors(subject.domain, x, mixture)
    allowed = 8 * errors.vector / errors.length
    subject.close("summed over all pairs, sqnorm", approximate, true, allowed, errors.length**2)


@holds_for(encodings, "cell_sums")
def approximate_norm_underestimates(subject: Subject, case: Encoding) -> None:
    """Claim (ii): if gradients are positively correlated, the approximate norm is too small.

    Descriptors more than a deviation above every mean have only positive gradients.
    """
    _, means, variances = case.mixture
    above = np.abs(case.descriptors - means[0]) + np.max(means + 1.5 * np.sqrt(variances), axis=0)
    case = case._replace(descriptors=representable(above, subject.domain))
    approximate = _sums(subject, case).sqnorm.reshape(-1, len(means)).sum(axis=0)
    true = _sums(subject, _in_a_row(case, 0 * case.cells[:, 0])).sqnorm.ravel()
    allowed, scale = _limits(subject, case)[2]
    problem = "the cells' sqnorms add up to {low}, above the {high} of their sum"
    subject.at_most(problem, approximate, true, 2 * allowed, scale)
