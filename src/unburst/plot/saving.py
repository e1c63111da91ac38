"""Writing a figure in the format that its file's name asks for."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from ..datasets.errors import InputError, PathLike
from ..runtime.output import write_atomically
from ..runtime.picture_seal import BLANK_SEAL, PICTURE_SUFFIXES, sealed


def picture_format(path: PathLike) -> str:
    """What the file's suffix asks for."""
    if (suffix := Path(path).suffix.lower()) not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: not a picture's name; end it with .png, .svg or .pdf")
    return suffix[1:]


def save_figure(figure: Figure, path: PathLike) -> None:
    figure.savefig(picture := io.BytesIO(), format=picture_format(path), metadata=BLANK_SEAL)
    write_atomically(path, sealed(picture.getvalue()))
