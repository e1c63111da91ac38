"""The local descriptors of one file, and unburst's own .npz archive of them.

docs/reference/descriptors.md describes the archive's layout.
"""

import math
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.disk import ScratchFile
from ..runtime.errors import InputError, PathLike
from .arrays import VALUES_AT_A_TIME, StoredArray, check_finite, check_slice, open_arrays

FORMAT = 1
_FORMAT_KEY = "unburst_format"
_CHANNEL_PREFIX = "channel_"
_MOST_FACT_BYTES = 1 << 20


class Descriptors(NamedTuple):
    """N descriptors in one or more named channels, and where in their file they lie.

    A long file comes in several batches, in order of time. `axes` names the columns of
    `positions`: "xyt", "xy", "t", or "" where nothing is known. x and y are pixels of the upright
    picture. t is seconds, except in saved files, which count frames and state their `extent`.
    """

    channels: dict[str, NDArray[Any]]  # (N, d) each
    positions: NDArray[Any]  # (N, len(axes))
    axes: str
    extent: tuple[float, ...] = ()  # on each axis, 0 ≤ position ≤ extent
    reached: float = -math.inf  # no later batch lies before this time; an empty one may say so

    @property
    def values(self) -> NDArray[Any]:
        """All channels side by side."""
        parts = list(self.channels.values())
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def on(self, axes: str) -> NDArray[Any]:
        """Return the positions on some of the axes, in this order."""
        return self.positions[:, [self.axes.index(axis) for axis in axes]]

    def take(self, rows: Any) -> "Descriptors":
        channels = {name: x[rows] for name, x in self.channels.items()}
        return self._replace(channels=channels, positions=self.positions[rows])


def join(batches: Sequence[Descriptors]) -> Descriptors:
    if len(batches) == 1:
        return batches[0]
    names = batches[0].channels
    return batches[-1]._replace(
        channels={name: np.concatenate([b.channels[name] for b in batches]) for name in names},
        positions=np.concatenate([b.positions for b in batches]),
    )


def write_descriptors(
    sets: Iterable[Descriptors], file: PathLike | IO[bytes], source: str | None = None
) -> None:
    """Save one file's descriptors, a batch at a time. `source` is JSON on what made them."""
    with ExitStack() as stack:
        first, rows = None, 0
        spools: dict[str, IO[bytes]] = {}
        for part in sets:
            first = first or part
            if _layout(part) != _layout(first):
                raise ValueError(f"sets may differ only in rows: {_layout(first)}, {_layout(part)}")
            for key, values in _by_row(part).items():
                if key not in spools:
                    spools[key] = stack.enter_context(ScratchFile())
                spools[key].write(values.tobytes())
            rows += len(part.positions)
        if first is None:
            raise ValueError("no sets to write; a file without descriptors has one empty set")
        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        facts = {_FORMAT_KEY: FORMAT, "axes": first.axes, "extent": np.array(first.extent, float)}
        for key, fact in (facts if source is None else facts | {"source": source}).items():
            with archive.open(f"{key}.npy", "w") as member:
                np.save(member, np.asarray(fact), allow_pickle=False)
        for key, values in _by_row(first).items():
            shape = (rows, values.shape[1])
            header = {"descr": values.dtype.str, "fortran_order": False, "shape": shape}
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                spools[key].seek(0)
                shutil.copyfileobj(spools[key], member)


def descriptor_source(path: PathLike) -> str | None:
    """Return the `source` that `write_descriptors` was given, or None for any other file."""
    path = Path(path)
    if path.suffix.lower() != ".npz":
        return None
    with open_arrays(path) as arrays:
        if not is_archive(arrays) or "source" not in arrays:
            return None
        _check_format(path, arrays)
        return _text(path, arrays, "source")


def is_archive(arrays: dict[str, StoredArray]) -> bool:
    return _FORMAT_KEY in arrays


def read_archive(path: Path, arrays: dict[str, StoredArray]) -> Iterator[Descriptors]:
    _check_format(path, arrays)
    axes = _text(path, arrays, "axes")
    extent = _entry(path, arrays, "extent", "iuf", 1).read().astype(float)
    keys = [key for key in arrays if key.startswith(_CHANNEL_PREFIX)]
    stored = [_entry(path, arrays, key, "biuf", 2) for key in ("positions", *keys)]
    if axes not in ("xyt", "xy", "t", ""):
        raise _damaged(path, f"the axes are {axes!r}")
    if not stored[0].shape[1] == len(extent) == len(axes) or not (np.abs(extent) < 1e38).all():
        raise _damaged(path, "positions, axes and extent do not agree")
    if not keys or len({array.shape[0] for array in stored}) > 1:
        raise _damaged(path, "it needs channels with one row for each position")
    if stored[0].shape[0] and not all(array.shape[1] for array in stored[1:]):
        raise _damaged(path, "a channel has no columns")
    check_slice(path, width := sum(array.shape[1] for array in stored))
    step = max(1, VALUES_AT_A_TIME // (1 + width))
    pieces = zip(*(array.pieces(array.shape, 0, step) for array in stored), strict=True)
    names = [key.removeprefix(_CHANNEL_PREFIX) for key in keys]
    for number, (positions, *channels) in enumerate(pieces):
        for values in (positions, *channels):
            check_finite(path, values, 0, number * step)
        positions = positions.astype(np.float32)
        if ((positions < 0) | (positions > extent.astype(np.float32))).any():
            raise _damaged(path, f"positions lie outside the extent {extent.tolist()}")
        named = dict(zip(names, channels, strict=True))
        yield Descriptors(named, positions, axes, tuple(extent.tolist()))


def _by_row(part: Descriptors) -> dict[str, NDArray[Any]]:
    channels = {_CHANNEL_PREFIX + name: values for name, values in part.channels.items()}
    return {"positions": part.positions, **channels}


def _layout(part: Descriptors) -> tuple[object, ...]:
    if any(v.ndim != 2 or len(v) != len(part.positions) for v in _by_row(part).values()):
        raise ValueError("each channel must be (N, d), with one row for each position")
    columns = {key: (values.shape[1], values.dtype.str) for key, values in _by_row(part).items()}
    return columns, part.axes, tuple(part.extent)


def _check_format(path: Path, arrays: dict[str, StoredArray]) -> None:
    if (version := int(_entry(path, arrays, _FORMAT_KEY, "iu", 0).read())) != FORMAT:
        raise InputError(
            f"{path}: descriptor format {version}, but this release reads {FORMAT}; upgrade unburst"
        )


def _entry(
    path: Path, arrays: dict[str, StoredArray], key: str, kinds: str, rank: int
) -> StoredArray:
    if key not in arrays or arrays[key].dtype.kind not in kinds or len(arrays[key].shape) != rank:
        raise _damaged(path, f"{key!r} is missing or of the wrong type")
    if rank < 2 and arrays[key].nbytes > _MOST_FACT_BYTES:
        raise _damaged(path, f"{key!r} is too long")
    return arrays[key]


def _text(path: Path, arrays: dict[str, StoredArray], key: str) -> str:
    entry = _entry(path, arrays, key, "U", 0)
    # numpy's own conversion fails on numbers that are no characters.
    content = entry.read().astype(entry.dtype.newbyteorder("<")).tobytes() if entry.nbytes else b""
    return content.decode("utf-32-le", "replace").rstrip("\0")


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: not a valid descriptor file ({cause}); extract it again")
