"""Pose tracks: the HDF5 files of SLEAP and DeepLabCut, and tables with a row for each animal.

h5py reads the files. pandas.read_hdf would unpickle parts of them, which can run any code.
"""

import json
import pickletools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..runtime.errors import InputError
from ..runtime.extras import require
from .csv_rows import normalize
from .samples import Rows, SampleSource, explained, rows_at_a_time

_SLEAP_AXES = ("frame", "track", "node", "xy")


# Gives a table's rows of these columns, with the name of each row's animal.
AnimalRows: TypeAlias = Callable[[Sequence[str]], Iterator[tuple[Rows, list[str]]]]


def side_by_side(table: SampleSource, read: AnimalRows) -> SampleSource:
    """Give each animal its own columns, so that a frame has one row. Other tables pass through."""
    names: set[str] = set()
    frame, present, most, has_repeats = -np.inf, [""], 0, False
    for rows, animals in read(table.columns[:1]):
        for time, animal in zip(rows.times.tolist(), animals, strict=True):
            if time == frame:
                has_repeats = True
            else:
                frame, present = time, []
            if animal in present:
                raise untracked(table, time)
            if animal:
                present.append(animal)
            most = max(most, len(present))
        names.update(filter(None, animals))
    if not has_repeats or not names:
        return table
    if len(names) > most:
        raise InputError(
            f"{table.name}: {len(names)} tracks, but at most {most} in one frame; join the pieces "
            "of each animal's track in the tracker, and export it again"
        )
    return _SideBySide(table, read, sorted(names))


def untracked(table: SampleSource, time: float) -> InputError:
    return InputError(
        f"{table.name}: several rows have frame {time * (table.rate or 1):.0f}, and no track tells "
        "them apart; track the animals, or give each its own columns"
    )


class _SideBySide(SampleSource):
    """A table in which each animal has its own columns. Rows without a track are left out."""

    counts_frames = True

    def __init__(self, table: SampleSource, read: AnimalRows, animals: list[str]) -> None:
        self.name, self.rate, self._table, self._read = table.name, table.rate, table, read
        self._numbers = {name: n for n, name in enumerate(animals)}
        self._prefixes = [f"{normalize(name)}_" for name in animals] if animals[1:] else [""]
        self.columns = tuple(prefix + name for prefix in self._prefixes for name in table.columns)

    def signals(self) -> list[str]:
        signals = self._table.signals()
        return [prefix + name for prefix in self._prefixes for name in signals]

    def chunks(self, channels: Sequence[str] | None = None) -> Iterator[Rows]:
        chosen = self.find(channels)
        last = Rows(np.empty(0), np.empty((0, len(chosen))))  # the next block may add to its frame
        for rows, animals in self._read(self._table.columns):
            held = len(last.times)
            times, frame = np.unique(np.append(last.times, rows.times), return_inverse=True)
            wide = np.full((len(times), len(self._numbers) + 1, rows.values.shape[1]), np.nan)
            wide[frame[held:], [self._numbers.get(name, -1) for name in animals]] = rows.values
            values = wide.reshape(len(times), -1)[:, chosen]
            values[:held] = np.fmax(values[:held], last.values)
            if len(times) > 1:
                yield Rows(times[:-1], values[:-1])
            last = Rows(times[-1:], values[-1:])
        yield last


def track_frames(path: Path) -> Iterator[Any]:
    """Yield an HDF5 file's tracks as DataFrames, with the columns of the tool's CSV export."""
    require("pose")
    import h5py

    with (
        explained(path, "not a readable HDF5 file"),
        path.open("rb") as raw,
        h5py.File(raw) as file,
    ):
        tables = [each for each in file.values() if "pandas_type" in each.attrs]
        if "node_names" in file and "tracks" in file:
            yield from _sleap_analysis(file)
        elif "instances" in file and "frames" in file:
            yield from _sleap_project(path, file)
        elif len(tables) == 1:
            yield from _deeplabcut(path, tables[0])
        else:
            raise _no_tracks(path)


def _no_tracks(path: Path) -> InputError:
    return InputError(f"{path}: holds no tracks of SLEAP or DeepLabCut; export its table as CSV")


def _pieces(length: int, width: int) -> Iterator[slice]:
    step = rows_at_a_time(width)
    return (slice(first, first + step) for first in range(0, length, step))


def _deeplabcut(path: Path, group: Any) -> Iterator[Any]:
    """Read DeepLabCut's one block of numbers, in either of pandas' two layouts."""
    import pandas as pd

    labels = []
    if "table" in group and group["table"].dtype.names == ("index", "values_block_0"):
        index, values = group["table"].fields("index"), group["table"].fields("values_block_0")
        labels = _tuples_in(group["table"].attrs["values_block_0_kind"])
    elif "block0_items_level0" in group and "axis1" in group and group.attrs["nblocks"] == 1:
        index, values = group["axis1"], group["block0_values"]
        levels = [
            group[f"block0_items_level{n}"][()][group[f"block0_items_label{n}"][()]]
            for n in range(group.attrs["block0_items_nlevels"])
        ]
        labels = [tuple(name.decode() for name in its) for its in zip(*levels, strict=True)]
    if not labels or labels[0][-1] not in ("x", "y", "likelihood") or index[:1].dtype.kind != "i":
        raise _no_tracks(path)
    names = ["_".join(label[1:]) for label in labels]  # without the scorer
    for rows in _pieces(len(index), len(names)):
        yield pd.DataFrame(values[rows], pd.Index(index[rows], name="frame"), names)


def _tuples_in(pickled: bytes) -> list[tuple[str, ...]]:
    """List the tuples of names in a pickle, by going through its codes without running any."""
    remembered: dict[object, str] = {}
    tuples, names, last = [], [], ""
    for code, argument, _ in pickletools.genops(bytes(pickled)):
        if code.name in ("UNICODE", "STRING", "GET"):
            last = remembered[argument] if code.name == "GET" else str(argument)
            names.append(last)
        elif code.name == "PUT":
            remembered[argument] = last
        elif code.name == "TUPLE":
            tuples.append(tuple(names))
            names = []
    return tuples


def _sleap_analysis(file: Any) -> Iterator[Any]:
    """Read an analysis file: one array of coordinates, with NaN where an animal is absent."""
    axes = ["track", "xy", "node", "frame"]
    if "dims" in file["tracks"].attrs:
        axes = json.loads(file["tracks"].attrs["dims"])
    elif not file.attrs.get("transpose", True):
        axes = ["frame", "node", "xy", "track"]

    def part(name: str, its_axes: list[str], frames: slice) -> Any:
        values = file[name][tuple(frames if axis == "frame" else slice(None) for axis in its_axes)]
        return values.transpose([its_axes.index(axis) for axis in _SLEAP_AXES if axis in its_axes])

    nodes = [name.decode() for name in file["node_names"]]
    tracks = np.array([name.decode() for name in file.get("track_names", ())] or [""])
    length = file["tracks"].shape[axes.index("frame")]
    for frames in _pieces(length, 3 * len(nodes) * len(tracks)):
        points = part("tracks", axes, frames)
        if "point_scores" in file:
            scores = part("point_scores", [axis for axis in axes if axis != "xy"], frames)
            points = np.concatenate([points, scores[..., None]], axis=3)
        frame, track = np.nonzero(np.isfinite(points[..., 0]).any(axis=2))
        yield _sleap_rows(frames.start + frame, tracks[track], nodes, points[frame, track])


def _sleap_project(path: Path, file: Any) -> Iterator[Any]:
    """Read a project, which has a table each of frames, their instances, and their points."""
    metadata, frames = json.loads(file["metadata"].attrs["json"]), file["frames"][()]
    if len(set(frames["video"])) > 1 or len(metadata["skeletons"]) != 1:
        raise InputError(
            f"{path}: a project of several videos or skeletons; export an analysis file for each"
        )
    skeleton = metadata["skeletons"][0].get("nx_graph", metadata["skeletons"][0])
    nodes = [metadata["nodes"][node["id"]]["name"] for node in skeleton["nodes"]]
    tracks = np.array([*(json.loads(each)[1] for each in file["tracks_json"]), ""])  # -1 is none
    instances = file["instances"][()]
    by_id = frames[np.argsort(frames["frame_id"])]
    frame = by_id["frame_idx"][np.searchsorted(by_id["frame_id"], instances["frame_id"])]
    # An instance that a person placed replaces the prediction for its track.
    is_predicted = instances["instance_type"] == 1
    slots = frame.astype(np.int64) * len(tracks) + instances["track"]
    kept = np.flatnonzero(~(is_predicted & np.isin(slots, slots[~is_predicted])))
    kept = kept[np.argsort(frame[kept], kind="stable")]
    for piece in _pieces(len(kept), 3 * len(nodes)):
        rows = kept[piece]
        points = np.ones((len(rows), len(nodes), 3))
        for table, its in (("pred_points", is_predicted[rows]), ("points", ~is_predicted[rows])):
            if its.any():
                places = instances["point_id_start"][rows[its]].astype(np.int64)[:, None]
                places = places + np.arange(len(nodes))
                found = file[table][places.min() : places.max() + 1][places - places.min()]
                for axis, name in enumerate(("x", "y", "score")[: 2 + (table == "pred_points")]):
                    points[its, :, axis] = np.where(found["visible"], found[name], np.nan)
        yield _sleap_rows(frame[rows], tracks[instances["track"][rows]], nodes, points)


def _sleap_rows(frames: Any, tracks: Any, nodes: list[str], points: Any) -> Any:
    """Return a row for each animal in each frame, from points (rows, nodes, x y and score)."""
    import pandas as pd

    names = [f"{node}.{axis}" for node in nodes for axis in ("x", "y", "score")[: points.shape[2]]]
    index = pd.MultiIndex.from_arrays([tracks, frames], names=["track", "frame_idx"])
    return pd.DataFrame(points.reshape(len(points), len(names)), index, names)
