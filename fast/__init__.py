"""The functions of `unburst.reference`, jitted and threaded, with the same signatures."""

from ..reference.types import CellGradients, CellSums, Mixture, Windows
from .chi2 import chi2_distances, chi2_kernel
from .fisher import cell_gradients, cell_sums, fisher_vector
from .gaussian import Ranking, gaussian_normalize
from .mixture import em_step, log_likelihood, posteriors
from .normalization import (
    approximate_normalize,
    approximate_power,
    intra_normalize,
    l2_normalize,
    la_normalize,
    power_normalize,
    standardize,
)
from .pyramid import pyramid_gradients, pyramid_regions
from .threads import get_num_threads, set_num_threads
from .window_search.approximate import IntegralSums, search, upper_bound, window_scores
from .window_search.climbing import climb_windows
from .window_search.exact import exact_search, exact_window_scores
from .window_search.label_scores import propose_windows
from .window_search.list_suppression import suppress_windows
from .window_search.sums import integral_sums, window_sums
from .window_search.vector_table import window_thumbnails, window_vectors
from .words import bag_of_words, nearest_center, vlad

__all__ = [
    "CellGradients",
    "CellSums",
    "IntegralSums",
    "Mixture",
    "Ranking",
    "Windows",
    "approximate_normalize",
    "approximate_power",
    "bag_of_words",
    "cell_gradients",
    "cell_sums",
    "chi2_distances",
    "chi2_kernel",
    "climb_windows",
    "em_step",
    "exact_search",
    "exact_window_scores",
    "fisher_vector",
    "gaussian_normalize",
    "get_num_threads",
    "integral_sums",
    "intra_normalize",
    "l2_normalize",
    "la_normalize",
    "log_likelihood",
    "nearest_center",
    "posteriors",
    "power_normalize",
    "propose_windows",
    "pyramid_gradients",
    "pyramid_regions",
    "search",
    "set_num_threads",
    "standardize",
    "suppress_windows",
    "upper_bound",
    "vlad",
    "window_scores",
    "window_sums",
    "window_thumbnails",
    "window_vectors",
]

# This tells `unburst verify` which inputs and functions to check in this module.
UNBURST_DOMAIN = {"extreme": True, "also": "all"}
