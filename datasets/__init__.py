"""Reading and writing data: manifests, sequence files, and generated videos."""

from .errors import InputError, InputWarning
from .manifest import Detection, Event, Manifest, Recording, read_manifest, write_detections
from .sequence import Sequence, read_sequence

__all__ = [
    "Detection",
    "Event",
    "InputError",
    "InputWarning",
    "Manifest",
    "Recording",
    "Sequence",
    "read_manifest",
    "read_sequence",
    "write_detections",
]
