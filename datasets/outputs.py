"""Checking, before any long work, that its outputs can be written and will replace no data."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

from ..runtime.disk import temporary_path
from ..runtime.errors import InputError, PathLike
from ..runtime.output import is_device
from .kinds import kind_of
from .results import check_replaceable

_ANY_CONTENT = (".dat", ".log", ".txt")
_OTHER_FORMATS = (
    *(".doc", ".docx", ".gz", ".h5", ".hdf5", ".htm", ".html", ".ipynb", ".joblib", ".json"),
    *(".mat", ".onnx", ".pdf", ".pickle", ".pkl", ".pt", ".pth", ".py", ".safetensors", ".srt"),
    *(".svg", ".vtt", ".xls", ".xlsx", ".xml", ".yaml", ".yml"),
)


def check_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Fail now, not after the long work, if `path` cannot be written or holds a user's data."""
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """As `check_output`, for many paths. Each input and each folder is looked at only once."""

    @functools.cache
    def read() -> set[tuple[int, int]]:
        return {_identity(file) for file in inputs if os.path.exists(file)}

    writable = set[Path]()
    for path in paths:
        target, folder = Path(path), Path(os.path.realpath(path)).parent
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise InputError(f"{path}: this is a folder; name a file to write")
        if target.exists() and _identity(target) in read():
            raise InputError(
                f"{path}: this file is also an input; choose another name for the output"
            )
        check_replaceable(target)
        if _is_photo(target):
            raise InputError(f"{path}: this file holds annotations or samples; choose another name")
        if target.exists() and not os.access(target, os.W_OK):  # a rename would replace it anyway
            raise InputError(f"{path}: this file is read-only; choose another name")
        if folder not in writable and not is_device(target):
            try:
                with temporary_path(folder):
                    writable.add(folder)
            except OSError as error:
                raise InputError(
                    f"{path}: cannot write ({error.strerror}); choose another"
                ) from None


def check_model_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """As `check_output`. Also, the model must not be named like a file of another format."""
    check_output(path, inputs)
    suffix = Path(path).suffix.lower()
    if suffix in _OTHER_FORMATS or (kind_of(path) and suffix not in _ANY_CONTENT):
        raise InputError(f"{path}: a model is not a {suffix} file; end its name with .unburst")


def check_folder(path: Path, inputs: Iterable[PathLike]) -> None:
    """Fail now if files cannot be written there, or would later be taken for data."""
    for given in inputs:
        if os.path.isdir(given) and path.resolve().is_relative_to(Path(given).resolve()):
            raise InputError(f"{path}: lies in the input {given}; choose a folder outside it")
    existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{path}: cannot write in {existing}; choose another folder")


def _identity(path: PathLike) -> tuple[int, int]:
    """Return what all names of one file have in common."""
    facts = os.stat(path)
    return facts.st_dev, facts.st_ino


def _is_photo(path: Path) -> bool:
    """Whether it is a picture, but no earlier plot."""
    if kind_of(path) != "image" or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(256)
    return bool(head) and b"Software\0Matplotlib" not in head
