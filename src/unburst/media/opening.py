"""Opening a path or an array as the right kind of `Media`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..datasets import detect_kind, kind_of
from ..datasets.reading import Reading
from ..runtime.errors import InputError
from .audio import Sound
from .base import Media
from .image import Image
from .ready import Ready
from .sequence import Sequence
from .video import Video

KINDS: dict[str, type[Media]] = {each.kind: each for each in (Video, Image, Sequence, Sound, Ready)}


def kind_of_file(path: Path, wanted: str | None) -> str | None:
    """Return a file's kind of media. If it can be read in two ways, `wanted` decides."""
    kind = detect_kind(path) or kind_of(path)
    either = {".npy": "sequence", ".gif": "image", ".mp4": "sound", ".webm": "sound"}
    if wanted and either.get(path.suffix.lower()) == wanted:
        return wanted
    return "sequence" if kind == "table" else kind


def open_file(path: Path, wanted: str | None, reading: Reading) -> Media:
    """Open a file. If its suffix is unknown, FFmpeg or Pillow tries to tell by its content."""
    if not (kind := kind_of_file(path, wanted)) and wanted in ("sequence", "descriptors"):
        formats = "CSV, Parquet or .npy" if wanted == "sequence" else ".npy or .npz"
        raise InputError(f"{path}: this format is not supported; save it as {formats}")
    return KINDS[kind or wanted or "video"].from_file(path, reading)


def open_chunks(name: str, chunks: Iterable[Any], kind: str, reading: Reading) -> Media:
    return KINDS[kind].from_chunks(name, chunks, reading)
