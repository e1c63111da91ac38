"""Argument checks for the reference and the fast path. They convert, and compute nothing."""

from .encoding import *  # noqa: F403
from .grids import *  # noqa: F403
from .values import *  # noqa: F403
