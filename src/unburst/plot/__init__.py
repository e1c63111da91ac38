"""Pictures of results. Needs the `plot` extra."""

from .charts import confusion, precision_recall, rates
from .figures import picture_format, save_figure
from .photos import boxes, key_frames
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
