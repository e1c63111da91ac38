"""Properties of the encoders: the bag of words, VLAD and the Fisher vector.

Their results are compared as plain sums, with any layout and normalization undone. The signed root
turns an error of 10⁻¹⁶ near zero into 10⁻⁸, and l2 scales up a vector that is all rounding, so
normalized vectors cannot be compared as they are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import reference
from ..reference.layouts import from_layout
from ..reference.types import Floats, Mixture
from .registry import holds_for
from .strategies import Encoding, PyramidCase, encodings, pyramid_cases
from .subject import Subject, Violation, require, shaped
from .tolerances import LENGTH_SLACK, EncodingErrors, encoding_errors, reach, rounding


def plain_sum(
    subject: Subject, encoder: str, *arguments: Any, allowed: float, **keywords: Any
) -> Floats:
    """Call `encoder`, and return its result in the reference's layout, with normalization undone.

    `allowed` is the l2 error that a correct sum may have. The length that a norm removed is
    restored from the reference, which at most doubles that error.
    """
    steps, (descriptors, model) = subject.domain.normalization(encoder), arguments[:2]
    layout = subject.domain.layout if encoder == "fisher_vector" else None
    result = getattr(subject, encoder)(*arguments, **keywords)
    if not steps and not layout:
        return np.array(result, np.float64)

    def reordered(vector: Floats, count: int) -> Floats:
        return from_layout(vector, len(model), count, layout) if layout else vector

    expected: Floats = getattr(reference, encoder)(*arguments, **keywords)
    found = shaped("the result", result, (expected.size + len(model) * (layout == "skimage"),))
    has_lost_length = bool(set(steps) - {"power"})
    if has_lost_length and np.linalg.norm(expected) <= allowed:
        return expected  # rounding decides the direction of so short a sum
    require(np.isfinite(found).all(), f"the result {found} is not finite")
    norms = [step for step in steps if step in ("l1", "l2")]
    for norm in norms:
        subject.close(f"the {norm} norm", np.linalg.norm(found, int(norm[1])), 1, LENGTH_SLACK, 1)
    exponent = 1 / subject.domain.power if "power" in steps else 1
    vector = reordered(np.sign(found) * np.abs(found) ** exponent, len(descriptors))
    if not has_lost_length:
        return vector

    blocks = (len(model) if "intra" in steps else 1, -1)
    lengths = np.linalg.norm(expected.reshape(blocks), axis=1, keepdims=True)
    has_direction = lengths > allowed
    if "intra" in steps:
        sizes = np.linalg.norm(reordered(found, 1).reshape(blocks), axis=1, keepdims=True)
        common = sizes.max() if norms else 1.0
        sizes = np.where(has_direction, sizes, common).ravel()
        subject.close("the norm of block", sizes, np.full_like(sizes, common), LENGTH_SLACK, common)
    restored = lengths * reference.l2_normalize(vector.reshape(blocks))
    return np.where(has_direction, restored, expected.reshape(blocks)).ravel()


def _nearest_within_rounding(subject: Subject, case: Encoding) -> NDArray[np.bool_]:
    """Mark the centers (N, K) that are nearest to each descriptor, within rounding."""
    x, centers = case.descriptors, case.mixture.means
    distances = np.sum((x[:, None] - centers) ** 2, axis=2)
    doubt = rounding(subject.domain, x.shape[1]) * np.sum(reach(subject.domain, x, centers) ** 2, 2)
    possible: NDArray[np.bool_] = distances - doubt <= (distances + doubt).min(1, keepdims=True)
    return possible


@holds_for(encodings, "nearest_center")
def words_are_nearest(subject: Subject, case: Encoding) -> None:
    x, centers = case.descriptors, case.mixture.means
    found = shaped("the result", subject.nearest_center(x, centers), (len(x),)).astype(int)
    expected = reference.nearest_center(x, centers)
    is_chosen = found[:, None] == np.arange(len(centers))
    right = np.any(is_chosen & _nearest_within_rounding(subject, case), axis=1)
    if subject.domain.extreme and right.all():  # a tie goes to the lowest index
        distance, least = (np.sum((x - centers[k]) ** 2, axis=1) for k in (found, expected))
        right = (distance != least) | (found <= expected)
    for n in np.flatnonzero(~right):
        raise Violation(f"descriptor {n} goes to center {found[n]}, expected {expected[n]}")


@holds_for(encodings, "bag_of_words")
def words_are_counted_once(subject: Subject, case: Encoding) -> None:
    """A descriptor that lies between two centers may go to either, but only to one."""
    x, centers = case.descriptors, case.mixture.means
    found = plain_sum(subject, "bag_of_words", x, centers, allowed=0)
    counts = shaped("the result", found, (len(centers),))
    if steps := subject.domain.normalization("bag_of_words"):
        if steps != ("power",):  # ties may give the reference's counts another length
            counts = len(x) * reference.la_normalize(counts, 1)
        allowed = _normalized_rounding(subject, len(centers))
        subject.close("the count", counts, np.round(counts), allowed, len(x))
        counts = np.round(counts)
    possible = _nearest_within_rounding(subject, case)
    least, most = possible[possible.sum(axis=1) == 1].sum(axis=0), possible.sum(axis=0)
    for k in np.flatnonzero(~((least <= counts) & (counts <= most))):
        expected = reference.bag_of_words(x, centers)[k]
        raise Violation(f"the count[{k}] is {counts[k]:g}, expected {expected}")
    require(counts.sum() == len(x), f"the counts add up to {counts.sum():g}, expected {len(x)}")


def _normalized_rounding(subject: Subject, terms: int) -> float:
    """Undoing the power multiplies a relative error by 1/ρ, and restoring a length doubles it."""
    return 2 * rounding(subject.domain, terms) / subject.domain.power


def _require_vlad(subject: Subject, case: Encoding, weights: Floats | None) -> None:
    is_sure = _nearest_within_rounding(subject, case).sum(axis=1) == 1
    x, centers = case.descriptors[is_sure], case.mixture.means
    weights = None if weights is None else weights[is_sure]
    if not (subject.domain.extreme or np.any(is_sure if weights is None else weights)):
        return  # that would be empty input
    gross = reach(subject.domain, x, centers).sum(axis=0).ravel()
    allowed = rounding(subject.domain, len(x))
    in_l2 = allowed * float(np.linalg.norm(gross))
    found = plain_sum(subject, "vlad", x, centers, allowed=in_l2, sample_weight=weights)
    if subject.domain.normalization("vlad"):  # a norm spreads each entry's error over all
        allowed, gross = _normalized_rounding(subject, len(x) + len(gross)), np.linalg.norm(gross)
    expected = reference.vlad(x, centers, sample_weight=weights)
    subject.close("the vector", found, expected, allowed, gross)


@holds_for(encodings, "vlad")
def vlad_equals_reference(subject: Subject, case: Encoding) -> None:
    _require_vlad(subject, case, None)


@holds_for(encodings, "vlad", keywords=("sample_weight",), cost=2)
def weighted_vlad_equals_reference(subject: Subject, case: Encoding) -> None:
    weights = np.abs(np.resize(case.w, len(case.descriptors)))
    _require_vlad(subject, case, weights)


def require_near(
    subject: Subject,
    what: str,
    found: ArrayLike,
    expected: Floats,
    errors: EncodingErrors,
    runs: float = 1,
) -> None:
    """Require an l2 error within the limit, times the number of `runs` that it comes from."""
    vector = shaped(what, found, expected.shape)
    off = np.nan_to_num(np.abs(vector - expected), nan=np.inf)
    at = np.unravel_index(off.argmax(), off.shape)
    problem = f"{what}{list(map(int, at))} is {vector[at]}, expected {expected[at]}"
    distance = np.linalg.norm(vector - expected)
    subject.at_most(problem, distance, 0, runs * errors.vector / errors.length, errors.length)


def _errors(subject: Subject, case: Encoding | PyramidCase) -> EncodingErrors:
    return encoding_errors(subject.domain, case.descriptors, case.mixture)


def _encoder(subject: Subject, case: Encoding) -> tuple[Callable[..., Floats], EncodingErrors]:
    """Return a function that gives `fisher_vector` as a plain sum, and the allowed errors."""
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
    """Eq. 1 is √(σ/π) ∂L/∂μ and Eq. 2 is σ √(2/π) ∂L/∂σ, with numerical derivatives here."""
    weights, _, variances = case.mixture
    units = np.stack([variances**0.5, variances * 2**0.5], axis=1) / weights[:, None, None] ** 0.5
    expected = _numerical_gradient(case.descriptors, case.mixture, units)
    encode, errors = _encoder(subject, case)
    require_near(subject, "the vector", encode(case.descriptors, *case.mixture), expected, errors)


def _numerical_gradient(x: Floats, mixture: Mixture, units: Floats) -> Floats:
    """Return ∂L/∂θ as Im L(θ + ih) / h. Unlike a finite difference, this cannot cancel."""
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
        # These weights add up to N, so a layout may divide by either, and they are not all 0.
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
