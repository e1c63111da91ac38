"""A total from a sample of stretches that a person has counted. docs/theory/counting.md derives it.

The stretches are divided into strata. Stratum h has N_h of them, of which n_h were drawn evenly and
without replacement. In stretch i the person counts y_i events and the model x_i. The model's total
X_h is known for each whole stratum.
"""

from typing import NamedTuple

import numpy as np

from .types import Floats, Ints


class Audit(NamedTuple):
    """n drawn stretches, from H strata. Each stratum has at least one of them."""

    y: Floats  # (n,) the person's counts
    x: Floats  # (n,) the model's counts
    stratum: Ints  # (n,) from 0 to H − 1
    stretches: Ints  # (H,) N_h
    detections: Floats  # (H,) X_h
    crowd: float = 1.0  # c = Σ x² / Σ x over all stretches: how many detections come together


def slope(y: Floats, x: Floats, crowd: float) -> float:
    """The number of events, from 0 to 1, that one more detection stands for.

    b = (Σ (x − x̄)(y − ȳ) + c) / (Σ (x − x̄)² + c²)

    It is least squares with one imagined stretch, in which c detections stand for one event.

    >>> slope(np.array([0.0, 1.0, 2.0]), np.array([0.0, 2.0, 4.0]), crowd=2)
    0.5
    """
    dx, dy = x - x.sum() / max(len(x), 1), y - y.sum() / max(len(y), 1)
    return float(min(max((dx @ dy + crowd) / (dx @ dx + crowd**2), 0), 1))


def slopes(audit: Audit) -> Floats:
    """The slopes b_i, each fitted on all drawn stretches but i, so that the total is unbiased."""
    others = ~np.eye(len(audit.y), dtype=bool)
    return np.array([slope(audit.y[rest], audit.x[rest], audit.crowd) for rest in others])


def total(audit: Audit, b: Floats) -> float:
    """The unbiased estimate of Σ y over all stretches, given `b = slopes(audit)`.

    T = Σ_i [N_h y_i + b_i (U_h − (N_h − n_h) x_i)] / n_h

    Here h is the stratum of i, and U_h counts the detections in its stretches that were not drawn.
    With b = 1, a model that is right in the sample is believed elsewhere:

    >>> counts = np.array([1.0, 2.0])
    >>> total(Audit(counts, counts, np.array([0, 0]), np.array([10]), np.array([7.0])), np.ones(2))
    7.0
    """
    h = audit.stratum
    stretches, drawn = audit.stretches[h], np.bincount(h)[h]
    unseen = (audit.detections - np.bincount(h, audit.x))[h]
    terms = stretches * audit.y + b * (unseen - (stretches - drawn) * audit.x)
    return float(np.sum(terms / drawn))


def variance(audit: Audit, b: Floats) -> float:
    """V = Σ_h N_h (N_h − n_h) s_h² / n_h, where s_h² is the variance of y − b x in stratum h."""
    h, residuals = audit.stratum, audit.y - b * audit.x
    drawn = np.bincount(h)
    deviations = residuals - (np.bincount(h, residuals) / drawn)[h]
    spread = np.bincount(h, deviations**2) / np.maximum(drawn - 1, 1)
    return float(np.sum(audit.stretches * (audit.stretches - drawn) * spread / drawn))


def margin(variance: float, growth: float, z: float = 1.96) -> float:
    """The distance d from the estimate to one end of its interval: d² = z² (V + g d).

    If the truth is d away, the sample missed d errors, and each would add g to the variance. With g
    = 0 this is the usual z √V. With V = 0 it is close to the Poisson limit for a count of 0.

    >>> round(margin(100, 0), 1), round(margin(0, 1), 2)
    (19.6, 3.84)
    """
    half = z**2 * growth / 2
    return float(half + np.sqrt(half**2 + z**2 * variance))


def interval(audit: Audit, b: Floats) -> tuple[float, float]:
    """The 95% interval. Unseen misses lengthen it upwards, and unseen false alarms downwards.

    An error in stratum h adds g = (N_h / n_h − 1) k to the variance, if errors come k at a time.
    A false alarm lies where the detections are, and counts b. A miss may lie in any stratum. If
    only m drawn stretches hold events, they cannot show how misses cluster, so k ≥ c / (1 + m).
    """
    undrawn = audit.stretches / np.bincount(audit.stratum) - 1
    residuals = audit.y - b * audit.x
    cluster = max(_together(residuals), audit.crowd / (1 + np.count_nonzero(audit.y)))
    upwards = undrawn.max() * cluster
    where_detected = undrawn @ audit.detections / max(audit.detections.sum(), 1)
    downwards = where_detected * b.mean() * _together(-residuals)
    estimate, spread = total(audit, b), variance(audit, b)
    return estimate - margin(spread, downwards), estimate + margin(spread, upwards)


def _together(residuals: Floats) -> float:
    """How many errors come together: k = Σ r² / Σ r over the positive residuals, at least 1."""
    errors = residuals[residuals > 0]
    return float(max(errors @ errors / errors.sum(), 1)) if len(errors) else 1.0
