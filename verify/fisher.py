"""Properties of Fisher vectors. They are compared as plain sums, with any root or l2 undone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .. import reference
from ..reference.types import Floats, Mixture
from .conventions import plain_sum
from .registry import holds_for
from .strategies import Encoding, PyramidCase, encodings, pyramid_cases
from .subject import Subject, shaped
from .tolerances import EncodingErrors, encoding_errors, rounding


def require_near(
    subject: Subject,
    what: str,
    found: ArrayLike,
    expected: Floats,
    errors: EncodingErrors,
    runs: float = 1,
) -> None:
    """The l2 error is within what this many runs of the implementation may add up to."""
    vector = shaped(what, found, expected.shape)
    off = np.nan_to_num(np.abs(vector - expected), nan=np.inf)
    at = np.unravel_index(off.argmax(), off.shape)
    problem = f"{what}{list(map(int, at))} is {vector[at]}, expected {expected[at]}"
    distance = np.linalg.norm(vector - expected)
    subject.at_most(problem, distance, 0, runs * errors.vector / errors.length, errors.length)


def _errors(subject: Subject, case: Encoding | PyramidCase) -> EncodingErrors:
    return encoding_errors(subject.domain, case.descriptors, case.mixture)


def _encoder(subject: Subject, case: Encoding) -> tuple[Callable[..., Floats], EncodingErrors]:
    """`fisher_vector` as a plain sum in the paper's layout, and its limits on this case."""
    errors = _errors(subject, case)

    def encode(*arguments: Floats, **keywords: Floats) -> Floats:
        allowed = errors.vector * (2 if keywords else 1)  # no weight is above 2
        vector = plain_sum(subject, "fisher_vector", *arguments, allowed=allowed, **keywords)
        return shaped("the vector", vector, case.w.shape)

    factor = 2 if subject.domain.normalization("fisher_vector") else 1
    return encode, errors._replace(vector=factor * errors.vector)


@holds_for(encodings, "fisher_vector")
def fisher_vector_equals_reference(subject: Subject, case: Encoding) -> None:
    (encode, errors), arguments = _encoder(subject, case), (case.descriptors, *case.mixture)
    expected = reference.fisher_vector(*arguments)
    require_near(subject, "the vector", encode(*arguments), expected, errors)


@holds_for(encodings, "fisher_vector")
def fisher_vector_is_the_likelihood_gradient(subject: Subject, case: Encoding) -> None:
    """Eq. 1 is √(σ/π) ∂L/∂μ and Eq. 2 is σ √(2/π) ∂L/∂σ, here with no formula for either."""
    weights, _, variances = case.mixture
    units = np.stack([variances**0.5, variances * 2**0.5], axis=1) / weights[:, None, None] ** 0.5
    expected = _numerical_gradient(case.descriptors, case.mixture, units)
    encode, errors = _encoder(subject, case)
    require_near(subject, "the vector", encode(case.descriptors, *case.mixture), expected, errors)


def _numerical_gradient(x: Floats, mixture: Mixture, units: Floats) -> Floats:
    """∂L/∂θ = Im L(θ + ih) / h. Unlike a difference, this step cannot cancel."""
    step = 1e-30
    nudges = 1j * step * np.diag(units.ravel()).reshape(-1, 1, *units.shape)
    means, variances = mixture.means + nudges[..., 0, :], mixture.variances + nudges[..., 1, :]
    exponents = (x[:, None] - means) ** 2 / variances + np.log(variances)
    joint = np.log(mixture.weights) - exponents.sum(axis=-1) / 2  # (parameters, N, K)
    shifted = joint - joint.real.max(axis=-1, keepdims=True)
    gradient: Floats = np.log(np.exp(shifted).sum(axis=-1)).sum(axis=-1).imag / step
    return gradient


@holds_for(encodings, "fisher_vector")
def fisher_vector_adds_up_in_any_order(subject: Subject, case: Encoding) -> None:
    x, (encode, errors) = case.descriptors, _encoder(subject, case)
    whole, backwards = encode(x, *case.mixture), encode(x[::-1], *case.mixture)
    require_near(subject, "backwards, the vector", backwards, whole, errors, runs=2)
    if len(x) > 1:
        total = encode(x[::2], *case.mixture) + encode(x[1::2], *case.mixture)
        require_near(subject, "the sum of the parts", total, whole, errors, runs=3)


@holds_for(encodings, "fisher_vector")
def fisher_vector_ignores_units(subject: Subject, case: Encoding) -> None:
    x, (weights, means, variances) = case.descriptors, case.mixture
    units = 2.0 ** np.round(3 * case.w[: x.shape[1]])
    encode, errors = _encoder(subject, case)
    plain = encode(x, *case.mixture)
    scaled = encode(x * units, weights, means * units, variances * units**2)
    require_near(subject, "in other units, the vector", scaled, plain, errors, runs=2)


@holds_for(encodings, "fisher_vector", keywords=("sample_weight",))
def weights_count_as_repeats(subject: Subject, case: Encoding) -> None:
    x, repeats = case.descriptors, (1 + case.cells.sum(axis=1)) % 3
    if subject.domain.layout or not (repeats.any() or subject.domain.extreme):
        # These add up to N: a layout may divide by either, and no weight at all is empty input.
        repeats = 1 + repeats % 2 - repeats[::-1] % 2
    encode, errors = _encoder(subject, case)
    found = encode(x, *case.mixture, sample_weight=repeats.astype(float))
    expected = reference.fisher_vector(np.repeat(x, repeats, axis=0), *case.mixture)
    require_near(subject, "the vector", found, expected, errors, runs=2)


@holds_for(pyramid_cases, "pyramid_regions")
def regions_equal_reference(subject: Subject, case: PyramidCase) -> None:
    found = subject.pyramid_regions(case.positions, case.levels)
    subject.close("the region", found, reference.pyramid_regions(case.positions, case.levels), 0, 1)


@holds_for(pyramid_cases, "pyramid_gradients", cost=2)
def pyramid_equals_reference(subject: Subject, case: PyramidCase) -> None:
    arguments = (case.descriptors, case.positions, case.levels, *case.mixture)
    if not subject.takes("pyramid_gradients", "sample_weight"):
        case = case._replace(options=case.options | {"sample_weight": None})
    mass, vectors = subject.pyramid_gradients(*arguments, **case.options)
    expected, errors = (
        reference.pyramid_gradients(*arguments, **case.options),
        _errors(subject, case),
    )
    count = len(case.descriptors)
    doubt = errors.posteriors.sum(axis=0) + count * rounding(subject.domain, count)
    subject.close("the mass", mass, expected.mass, 2 * doubt, 1)
    # Weights are at most 2, each level repeats the error, and no spatial gradient exceeds 2 / √π.
    spatial = (
        40 * float(np.linalg.norm(doubt / case.mixture.weights**0.5)) * case.options["spatial"]
    )
    errors = errors._replace(vector=errors.vector + spatial)
    require_near(subject, "the vectors", vectors, expected.vectors, errors, 2 * len(case.levels))
