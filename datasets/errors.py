"""The errors under their earlier name. New code imports `runtime.errors`."""

from ..runtime.errors import *  # noqa: F403
