"""The functions of `unburst.reference`, jitted and threaded, with the same signatures."""

from ..reference.types import CellGradients, CellSums, Mixture, Windows
from .approximate import IntegralSums, search, upper_bound, window_scores
from .exact import exact_search, exact_window_scores
from .fisher import cell_gradients, cell_sums, fisher_vector
from .gaussian import gaussian_normalize
from .integral import integral_sums, window_sums
from .mixture import em_step, log_likelihood, posteriors
from .normalization import approximate_normalize, l2_normalize, power_normalize
from .threads import get_num_threads, set_num_threads
from .words import bag_of_words, nearest_center

__all__ = [
    "CellGradients",
    "CellSums",
    "IntegralSums",
    "Mixture",
    "Windows",
    "approximate_normalize",
    "bag_of_words",
    "cell_gradients",
    "cell_sums",
    "em_step",
    "exact_search",
    "exact_window_scores",
    "fisher_vector",
    "gaussian_normalize",
    "get_num_threads",
    "integral_sums",
    "l2_normalize",
    "log_likelihood",
    "nearest_center",
    "posteriors",
    "power_normalize",
    "search",
    "set_num_threads",
    "upper_bound",
    "window_scores",
    "window_sums",
]
