"""What follows from the annotations alone: which labels share a view, and the sizes in it."""

import functools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ...datasets import Dataset, Event
from ...datasets.annotations import Axes, Band, is_ambiguous, is_difficult
from ...datasets.reading import Reading
from ...features import Extractor, Scale, Trajectories, usual_views
from ...features.base import Example
from ...features.network import with_network
from ...learning.inputs import Input, choose_extractor, fitting, training_kind
from ...media.base import Media
from ...reference.types import Floats
from ...runtime.errors import InputError, warn
from ...runtime.progress import Progress
from .. import paper
from ..annotations import check_time_unit, open_annotated, with_labels
from ..grid import Cells, sizes
from ..memory import check_header_length, check_training
from .excerpts import in_excerpts
from .recipe import Recipe

# By the number of axes: cells in a short event, and at most in a long one.
_CELLS_PER_SHORT = {1: 8, 2: 8, 3: 4}
_MOST_CELLS_PER_LONG = {1: 2048, 2: 64, 3: 32}
# In a view, the longest label is at most so many of the shortest, and likewise for their bands.
_LENGTHS_IN_A_VIEW, _BANDS_IN_A_VIEW = 6, 2
FILLS = 0.9  # an event that takes this much of its file is a clip or a crop


class Plan(NamedTuple):
    """One view of some labels, as it is settled before any descriptor is extracted."""

    inputs: list[Input]  # with the events of these labels only
    labels: tuple[str, ...]
    extractor: Extractor
    cells: Cells
    bands: tuple[Band, ...] = ()


def plan_views(
    recipe: Recipe,
    data: Dataset,
    axes: Axes,
    reading: Reading,
    progress: Progress,
    *,
    apart: bool = True,
) -> list[list[Plan]]:
    """For each group of labels, the views to choose from. Unless `apart`, there is one group."""
    if recipe.preset and axes != "t":
        raise InputError("the preset oneata searches in time only; leave it out for boxes")
    kind, reading = training_kind(data.recordings, recipe.extractor, reading, axes)
    check = functools.partial(check_header_length, _longest(data))
    inputs, labels = _learnable(open_annotated(data, axes, kind, reading, progress, check=check))
    if "t" in axes:
        check_time_unit(inputs, data.name)
    extractor, media = choose_extractor(inputs, kind, (), recipe.extractor)
    is_saved = extractor.kind != kind
    if recipe.preset and extractor == Trajectories() and not is_saved:
        extractor = paper.trajectories(media)
    extractor = with_network(recipe.network, extractor, media, bool(recipe.extractor))
    bands = {} if is_saved else _bands(extractor, inputs, labels, media)
    apart = apart and extractor.fits_each_label and not (recipe.preset or is_saved)
    plans = []
    for group in group_labels(inputs, labels, bands) if apart else [labels]:
        own_bands = tuple(bands[label] for label in group if bands)
        scale, cells = measure(examples_in(inputs, group), axes, own_bands)
        if is_saved:
            views = [extractor.adapted(media, None)]
        elif recipe.extractor:
            views = extractor.views(media, scale)
        else:
            views = usual_views(extractor, media, scale)
        reported = tuple(map(_rounded, own_bands))
        plan = Plan(with_labels(inputs, group), group, extractor, cells, reported)
        views = views[:1] if recipe.preset else views
        plans.append([_checked(plan._replace(extractor=each), media, recipe) for each in views])
    return plans


def _learnable(inputs: list[Input]) -> tuple[list[Input], tuple[str, ...]]:
    """Without the labels that have only difficult boxes, and the other labels."""
    events = [event for recording, _ in inputs for event in recording.events]
    labels = {event.label for event in events if not is_difficult(event)}
    for label in sorted({event.label for event in events if not is_ambiguous(event)} - labels):
        warn(f"every box of {label!r} is marked difficult, so it is not learned")
    rejected = {row.label for recording, _ in inputs for row in recording.rejected}
    for label in sorted(rejected - labels - {""}):
        warn(f"no row says yes to {label!r}, so it is not learned")
    return with_labels(inputs, labels), tuple(sorted(labels))


def _longest(data: Dataset) -> float:
    """The seconds of the longest event in time, or 0 if files may be read in excerpts."""
    if any(each.partial for each in data.recordings):
        return 0.0
    events = (e for each in data.recordings for e in each.events if isinstance(e, Event))
    return max((event.end - event.start for event in events), default=0.0)


def _bands(
    extractor: Extractor, inputs: Sequence[Input], labels: Sequence[str], media: Sequence[Media]
) -> dict[str, Band]:
    """Of every label, or of none."""
    usable = [each for each in inputs if each.media.kind == extractor.kind]
    bands = {label: extractor.band_of(media, examples_in(usable, [label])) for label in labels}
    return {label: band for label, band in bands.items() if band} if all(bands.values()) else {}


def _rounded(band: Band) -> Band:
    """To the fifth digit of its width, for people to read."""
    low, high = band
    digits = 4 - math.floor(math.log10(high - low))
    return round(low, digits), round(high, digits)


def _checked(plan: Plan, media: Sequence[Media], recipe: Recipe) -> Plan:
    """With cells that suit its extractor. Refuses files that would not fit it, or the memory."""
    extractor = plan.extractor
    if recipe.preset:
        cells = paper.cells(extractor, media, examples_in(plan.inputs, plan.labels))
    else:
        cells = fit_cells(plan.cells, extractor, media)
    fitting(plan.inputs, extractor)
    # Where a cell without descriptors means stillness, nothing can be left unread.
    if cells.axes == "t" and not extractor.empty_is_still:
        plan = plan._replace(inputs=in_excerpts(plan.inputs, cells))
    components, dimensions = recipe.sizes(extractor)
    dimensions = min(dimensions, extractor.row_parts.length or dimensions)
    check_training(plan.inputs, cells, components, dimensions)
    return plan._replace(cells=cells)


def examples_in(inputs: Sequence[Input], labels: Collection[str]) -> list[Example]:
    return [Example(media, e) for its, media in inputs for e in its.events if e.label in labels]


def group_labels(
    inputs: Sequence[Input], labels: Sequence[str], bands: dict[str, Band]
) -> list[tuple[str, ...]]:
    """Labels share a view if their events are alike in length, and lie in much the same band."""
    lengths = {
        label: np.median([np.ptp(event.window) for _, event in examples_in(inputs, [label])])
        for label in labels
    }

    def is_alike(group: list[str]) -> bool:
        own = [lengths[label] for label in group]
        if max(own) > _LENGTHS_IN_A_VIEW * min(own):
            return False
        edges = np.array([bands[label] for label in group if bands])
        return not bands or bool(np.ptp(edges) <= _BANDS_IN_A_VIEW * np.diff(edges).min())

    groups: list[list[str]] = []
    for label in sorted(labels, key=lengths.__getitem__):
        if fitting := [group for group in groups if is_alike([*group, label])]:
            fitting[0].append(label)
        else:
            groups.append([label])
    return sorted(tuple(sorted(group)) for group in groups)


def measure(pairs: Sequence[Example], axes: Axes, bands: Sequence[Band]) -> tuple[Scale, Cells]:
    """How small the events are, and the cells that they would like."""
    extents = sizes(np.array([event.window for _, event in pairs]))
    labels = np.array([event.label for _, event in pairs])
    seconds = side = small = short = 0.0
    relative = "x" in axes
    if "t" in axes:
        short, seconds = _short_and_cell(extents[:, 0], labels, len(axes))
    if "x" in axes:
        pixels = np.sqrt(extents[:, -2:].prod(axis=1))
        shares = pixels / [media.side for media, _ in pairs]
        # Pixels are the unit if boxes are crops, or are clearly more alike in pixels.
        relative = axes == "txy" or bool(
            np.median(shares) ** 2 < FILLS and np.log(pixels).std() >= 0.8 * np.log(shares).std()
        )
        small, side = _short_and_cell(shares if relative else pixels, labels, len(axes))
    band = (float(np.min(bands)), float(np.max(bands))) if bands else None
    return Scale(short, small, relative, band, pairs), Cells(axes, seconds, side, relative)


def fit_cells(cells: Cells, extractor: Extractor, media: Sequence[Media]) -> Cells:
    """No finer than the descriptors lie, and a whole number of their periods long."""
    if cells.seconds and (period := extractor.period):
        cells = cells._replace(seconds=max(round(cells.seconds / period), 1) * period)
    if cells.side:
        least = [
            extractor.least_cell(each) / (each.side if cells.relative else 1) for each in media
        ]
        cells = cells._replace(side=max(cells.side, float(np.median(least))))
    return cells


def _short_and_cell(lengths: Floats, labels: Floats, axes: int) -> tuple[float, float]:
    """A short event is the 10th percentile, or the median of the label with the shortest."""
    medians = [np.median(lengths[labels == label]) for label in np.unique(labels)]
    short = min(np.quantile(lengths, 0.1), min(medians))
    long = max(np.quantile(lengths, 0.9), max(medians))
    return float(short), float(
        max(short / _CELLS_PER_SHORT[axes], long / _MOST_CELLS_PER_LONG[axes])
    )
