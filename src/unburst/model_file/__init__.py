"""The model file: an uncompressed zip of one JSON header and .npy arrays, never a pickle.

`events` and `classes` turn each task's model into a header and arrays, and back. `upgrades` brings
those of older formats up to date.
"""

import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..datasets.arrays import StoredArray
from ..datasets.capacity import check_memory
from ..features import UnknownExtractorError
from ..reference import checks
from ..runtime.errors import InputError, PathLike, brief
from ..runtime.output import open_atomically
from .upgrades import ReadArray as ReadArray
from .upgrades import upgrade

Arrays: TypeAlias = dict[str, NDArray[Any]]
Loaded = TypeVar("Loaded")

FORMAT_VERSION = 5
_HEADER = "model.json"
_REFERENCE = "$array"  # the only key of an object that stands for an array in the header
_MOST_HEADER_BYTES = 20 * 10**6
_LARGEST = 1e150  # squares must stay finite
_SMALLER = "train with fewer components, words or labels"
# zipfile, json and the code that builds a model raise these on content that they do not expect.
DAMAGE = (
    *(zipfile.BadZipFile, EOFError, RuntimeError, MemoryError),
    *(LookupError, TypeError, ValueError, AttributeError, ArithmeticError),
)


def write_model(path: PathLike, task: str, header: dict[str, Any], arrays: Arrays) -> None:
    """Write the file whole or not at all. The same model always gives the same bytes."""
    in_header: Arrays = {}

    def refer_to(array: NDArray[Any]) -> dict[str, str]:
        name = f"extractor.{len(in_header)}"
        in_header[name] = array
        return {_REFERENCE: name}

    kind = {"format": "unburst", "format_version": FORMAT_VERSION, "task": task}
    text = json.dumps(kind | header, indent=1, default=refer_to)
    arrays = arrays | in_header
    check_memory(path, "the model", sum(array.nbytes for array in arrays.values()), _SMALLER)
    saving = open_atomically(path, backup=not _is_model(path))  # training again replaces a model
    with saving as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as stream:
                np.save(stream, array, allow_pickle=False)


def read_model(path: PathLike, build: Callable[[dict[str, Any], ReadArray], Loaded]) -> Loaded:
    """Return build(header, arrays) for the file. Errors from `build` are reported as damage."""
    referred_to: set[str] = set()

    def array(name: str, shape: tuple[int, ...] | None) -> NDArray[Any]:
        entry = archive.getinfo(f"{name}.npy")
        with archive.open(entry) as stream:
            stored = StoredArray(Path(entry.filename), stream, entry.file_size)
            if shape not in (None, stored.shape):
                raise ValueError(f"{name} has shape {stored.shape}, not {shape}")
            # Narrow types grow when they are converted, and an empty array may have any length.
            if not stored.is_numeric or stored.dtype.itemsize < 4 or not stored.nbytes:
                raise ValueError(f"{name} is {stored.shape} of {stored.dtype}")
            values = checks.finite(name, stored.read())
            if max(float(values.max()), -float(values.min())) > _LARGEST:
                raise ValueError(f"{name} exceeds {_LARGEST:g}")
            return values

    def resolve(node: dict[str, Any]) -> Any:
        if node.keys() != {_REFERENCE}:
            return node
        if (name := node[_REFERENCE]) in referred_to:  # each copy would take memory
            raise ValueError(f"its header refers to {name} twice")
        referred_to.add(name)
        return array(name, None)

    try:
        with zipfile.ZipFile(path) as archive:
            _check_entries(path, archive)
            try:
                header = dict(json.loads(archive.read(_HEADER), object_hook=resolve))
                if (version := header["format_version"]) <= FORMAT_VERSION:
                    return build(*upgrade(header, array))
            except UnknownExtractorError as error:
                raise InputError(f"{path}: {error}") from None
            except InputError as error:
                raise ValueError(str(error).partition("; ")[0]) from None
            raise InputError(
                f"{path}: model format {version} is newer than this unburst reads "
                f"({FORMAT_VERSION}); upgrade unburst"
            )
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file from `unburst train`") from None
    except DAMAGE as error:
        raise InputError(
            f"{path}: not an unburst model, or damaged ({brief(error)}); give a file from "
            "`unburst train`"
        ) from None


def _is_model(path: PathLike) -> bool:
    if not os.path.isfile(path):  # opening a pipe would wait for a writer
        return False
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_HEADER) as header:
            return b'"format": "unburst"' in header.read(100)
    except Exception:  # any other file, damaged in any way
        return False


def _check_entries(path: PathLike, archive: zipfile.ZipFile) -> None:
    """Make sure that reading every entry takes no more memory than the file has bytes."""
    entries = archive.infolist()
    if any(e.compress_type or e.flag_bits & 1 or e.compress_size != e.file_size for e in entries):
        raise ValueError("it is compressed or encrypted")
    if (size := sum(entry.file_size for entry in entries)) > os.path.getsize(path):
        raise ValueError("its entries overlap, or are cut short")
    check_memory(path, "the model", size, _SMALLER)
    if archive.getinfo(_HEADER).file_size > _MOST_HEADER_BYTES:
        raise ValueError(f"its header is larger than {_MOST_HEADER_BYTES // 10**6} MB")
