"""Properties of posteriors, the likelihood and EM."""

import numpy as np
from hypothesis import strategies as st

from .. import reference
from ..reference.types import MIN_COMPONENT_MASS, Floats, Mixture
from .domain import Domain
from .registry import holds_for
from .strategies import Encoding, encodings, representable
from .subject import Subject, parts
from .tolerances import encoding_errors, reach, rounding


@holds_for(encodings, "posteriors")
def posteriors_equal_reference(subject: Subject, case: Encoding) -> None:
    x, mixture = case.descriptors, case.mixture
    allowed = encoding_errors(subject.domain, x, mixture).posteriors
    subject.close(
        "q", subject.posteriors(x, *mixture), reference.posteriors(x, *mixture), allowed, 1
    )


@holds_for(encodings, "log_likelihood")
def likelihood_equals_reference(subject: Subject, case: Encoding) -> None:
    x, mixture = case.descriptors, case.mixture
    found, expected = subject.log_likelihood(x, *mixture), reference.log_likelihood(x, *mixture)
    scale = 1 + abs(expected)
    allowed = encoding_errors(subject.domain, x, mixture).likelihood / scale
    subject.close("the log-likelihood", found, expected, allowed, scale)


EmCase = tuple[Floats, Mixture, float]  # descriptors, the mixture before the step, min_variance


@st.composite
def _em_cases(draw: st.DrawFn, domain: Domain) -> EmCase:
    """Draw a case for EM. Libraries differ on empty components, so only extreme cases have any."""
    x, (weights, means, variances), *_ = draw(encodings(domain))
    floor = draw(st.sampled_from([variances.min() / 1024, variances.max()]))
    floor = domain.restrict({"min_variance": float(floor)})["min_variance"]
    old = Mixture(weights, means, representable(np.maximum(variances, floor), domain))
    if domain.extreme:
        return x, old, floor
    deviations = np.sqrt(old.variances)
    x = representable(np.concatenate([x, means - deviations, means + deviations]), domain)
    is_fed = reference.posteriors(x, *old).sum(axis=0) > 0.1
    weights = representable(weights[is_fed] / weights[is_fed].sum(), domain)
    return x, Mixture(weights, means[is_fed], old.variances[is_fed]), floor


@holds_for(_em_cases, "em_step")
def em_step_equals_reference(subject: Subject, case: EmCase) -> None:
    x, old, floor = case
    weights, means, variances = parts(subject.em_step(x, *old, min_variance=floor), Mixture._fields)
    expected = reference.em_step(x, *old, min_variance=floor)
    # An error in a posterior moves an estimate by its share of the component's mass.
    mass = reference.posteriors(x, *old).sum(axis=0).clip(MIN_COMPONENT_MASS)
    doubt = encoding_errors(subject.domain, x, old).posteriors.sum(axis=0)
    allowed = 2 * doubt / mass + 2 * doubt.sum() / mass.sum() + rounding(subject.domain, len(x))
    extent = 2 * reach(subject.domain, x, old.means).max(axis=0, initial=0) + old.variances**0.5
    subject.close("weights", weights, expected.weights, allowed, expected.weights)
    stored = rounding(subject.domain, len(x)) * np.abs(old.means) / extent
    subject.close("means", means, expected.means, allowed[:, None] + stored, extent)
    subject.close("variances", variances, expected.variances, 3 * allowed[:, None], extent**2)


@holds_for(_em_cases, "em_step")
def em_never_lowers_the_likelihood(subject: Subject, case: EmCase) -> None:
    """The likelihood may fall only by the weight that is reserved for empty components."""
    x, old, floor = case
    new = parts(subject.em_step(x, *old, min_variance=floor), Mixture._fields)
    before, after = reference.log_likelihood(x, *old), reference.log_likelihood(x, *new)
    kept = MIN_COMPONENT_MASS * np.sum(reference.posteriors(x, *old).sum(0) < MIN_COMPONENT_MASS)
    allowed = 2 * encoding_errors(subject.domain, x, old).likelihood + kept
    problem = "the log-likelihood falls from {low} to {high}"
    subject.at_most(problem, before, after, allowed / (1 + abs(before)), 1 + abs(before))
