"""The equations in plain numpy, written to be read. `unburst.fast` has jitted twins of many.

The files of this folder are the chapters of a book. Read them in this order:

    Encoding      words, mixture, fisher, pyramid, normalization, chi2
    Trichet       burstiness, gaussian, variants
    Oneata        approximation, cells, integral, scores, additive, printed, bounds, windows,
                  searching
    Beyond them   detection, counting
    Appendix      layouts, tighter

`types` defines the records that they return. `layouts` has other libraries' Fisher vectors, and
`tighter` has better bounds. `checks` only refuses wrong arguments.

The names below have a twin in `unburst.fast`. The rest are in their chapters, and
docs/theory/equations.md lists them by equation. The papers are

- R. Trichet and N. E. O'Connor, "Gaussian Normalization: Handling Burstiness in Visual Data";
- D. Oneata, J. Verbeek and C. Schmid, "Efficient Action Localization with Approximately
  Normalized Fisher Vectors".
"""

from . import layouts as layouts
from . import tighter as tighter
from .approximation import approximate_normalize, approximate_power
from .bounds import upper_bound
from .cells import cell_gradients, cell_sums
from .checks import detection as _detection_checks
from .chi2 import chi2_distances, chi2_kernel
from .detection import (
    climb_windows,
    propose_windows,
    suppress_windows,
    window_thumbnails,
    window_vectors,
)
from .fisher import fisher_vector
from .gaussian import gaussian_normalize
from .integral import integral_sums, window_sums
from .mixture import em_step, log_likelihood, posteriors
from .normalization import intra_normalize, l2_normalize, la_normalize, power_normalize, standardize
from .pyramid import pyramid_gradients, pyramid_regions
from .scores import exact_window_scores, window_scores
from .searching import exact_search, search
from .types import CellGradients, CellSums, Mixture, Windows
from .words import bag_of_words, nearest_center, vlad

__all__ = [
    "CellGradients",
    "CellSums",
    "Mixture",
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
    "standardize",
    "suppress_windows",
    "upper_bound",
    "vlad",
    "window_scores",
    "window_sums",
    "window_thumbnails",
    "window_vectors",
]

detection_checks = _detection_checks

# This tells `unburst verify` which inputs and functions to check in this module.
UNBURST_DOMAIN = {"extreme": True, "also": "all"}
