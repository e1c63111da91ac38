"""Properties of hard assignment: nearest centers, the bag of words, and VLAD."""

import numpy as np
from numpy.typing import NDArray

from .. import reference
from ..reference.types import Floats
from .conventions import plain_sum
from .registry import holds_for
from .strategies import Encoding, encodings
from .subject import Subject, Violation, require, shaped
from .tolerances import reach, rounding


def _nearest_within_rounding(subject: Subject, case: Encoding) -> NDArray[np.bool_]:
    """(N, K): the centers that a descriptor may be given to."""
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
    """A descriptor that lies between two centers may go to either, but to one."""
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
