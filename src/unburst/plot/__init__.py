"""Pictures of results. Needs the `plot` extra."""

from .charts import confusion, curves, precision_recall
from .photos import boxes, key_frames
from .saving import picture_format, save_figure
from .timelines import timeline

__all__ = [
    "boxes",
    "confusion",
    "curves",
    "key_frames",
    "picture_format",
    "precision_recall",
    "save_figure",
    "timeline",
]
