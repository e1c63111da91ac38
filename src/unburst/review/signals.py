"""A stretch of a sensor log or a pose track as lanes of curves."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datasets.tables.channels import points_among
from ..media.excerpts import Excerpt
from ..reference.types import Floats

_FULL_DETAIL_CHANNELS, _FEWEST_POINTS = 24, 100  # more channels get fewer points each
_AXIS = re.compile(r"(.*?)[_ .-]?([xyz])(_?\(.*\))?")  # acc_x, and acceleration_x_(m/s^2)
_GAP_PERIODS = 5


class Lane(NamedTuple):
    """Channels that share a scale. `columns` has their numbers, by the names of their lines."""

    name: str
    columns: dict[str, int]


def curves(excerpt: Excerpt, channels: Sequence[str], view: float, points: int) -> dict[str, Any]:
    """Draw all channels as `lanes`, at `times` that count from the excerpt's first.

    A curve has about this many `points` in `view` seconds. In a pose track, the first two lanes
    hold the x and the y of its points.
    """
    pose = pose_lanes(channels)
    points = max(min(points, points * _FULL_DETAIL_CHANNELS // len(channels)), _FEWEST_POINTS)
    times, values = _thinned(*excerpt, view / points, keep_peaks=not pose)
    taken = {column for lane in pose for column in lane.columns.values()}
    others = {column: name for column, name in enumerate(channels) if column not in taken}
    return {
        "times": _rounded(times - times[0], view / 10),
        "lanes": [_drawn(lane, values) for lane in (*pose, *_by_axis(others))],
    }


def pose_lanes(channels: Sequence[str]) -> list[Lane]:
    """Return an x and a y lane if most channels are tracked points, and otherwise none.

    Three axes are a sensor's, unless the names show a body, which is then seen along z.
    """
    points, column = points_among(channels), {name: n for n, name in enumerate(channels)}
    if not any(each.is_body_part for each in points):
        points = [each for each in points if each.column("z") not in column]
    if len(points) < 2 or 4 * len(points) <= len(channels):
        return []
    return [Lane(axis, {each.name: column[each.column(axis)] for each in points}) for axis in "xy"]


def _thinned(
    times: Floats, values: Floats, spacing: float, *, keep_peaks: bool
) -> tuple[Floats, Floats]:
    """Return samples that are about `spacing` seconds apart, with a NaN in each gap in time."""
    period = float(np.median(np.diff(times))) if len(times) > 1 else spacing
    step = math.ceil(spacing / period)
    if step < 2 or not keep_peaks:
        times, values = times[::step], values[::step]
    else:
        firsts = np.arange(0, len(times), 2 * step)
        extremes = [each.reduceat(values, firsts) for each in (np.fmin, np.fmax)]
        middles = np.minimum(firsts + step, len(times) - 1)
        # Each pair of extremes keeps its order in time, or a slope would look like a saw.
        falls = values[firsts] > values[middles]
        pairs = np.where(falls, extremes[::-1], extremes)
        values = pairs.swapaxes(0, 1).reshape(-1, values.shape[1])
        times = times[np.column_stack([firsts, middles]).ravel()]
    gaps = 1 + np.flatnonzero(np.diff(times) > _GAP_PERIODS * step * period)
    return np.insert(times, gaps, times[gaps]), np.insert(values, gaps, np.nan, axis=0)


def _by_axis(channels: dict[int, str]) -> list[Lane]:
    """Put the x, y and z of one sensor into one lane, and each other channel into its own."""
    lanes: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for column, name in channels.items():
        match = _AXIS.fullmatch(name)
        lane, line = (match[1] + (match[3] or ""), match[2]) if match else (name, "")
        if not name or line in lanes[lane]:
            lane, line = name or f"channel {column}", ""
        lanes[lane][line] = column
    # A name such as "humidity" only seems to end in an axis, so a lone line keeps its full name.
    return [
        Lane(name, lines) if len(lines) > 1 else Lane(channels[column] or name, {"": column})
        for name, lines in lanes.items()
        for column in list(lines.values())[:1]
    ]


def _drawn(lane: Lane, values: Floats) -> dict[str, Any]:
    its = values[:, [*lane.columns.values()]]
    scale = float(np.nanmax(its) - np.nanmin(its)) or abs(float(np.nanmax(its)))
    lines = zip(lane.columns, its.T, strict=True)
    return {
        "name": lane.name,
        "lines": [{"name": name, "values": _rounded(line, scale)} for name, line in lines],
    }


def _rounded(values: Floats, scale: float) -> list[float | None]:
    """Round to a thousandth of the scale, which keeps a page small."""
    decimals = 3 - math.floor(math.log10(scale or 1))
    return [None if math.isnan(value) else round(value, decimals) for value in values.tolist()]
