"""VLFeat 0.9.21 through ctypes, in float32, its faster type."""

import ctypes
import functools
import os
import sys
from ctypes import c_size_t, c_void_p
from pathlib import Path

import numpy as np

from unburst.reference.types import Floats, Mixture

_FLOAT, _CHI2_DISTANCE = 1, 2  # values of its enums


@functools.cache
def library() -> ctypes.CDLL:
    """From UNBURST_VLFEAT, else from this Python environment, else from the system."""
    beside = Path(sys.prefix, "lib", "libvl.so")
    try:
        vl = ctypes.CDLL(
            os.environ.get("UNBURST_VLFEAT", str(beside) if beside.exists() else beside.name)
        )
    except OSError as error:
        raise ImportError(error) from None
    vl.vl_get_vector_comparison_function_f.restype = c_void_p
    return vl


def fisher_vector(x: Floats, mixture: Mixture) -> Floats:
    """(2, K, d), divided by N."""
    weights, means, variances = map(_pointer, mixture)
    components, d = map(c_size_t, mixture.means.shape)
    out = np.empty((2, *mixture.means.shape), np.float32)
    library().vl_fisher_encode(
        _pointer(out), _FLOAT, means, d, components, variances, weights, _pointer(x), _rows(x), 0
    )
    return out


def chi2_kernel(x: Floats, y: Floats) -> Floats:
    vl, out = library(), np.empty((len(y), len(x)), np.float32)
    distance = c_void_p(vl.vl_get_vector_comparison_function_f(_CHI2_DISTANCE))
    vl.vl_eval_vector_comparison_on_all_pairs_f(
        _pointer(out), c_size_t(x.shape[1]), _pointer(x), _rows(x), _pointer(y), _rows(y), distance
    )
    return np.exp(-out.T)


def _pointer(array: Floats) -> c_void_p:
    """Keeps its array alive. An array that is already float32 and C-ordered is not copied."""
    return np.ascontiguousarray(array, np.float32).ctypes.data_as(c_void_p)


def _rows(array: Floats) -> c_size_t:
    return c_size_t(len(array))
