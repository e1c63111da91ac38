"""Reading and writing data: labelled files, manifests, sequences, descriptors, generated videos."""

from .activitynet_results import write_activitynet
from .annotations import (
    Box,
    BoxDetection,
    BoxEvent,
    BoxEventDetection,
    Detection,
    Event,
    Manifest,
    Recording,
)
from .archive import descriptor_source, write_descriptors
from .collection import read_collection, task_of
from .densetrack import is_densetrack
from .descriptor_files import read_descriptors, settle_axes
from .descriptors import Descriptors, join
from .errors import IncompleteError, InputError, InputWarning
from .folders import detect_kind
from .formats import read_annotations
from .inputs import list_files
from .items import Collection, Item, Prediction, Split
from .kinds import kind_of
from .manifest import read_manifest, read_windows, write_detections, write_predictions
from .sequence import Sequence, read_sequence
from .webvtt import write_webvtt

__all__ = [
    "Box",
    "BoxDetection",
    "BoxEvent",
    "BoxEventDetection",
    "Collection",
    "Descriptors",
    "Detection",
    "Event",
    "IncompleteError",
    "InputError",
    "InputWarning",
    "Item",
    "Manifest",
    "Prediction",
    "Recording",
    "Sequence",
    "Split",
    "descriptor_source",
    "detect_kind",
    "is_densetrack",
    "join",
    "kind_of",
    "list_files",
    "read_annotations",
    "read_collection",
    "read_descriptors",
    "read_manifest",
    "read_sequence",
    "read_windows",
    "settle_axes",
    "task_of",
    "write_activitynet",
    "write_descriptors",
    "write_detections",
    "write_predictions",
    "write_webvtt",
]
