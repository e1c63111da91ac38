"""Each of the tighter bounds alone is valid, and the fast ones are those of the reference."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from test_search import scene

from unburst import fast, reference
from unburst.reference import checks, tighter
from unburst.reference.bounds import rescale_bound
from unburst.reference.types import Scoring, WindowSet
from unburst.verify import PROPERTIES, Domain, strategies

EXAMPLES = int(os.environ.get("UNBURST_EXAMPLES", "100")) // 2
VALIDITY = [name for name, each in PROPERTIES.items() if "upper_bound" in each.functions]
VALIDITY.remove("bound_is_exact_on_one_window")


@pytest.mark.parametrize("name", VALIDITY)
@pytest.mark.parametrize("bound", ["cauchy_bound", "jensen_bound", "coupled_bound"])
def test_reference_bound_is_valid(bound, name):
    """`fast.upper_bound` is the least of its three, so its properties hold each of those."""

    def upper_bound(mass, score, sqnorm, *ends, rho=0.5, bias=0.0, size_power=0.0):
        windows = checks.window_set(ends, mass.shape[:-1])
        f = getattr(tighter, bound)(checks.cell_sums(mass, score, sqnorm), windows, rho)
        return rescale_bound(f, windows, Scoring(rho, bias, size_power))

    PROPERTIES[name].run(SimpleNamespace(upper_bound=upper_bound), examples=EXAMPLES, random_seed=0)


@pytest.mark.parametrize("rho", [0.5, 0.8])
@pytest.mark.parametrize("grid", [(40,), (9, 7), (4, 6, 5)])
def test_fast_bound_is_the_least_of_the_twins(grid, rho):
    rng, arrays = np.random.default_rng(0), scene(grid, 0, components=3)
    sums, cells, winners = fast.IntegralSums(*arrays), checks.cell_sums(*arrays), set()
    for _ in range(60):
        start, stop = np.sort([rng.choice(n + 1, 2, replace=False) for n in grid]).T
        slack = rng.integers(3, size=(2, len(grid)))
        windows = WindowSet(
            start, np.minimum(start + slack[0], stop - 1), np.maximum(stop - slack[1], 1), stop
        )
        twins = [tighter.cauchy_bound, tighter.jensen_bound]
        twins += [tighter.coupled_bound] * bool(np.all(windows.start_high < windows.stop_low))
        bounds = [twin(cells, windows, rho) for twin in twins]
        winners.add(np.argmin(bounds))
        assert sums.upper_bound(*windows, rho=rho) == pytest.approx(min(bounds), abs=2e-3, rel=2e-3)
    assert len(winners) == 3


@settings(max_examples=300, deadline=None, database=None, derandomize=True)
@given(strategies.sums_cases(Domain(extreme=True)))
def test_fast_bound_is_no_looser(case):
    # Below this ρ the power 1/ρ underflows. A cell with sqnorm and no mass is never real.
    assume(case.scoring["rho"] >= 0.05)
    mass, score, sqnorm = case.sums
    sums = (mass, score, sqnorm * (mass > 0))
    loose = reference.upper_bound(*sums, *case.windows, rho=case.scoring["rho"])
    tight = fast.upper_bound(*sums, *case.windows, rho=case.scoring["rho"])
    assert tight <= loose + 1e-7 * (1 + abs(loose))
