"""Undoing an encoder's layout and normalization, so that its result can be compared as a plain sum.

Normalized vectors cannot be compared as they are: the signed root turns an error of 10⁻¹⁶ near zero
into 10⁻⁸, and l2 scales up a vector that is all rounding. Undoing the root magnifies nothing.
"""

from typing import Any

import numpy as np

from .. import reference
from ..reference.appendix.layouts import from_layout
from ..reference.types import Floats
from .subject import Subject, require, shaped
from .tolerances import LENGTH_SLACK


def plain_sum(
    subject: Subject, encoder: str, *arguments: Any, allowed: float, **keywords: Any
) -> Floats:
    """What `encoder` returns, in the reference's layout and not normalized.

    `allowed` is the l2 error of a right sum. The length that a norm removed is taken from the
    reference, which makes that error less than twice as large.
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
        return expected  # a right sum may point anywhere, or be 0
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
