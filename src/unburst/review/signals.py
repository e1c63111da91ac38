"""Stretches of a sequence as lanes of curves, and as moving points if it tracks a pose."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datasets.tables.channels import points_among
from ..media.base import Media
from ..media.excerpts import excerpts
from ..reference.types import Floats
from .contexts import Clip, Stretch, pace_for

_POINTS = 400  # of a curve in one view
_MOST_LANES, _MOST_PARTS = 8, 40
_AXIS = re.compile(r"(.*?)[_ .-]?([xyz])(_?\(.*\))?")  # acc_x, and acceleration_x_(m/s^2)
_GAP_PERIODS = 5


class Lane(NamedTuple):
    """Channels that share a scale, by the names of their lines."""

    name: str
    columns: dict[str, int]


def signal_clips(media: Media, parts: Sequence[Stretch]) -> Iterator[tuple[int, Clip]]:
    """Of many channels, each clip has those that stir most in it."""
    pose = _pose_lanes(media.channels)
    thin = {
        number: _thinned(times, values, parts[number].shortest_view, is_pose=bool(pose))
        for number, (times, values) in excerpts(media, [part.span for part in parts])
        if len(times)
    }
    if not thin:
        return
    lanes = pose or _by_axis(media.channels)
    whole = _ranges(np.concatenate([values for _, values in thin.values()]))
    for number, (times, values) in thin.items():
        stir = np.ptp(_ranges(values), axis=0) / np.maximum(np.ptp(whole, axis=0), 1e-300)
        liveliest = np.argsort([-stir[[*lane.columns.values()]].max() for lane in lanes])
        view = parts[number].shortest_view
        clip = {
            "start": times[0],
            "times": _rounded(times - times[0], view / 10),
            "lanes": [_drawn(lanes[n], values, whole) for n in sorted(liveliest[:_MOST_LANES])],
        }
        yield number, clip | ({"isPose": True, "pace": pace_for(view)} if pose else {})


def curve(name: str, times: Floats, values: Floats) -> Clip:
    """One lane with one line, whose times count from its clip's start."""
    lane = _drawn(Lane(name, {"": 0}), values[:, None], _ranges(values[:, None]))
    return {"times": _rounded(times, times.max(initial=0) / 10), "lanes": [lane]}


def _thinned(times: Floats, values: Floats, view: float, *, is_pose: bool) -> tuple[Floats, Floats]:
    """Few enough samples to draw, with their peaks, and with a NaN in each gap in time."""
    period = float(np.median(np.diff(times))) if len(times) > 1 else view
    step = math.ceil(view / period / _POINTS)
    if is_pose or step < 2:
        times, values = times[::step], values[::step]
    else:
        firsts = np.arange(0, len(times), 2 * step)
        extremes = [each.reduceat(values, firsts) for each in (np.fmin, np.fmax)]
        middles = np.minimum(firsts + step, len(times) - 1)
        # In the order in which they come, or a slope would look like a saw.
        falls = values[firsts] > values[middles]
        pairs = np.where(falls, extremes[::-1], extremes)
        values = pairs.swapaxes(0, 1).reshape(-1, values.shape[1])
        times = times[np.column_stack([firsts, middles]).ravel()]
    gaps = 1 + np.flatnonzero(np.diff(times) > _GAP_PERIODS * step * period)
    return np.insert(times, gaps, times[gaps]), np.insert(values, gaps, np.nan, axis=0)


def _pose_lanes(channels: Sequence[str]) -> list[Lane]:
    """An x and a y lane if most channels are points, and otherwise none.

    Three axes are a sensor's, unless the names show a body, which is then seen along z.
    """
    points, column = points_among(channels), {name: n for n, name in enumerate(channels)}
    if not any(each.is_body_part for each in points):
        points = [each for each in points if each.column("z") not in column]
    if len(points) < 2 or 4 * len(points) <= len(channels):
        return []
    shown = points[:_MOST_PARTS]
    return [Lane(axis, {each.name: column[each.column(axis)] for each in shown}) for axis in "xy"]


def _by_axis(channels: Sequence[str]) -> list[Lane]:
    lanes: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(channels):
        match = _AXIS.fullmatch(name)
        lane, line = (match[1] + (match[3] or ""), match[2]) if match else (name, "")
        if not name or line in lanes[lane]:
            lane, line = name or f"channel {column}", ""
        lanes[lane][line] = column
    # A lone name that ends like an axis, such as "humidity", has none.
    return [
        Lane(name, lines) if len(lines) > 1 else Lane(channels[column] or name, {"": column})
        for name, lines in lanes.items()
        for column in list(lines.values())[:1]
    ]


def _ranges(values: Floats) -> Floats:
    """(2, C): each channel's least and greatest, or 0 if it has no value."""
    return np.nan_to_num([each.reduce(values, initial=np.nan) for each in (np.fmin, np.fmax)])


def _drawn(lane: Lane, values: Floats, whole: Floats) -> dict[str, Any]:
    columns = [*lane.columns.values()]
    low, high = float(whole[0, columns].min()), float(whole[1, columns].max())
    lines = [
        {"name": name, "values": _rounded(values[:, column], high - low)}
        for name, column in lane.columns.items()
    ]
    return {"name": lane.name, "range": (low, high), "lines": lines}


def _rounded(values: Floats, scale: float) -> list[float | None]:
    """To a thousandth of the scale, which keeps the page small."""
    decimals = 3 - math.floor(math.log10(scale or 1))
    return [None if math.isnan(value) else round(value, decimals) for value in values.tolist()]
