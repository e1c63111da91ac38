"""Ready descriptors: NumPy arrays, .fvecs, DenseTrack text and unburst's own archives.

An array's axes are named by letters: c runs along a descriptor, t is time, h and w are a map's rows
and columns, and n has no order.
"""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError, PathLike, raise_problems
from .arrays import (
    VALUES_AT_A_TIME,
    StoredArray,
    check_finite,
    check_slice,
    open_arrays,
    open_binary,
)
from .densetrack import read_densetrack
from .descriptors import Descriptors, is_archive, read_archive
from .kinds import kind_of

_CHANNEL = "descriptors"
_USUAL_NAMES = ("descriptors", "desc", "des", "features", "feats", "feat", "embeddings")
_POSITION_AXES = {"w": "x", "h": "y", "t": "t"}
_UNSHAPED = (0,)  # what numpy makes of an empty list
Shape: TypeAlias = tuple[int, ...]
# No shape shows that an axis is time, so none of these has a t.
_CANDIDATES = {2: ("nc", "cn"), 3: ("chw", "hwc"), 4: ("nchw", "cnhw", "nhwc")}
_EXAMPLES = {1: "c", 2: "nc, tc or ct", 3: "chw, hwc or tnc", 4: "tchw, cthw or thwc"}
_LEGEND = "c: descriptor, t: time, h and w: map, n: no order"


def read_descriptors(path: PathLike, axes: str | None = None) -> Iterator[Descriptors]:
    """Yield a file's descriptors in batches. A file with none gives one empty batch.

    `axes`, such as "tc" or "chw", applies to plain arrays. By default it is `settle_axes([path])`.
    """
    path, axes = Path(path), None if axes is None else check_axes(axes)
    if _is_numpy(path):
        with open_arrays(path) as arrays:
            if is_archive(arrays):
                yield from read_archive(path, arrays)
            else:
                yield from _read_array(_choose_array(path, arrays), axes)
    elif path.suffix.lower() == ".fvecs":
        yield from _read_fvecs(path, axes)
    elif kind_of(path) in ("video", "image"):
        raise InputError(f"{path}: not descriptors; give .npy, .npz, .fvecs or DenseTrack files")
    else:
        yield from read_densetrack(path)


def settle_axes(paths: Iterable[PathLike], axes: str | None = None) -> str | None:
    """Check the given `axes` against the arrays' headers, or else infer them from these.

    Return None if no axes are given and no file needs any. Time is never inferred.
    """
    axes = None if axes is None else check_axes(axes)
    shapes, problems = {}, []
    for path in filter(_is_numpy, map(Path, paths)):
        try:
            with open_arrays(path) as arrays:
                if is_archive(arrays) or (shape := _choose_array(path, arrays).shape) == _UNSHAPED:
                    continue
            shapes[path] = fit_shape(path, shape, axes) if axes else shape
        except InputError as problem:
            problems.append(str(problem))
    raise_problems(problems)
    return axes or (infer_axes(shapes) if shapes else None)


def _is_numpy(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def _choose_array(path: Path, arrays: dict[str, StoredArray]) -> StoredArray:
    """Pick the descriptors among an archive's arrays, which may include keypoints or times."""
    named = [array for name, array in arrays.items() if name.lower() in _USUAL_NAMES]
    matrices = [array for array in arrays.values() if len(array.shape) > 1]
    candidates = named or matrices or list(arrays.values())
    if len(candidates) != 1:
        raise InputError(
            f"{path}: cannot tell which of the arrays {list(arrays)} holds the descriptors; name "
            "that one, and no other, 'descriptors' or 'features'"
        )
    if not (array := candidates[0]).is_numeric:
        content = "pickled objects" if array.dtype.hasobject else f"values of type {array.dtype}"
        raise InputError(f"{path}: holds {content}; save one array of real numbers")
    return array


def _read_array(array: StoredArray, axes: str | None) -> Iterator[Descriptors]:
    if array.shape == _UNSHAPED:
        yield _without_rows(axes or "nc")
        return
    axes = axes or infer_axes({array.path: array.shape})
    shape = fit_shape(array.path, array.shape, axes)
    if shape[axes.index("c")] == 0:
        raise InputError(f"{array.path}: shape {array.shape} as {axes!r} has no c; check --axes")
    if axes == "c":
        axes, shape = "nc", (1, *shape)
    axis = int(axes[0] == "c")
    # An array without values is one piece, however long its other axes are.
    count = math.prod(shape)
    step = max(1, VALUES_AT_A_TIME * shape[axis] // count if count else shape[axis])
    for number, piece in enumerate(array.pieces(shape, axis, step)):
        check_finite(array.path, piece, axis, number * step)
        yield place(piece, axes, shape, axis, number * step)


def _read_fvecs(path: Path, axes: str | None) -> Iterator[Descriptors]:
    """Read rows that each hold their length as int32, and then that many float32."""
    axes = "tc" if axes == "tc" else "nc"
    with open_binary(path) as file:
        if not (size := path.stat().st_size):
            yield _without_rows(axes)
            return
        width = int.from_bytes(file.read(4), "little", signed=True)
        if width < 1 or size % (row_bytes := 4 * (width + 1)):
            raise InputError(
                f"{path}: {size:,} bytes are not whole rows of {width:,} numbers; the file is cut "
                "short or not .fvecs, so copy or save it again"
            )
        check_slice(path, width)
        file.seek(0)
        count, step = size // row_bytes, max(1, VALUES_AT_A_TIME // width)
        for start in range(0, count, step):
            rows = np.frombuffer(file.read(step * row_bytes), "<i4").reshape(-1, width + 1)
            if len(odd := np.flatnonzero(rows[:, 0] != width)):
                raise InputError(
                    f"{path}, row {start + odd[0]} (from 0): {rows[odd[0], 0]} numbers, not "
                    f"{width}; save descriptors of one length"
                )
            values = rows.view("<f4")[:, 1:].copy()
            check_finite(path, values, 0, start)
            yield place(values, axes, (count, width), 0, start)


def place(
    piece: NDArray[Any], axes: str, shape: tuple[int, ...], axis: int, start: int
) -> Descriptors:
    """Turn a piece of an array, from `start` along `axis`, into descriptors with positions.

    Each descriptor lies at the centre of its cell.
    """
    dtype = np.float32 if np.can_cast(piece.dtype, np.float32) else np.float64
    values = np.ascontiguousarray(np.moveaxis(piece, axes.index("c"), -1), dtype=dtype)
    grid, others = values.shape[:-1], axes.replace("c", "")
    known = [letter for letter in _POSITION_AXES if letter in axes]
    positions = np.empty((math.prod(grid), len(known)), np.float32)
    if known and len(positions):
        cells = np.indices(grid, sparse=True)
        for column, letter in enumerate(known):
            centres = cells[others.index(letter)] + 0.5 + (start if letter == axes[axis] else 0)
            positions[:, column] = np.broadcast_to(centres, grid).ravel()
    return Descriptors(
        {_CHANNEL: values.reshape(len(positions), values.shape[-1])},
        positions,
        "".join(_POSITION_AXES[letter] for letter in known),
        tuple(float(shape[axes.index(letter)]) for letter in known),
    )


def _without_rows(axes: str) -> Descriptors:
    """Return an empty batch, for a file that does not say how long its descriptors are."""
    axes = "nc" if axes == "c" else axes
    shape = (0,) * len(axes)
    return place(np.empty(shape, np.float32), axes, shape, 0, 0)


def check_axes(axes: str) -> str:
    """Check the letters of the axes, and return them in lower case, so that "T,C" is "tc"."""
    letters = "".join(filter(str.isalnum, axes.lower()))
    used = set(letters)
    distinct = len(used) == len(letters) and used <= set("cthwn")
    if not distinct or "c" not in used or ("h" in used) != ("w" in used):
        raise InputError(
            f"axes {axes!r}: give each axis its own letter, as in tc or chw, with one c, and h "
            f"and w together ({_LEGEND})"
        )
    return letters


def fit_shape(path: Path, shape: Shape, axes: str) -> Shape:
    """Return the shape without its leading batch axes of 1."""
    fitted = _without_batch(shape, len(axes))
    if len(fitted) != len(axes):
        raise InputError(
            f"{path}: shape {shape} does not fit the axes {axes!r}; give --axes one letter for "
            "each axis, and save all files alike"
        )
    return fitted


def infer_axes(shapes: dict[Path, Shape]) -> str:
    """Return the only axes that fit every file's shape, with descriptors of one length in all."""
    rank = max(len(_without_batch(shape, 2)) for shape in shapes.values())
    fitted = {path: _without_batch(shape, rank) for path, shape in shapes.items()}
    first = next(iter(shapes))
    if odd := [path for path, shape in fitted.items() if len(shape) != len(fitted[first])]:
        raise _mismatch(shapes, first, odd[0])
    lengths = list(zip(*fitted.values(), strict=True))
    readings = [axes for axes in _CANDIDATES.get(rank, ()) if _is_plausible(axes, lengths)]
    if rank == 2 and not readings:
        odd = [path for path, shape in fitted.items() if shape[1] != fitted[first][1]]
        raise _mismatch(shapes, first, odd[0])
    if len(readings) == 1 or rank == 2:  # rows are descriptors, unless the shapes rule it out
        return readings[0]
    raise InputError(
        f"{first}: shape {shapes[first]} does not show what its axes are; name them with --axes, "
        f"such as {_EXAMPLES.get(rank, 'ntchw')} ({_LEGEND})"
    )


def _is_plausible(axes: str, lengths: list[Shape]) -> bool:
    """Return whether the axes fit. `lengths` holds each axis's length in every file."""
    along = dict(zip(axes, lengths, strict=True))
    varies = {axis: len(set(values)) > 1 for axis, values in along.items()}
    # Maps are square, or follow their pictures' sizes both ways. Tokens × time do neither.
    map_like = "h" not in axes or along["h"] == along["w"] or (varies["h"] and varies["w"])
    return map_like and not varies["c"]


def _without_batch(shape: Shape, rank: int) -> Shape:
    while len(shape) > rank and shape[0] == 1:
        shape = shape[1:]
    return shape


def _mismatch(shapes: dict[Path, Shape], first: Path, other: Path) -> InputError:
    return InputError(
        f"{other}: shape {shapes[other]} does not go with {shapes[first]} in {first}; extract all "
        "files in the same way"
    )
