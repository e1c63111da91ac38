"""A float32 matrix product that screens candidates, which are then measured in float64.

It is a kernel and no BLAS call because BLAS starts threads of its own, which fight the pool's.
"""

import numpy as np

from ..reference.types import Floats
from .jit import kernel_input, summing_kernel

# Rows screened at a time; a multiple of the product's tile of 4.
BLOCK = 32
_SAFE_IN_FLOAT32 = 1e30


def screening_matrix(coefficients: Floats) -> Floats:
    """(m, K) coefficients as float32, with zero rows up to a multiple of 4."""
    clipped = np.clip(coefficients, -_SAFE_IN_FLOAT32, _SAFE_IN_FLOAT32)
    return kernel_input(np.pad(clipped, ((0, -len(clipped) % 4), (0, 0))), np.float32)


@summing_kernel
def product_error(magnitude: float, terms: int) -> float:
    """How far an entry of the product may be off, given the sum of its terms' magnitudes."""
    return (terms + 8) * 2.0**-23 * magnitude + 1e-30 if magnitude < _SAFE_IN_FLOAT32 else np.inf


@summing_kernel
def multiply(a: Floats, b: Floats, out: Floats) -> None:
    """out = a @ b. Both sides of `a` are multiples of 4, so that 16 products share 8 loads."""
    out[:] = 0
    for first in range(0, b.shape[1], 512):  # the output tile stays in the L1 cache
        last = min(first + 512, b.shape[1])
        for i in range(0, a.shape[0], 4):
            o0, o1 = out[i, first:last], out[i + 1, first:last]
            o2, o3 = out[i + 2, first:last], out[i + 3, first:last]
            for j in range(0, a.shape[1], 4):
                b0, b1 = b[j, first:last], b[j + 1, first:last]
                b2, b3 = b[j + 2, first:last], b[j + 3, first:last]
                p, q = _four(a, i, j), _four(a, i + 1, j)
                r, s = _four(a, i + 2, j), _four(a, i + 3, j)
                for k in range(last - first):
                    v0, v1, v2, v3 = b0[k], b1[k], b2[k], b3[k]
                    o0[k] = o0[k] + p[0] * v0 + p[1] * v1 + p[2] * v2 + p[3] * v3
                    o1[k] = o1[k] + q[0] * v0 + q[1] * v1 + q[2] * v2 + q[3] * v3
                    o2[k] = o2[k] + r[0] * v0 + r[1] * v1 + r[2] * v2 + r[3] * v3
                    o3[k] = o3[k] + s[0] * v0 + s[1] * v1 + s[2] * v2 + s[3] * v3


@summing_kernel
def _four(a: Floats, i: int, j: int) -> tuple[float, float, float, float]:
    return a[i, j], a[i, j + 1], a[i, j + 2], a[i, j + 3]
