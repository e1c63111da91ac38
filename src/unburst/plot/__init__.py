"""Pictures of results. Needs the `plot` extra."""

from .charts import confusion, precision_recall
from .photos import boxes, key_frames
from .rates import rates
from .saving import picture_format, save_figure
from .timelines import timeline

__all__ = [
    "boxes",
    "confusion",
    "key_frames",
    "picture_format",
    "precision_recall",
    "rates",
    "save_figure",
    "timeline",
]
