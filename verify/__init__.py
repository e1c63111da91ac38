"""An oracle: properties that any implementation of the papers' functions must have.

`properties_for(module)` lists those that apply to it, and `strategies` generates their inputs.
Needs the `verify` extra.
"""

from ..runtime.extras import require

require("verify")

# Importing a file registers its properties, so this is the order in which they run.
# isort: off
from . import normalization, mixture, encoding, cells  # noqa: E402, F401
from . import scores, searching, detection, sizes, strategies  # noqa: E402, F401
from .domain import Domain, domain_of  # noqa: E402
from .registry import PROPERTIES, Outcome, Property, properties_for  # noqa: E402

__all__ = [
    "PROPERTIES",
    "Domain",
    "Outcome",
    "Property",
    "domain_of",
    "properties_for",
    "strategies",
]
