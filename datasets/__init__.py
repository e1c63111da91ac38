"""Reading and writing data: labelled files, manifests, sequences, descriptors, generated data."""

from ..runtime.errors import IncompleteError, InputError, InputWarning
from .annotations import (
    AMBIGUOUS,
    Box,
    BoxDetection,
    BoxEvent,
    BoxEventDetection,
    Dataset,
    Detection,
    Event,
    Prediction,
    Recording,
    Searched,
    Split,
)
from .columns import write_detections, write_manifest
from .densetrack import is_densetrack
from .descriptor_files import read_descriptors, settle_axes
from .descriptors import Descriptors, descriptor_source, join, write_descriptors
from .folders import detect_kind
from .formats.activitynet import write_activitynet
from .formats.webvtt import write_webvtt
from .generated import generate
from .kinds import kind_of
from .manifest import read_windows
from .outputs import write_results
from .sources import list_files, read_annotations, read_dataset

DescriptorSet = Descriptors

__all__ = [
    "AMBIGUOUS",
    "Box",
    "BoxDetection",
    "BoxEvent",
    "BoxEventDetection",
    "Dataset",
    "DescriptorSet",
    "Descriptors",
    "Detection",
    "Event",
    "IncompleteError",
    "InputError",
    "InputWarning",
    "Prediction",
    "Recording",
    "Searched",
    "Split",
    "descriptor_source",
    "detect_kind",
    "generate",
    "is_densetrack",
    "join",
    "kind_of",
    "list_files",
    "read_annotations",
    "read_dataset",
    "read_descriptors",
    "read_windows",
    "settle_axes",
    "write_activitynet",
    "write_descriptors",
    "write_detections",
    "write_manifest",
    "write_results",
    "write_webvtt",
]
