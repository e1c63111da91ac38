"""Properties that any implementation of the papers' functions must have.

Each entry of `PROPERTIES` takes a module with the functions of `unburst.reference`, and
`strategies` generates their inputs. Needs the `verify` extra.
"""

from ..extras import require

require("verify")

from . import encoding, normalization, strategies, windows  # noqa: E402, F401
from .registry import PROPERTIES, Property  # noqa: E402

__all__ = ["PROPERTIES", "Property", "strategies"]
