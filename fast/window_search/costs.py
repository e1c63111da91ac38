"""What the steps of a search cost, counted in components that a scan takes at ρ = ½.

`"auto"` goes by these, never by a clock. They were fitted to times on one, two and three axes, with
K from 8 to 128.
"""

import math

from ..jit.subkernels import subkernel
from .window_sets import Limits

LANE_COST, SPLIT_COST = 1850, 70  # of the bookkeeping for a lane, and for each of its sets
RESULT_COST = 2**19  # of the calls from Python for one result of branch-and-bound

_POWER_COST = 2.0  # of a component at another ρ


@subkernel
def bounding_cost(components: int, rho: float, sets: int, single: bool, columns: int) -> float:
    """Of sets, or of single windows, and of the columns of sums across that they need."""
    work = components * (1 if rho == 0.5 else _POWER_COST)
    return sets * (0.8 * work if single else 3.5 * work + 75) + columns * (0.55 * components + 7)


def window_cost(components: int, rho: float) -> float:
    """In a scan."""
    return components * (1 if rho == 0.5 else _POWER_COST) + 50


def handicap(earlier: int, top: int, shape: tuple[int, int, int], limits: Limits) -> float:
    """The descents for all results to come cost this many times the next, for each scan saved.

    It levels off, as results suppress ever more windows. The first often suppresses most.
    """
    side_by_side = math.prod(shape) / math.prod(limits.max_size)
    return min(0.65 + 0.35 * (top - earlier), side_by_side + (3.5 if earlier else 1.5))
