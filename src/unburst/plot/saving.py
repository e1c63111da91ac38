"""Writing a figure in the format that its file's name asks for."""

from pathlib import Path

from matplotlib.figure import Figure

from ..datasets.errors import InputError, PathLike
from ..runtime.output import open_atomically


def picture_format(path: PathLike) -> str:
    """What the file's suffix asks for."""
    if (suffix := Path(path).suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: not a picture's name; end it with .png, .svg or .pdf")
    return suffix


def save_figure(figure: Figure, path: PathLike) -> None:
    with open_atomically(path) as file:
        figure.savefig(file, format=picture_format(path))
