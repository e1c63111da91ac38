"""The model file: an uncompressed zip of one JSON header and .npy arrays, never a pickle."""

import json
import zipfile
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .datasets.errors import InputError, PathLike
from .output import open_atomically
from .reference import checks

Arrays: TypeAlias = dict[str, NDArray[Any]]
ReadArray: TypeAlias = Callable[[str, tuple[int, ...] | None], NDArray[Any]]  # name, shape
Loaded = TypeVar("Loaded")

# Each task is written in the oldest format that has it, so that older releases can read it.
FORMAT_VERSIONS = {"events": 3, "classes": 2}
_HEADER = "model.json"


def write_model(path: PathLike, task: str, header: dict[str, Any], arrays: Arrays) -> None:
    """The same model gives the same bytes."""
    kind = {"format": "unburst", "format_version": FORMAT_VERSIONS[task], "task": task}
    with open_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(kind | header, indent=1))
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as stream:
                np.save(stream, array, allow_pickle=False)


def read_model(path: PathLike, build: Callable[[dict[str, Any], ReadArray], Loaded]) -> Loaded:
    """Whatever `build` finds wrong with the header or an array is reported as damage."""

    def array(name: str, shape: tuple[int, ...] | None) -> NDArray[Any]:
        with archive.open(f"{name}.npy") as entry:
            found = checks.finite(name, np.lib.format.read_array(entry, allow_pickle=False))
        if shape not in (None, found.shape):
            raise ValueError(f"{name} has shape {found.shape}, not {shape}")
        return found

    try:
        with zipfile.ZipFile(path) as archive:
            if any(entry.compress_type or entry.flag_bits & 1 for entry in archive.infolist()):
                raise ValueError("it is compressed or encrypted")
            header = dict(json.loads(archive.read(_HEADER)))
            readable = FORMAT_VERSIONS.get(
                header.get("task", "events"), max(FORMAT_VERSIONS.values())
            )
            if header["format_version"] > readable:
                raise InputError(
                    f"{path}: model format {header['format_version']} is newer than this unburst "
                    f"reads ({readable}); upgrade unburst"
                )
            try:
                return build(header, array)
            except InputError as error:
                raise ValueError(str(error)) from None
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file from `unburst train`") from None
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError, MemoryError) as error:
        raise InputError(
            f"{path}: not an unburst model, or damaged ({error}); give a file from `unburst train`"
        ) from None
