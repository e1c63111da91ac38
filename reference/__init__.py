"""The equations in plain numpy, written to be read. `unburst.fast` has the same functions, jitted.

A good order to read in: words, mixture, fisher, normalization, gaussian, cells, integral, scores,
bounds, windows, searching. The papers are

- R. Trichet and N. E. O'Connor, "Gaussian Normalization: Handling Burstiness in Visual Data";
- D. Oneata, J. Verbeek and C. Schmid, "Efficient Action Localization with Approximately
  Normalized Fisher Vectors".
"""

from .bounds import upper_bound
from .cells import cell_gradients, cell_sums
from .fisher import fisher_vector
from .gaussian import gaussian_normalize
from .integral import integral_sums, window_sums
from .mixture import em_step, log_likelihood, posteriors
from .normalization import l2_normalize, power_normalize
from .scores import approximate_normalize, exact_window_scores, window_scores
from .searching import exact_search, search
from .types import CellGradients, CellSums, Mixture, Windows
from .words import bag_of_words, nearest_center

__all__ = [
    "CellGradients",
    "CellSums",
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
    "integral_sums",
    "l2_normalize",
    "log_likelihood",
    "nearest_center",
    "posteriors",
    "power_normalize",
    "search",
    "upper_bound",
    "window_scores",
    "window_sums",
]
