"""Writing a file whole or not at all."""

import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..datasets.activitynet import is_activitynet, load_activitynet
from ..datasets.errors import InputError, PathLike
from ..datasets.kinds import kind_of
from ..datasets.table import open_table


def check_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Fail now, not after the long work, if `path` cannot be written or is one of the inputs."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{path}: this is a folder; name a file to write")
    if target.exists() and any(os.path.exists(file) and target.samefile(file) for file in inputs):
        raise InputError(f"{path}: this file is also an input; choose another name for the output")
    if target.is_file() and _is_source(target):
        raise InputError(f"{path}: this file holds annotations or samples; choose another name")
    if target.exists() and not os.access(target, os.W_OK):  # a rename would replace it anyway
        raise InputError(f"{path}: this file is read-only; choose another name")
    if not _is_device(target):
        draft = _draft_beside(target)
        try:
            draft.touch()
        except OSError as error:
            raise InputError(f"{path}: cannot write ({error.strerror}); choose another") from None
        draft.unlink()


def check_folder(path: Path, inputs: Iterable[PathLike]) -> None:
    """Fail now if files cannot be written there, or would later be taken for data."""
    for given in inputs:
        if os.path.isdir(given) and path.resolve().is_relative_to(Path(given).resolve()):
            raise InputError(f"{path}: lies in the input {given}; choose a folder outside it")
    existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{path}: cannot write in {existing}; choose another folder")


def deliver(text: str, path: PathLike | None, count: int, noun: str) -> None:
    """To this file, with a line that counts its content, or else to standard output."""
    if path:
        write_atomically(path, text.encode(errors="surrogateescape"))
    print(f"Saved {path}, with {count} {noun}{'s' * (count != 1)}\n" if path else text, end="")


def write_atomically(path: PathLike, content: bytes) -> None:
    with open_atomically(path) as file:
        file.write(content)


@contextmanager
def open_atomically(path: PathLike) -> Iterator[IO[bytes]]:
    """A failure leaves whatever was at `path` as it was."""
    target = Path(path)
    if _is_device(target):
        yield (content := io.BytesIO())  # a zip file must be able to seek
        with target.open("ab") as device:
            device.write(content.getvalue())
        return
    draft = _draft_beside(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(os.path.realpath(target))
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _is_source(path: Path) -> bool:
    """Annotations, a recording or a photo, as opposed to earlier results."""
    if kind_of(path) in ("video", "image") or path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            head = file.read(256)
        return bool(head) and b"Software\0Matplotlib" not in head
    try:
        if is_activitynet(path):
            return bool(load_activitynet(path))
        with open_table(path, "path", "time") as table:
            return "score" not in table.columns
    except InputError:
        return path.suffix.lower() == ".xml"


def _is_device(path: Path) -> bool:
    """Such as /dev/null or a pipe, which must be written to and not replaced."""
    is_stream = str(path).startswith(("/dev/std", "/dev/fd/"))  # a shell may lead it to a file
    return path.exists() and (is_stream or not path.is_file())


def _draft_beside(target: Path) -> Path:
    return Path(os.path.realpath(target)).with_name(f".unburst-{secrets.token_hex(4)}")
