"""Writing a figure in the format that its file's name asks for."""

import io
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from ..datasets.errors import InputError, PathLike
from ..runtime.output import write_atomically

# For each format that can be written, the metadata that leaves out the date.
_NO_DATE: dict[str, dict[str, Any]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


def picture_format(path: PathLike) -> str:
    """What the file's suffix asks for."""
    if (suffix := Path(path).suffix.lower()) not in _NO_DATE:
        raise InputError(f"{path}: not a picture's name; end it with .png, .svg or .pdf")
    return suffix[1:]


def save_figure(figure: Figure, path: PathLike) -> None:
    """Save it without dates or random names, so that drawing it again makes no backup."""
    format, picture = picture_format(path), io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "unburst"}):
        figure.savefig(picture, format=format, metadata=_NO_DATE[f".{format}"])
    write_atomically(path, picture.getvalue())
