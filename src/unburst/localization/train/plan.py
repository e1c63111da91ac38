"""What is settled before any descriptor is extracted: which labels share a view, and its sizes."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...datasets import Dataset, Event
from ...datasets.annotations import Axes, Band, is_ambiguous, is_difficult
from ...datasets.reading import Reading
from ...features import Extractor, Scale, usual_views
from ...features.base import Example, check_extractor
from ...features.network import refuse_beside_preset, with_network
from ...learning.inputs import Input, choose_extractor, training_kind, usable_inputs
from ...media.base import Media
from ...reference.types import Floats
from ...runtime.errors import InputError, PathLike, warn, whole_number
from ...runtime.progress import Progress
from .. import paper
from ..annotations import check_time_unit, open_annotated, with_labels
from ..grid import CellSize, sizes
from ..limits import Limits
from ..memory import check_header_length, check_training
from .files import choose_excerpts

# By the number of axes, a short event spans this many cells, and a long one at most this many.
_CELLS_PER_SHORT = {1: 8, 2: 8, 3: 4}
_MOST_CELLS_PER_LONG = {1: 2048, 2: 64, 3: 32}
# Labels share a view if their lengths, and their bands, differ by no more than these factors.
_LENGTH_FACTOR, _BAND_FACTOR = 6, 2
CUT_OUT_SHARE = 0.9  # a file that is this full of one event is a clip or a crop of it


@dataclass(frozen=True)
class EventRecipe:
    """A Localizer's settings. Sizes that are None come from the preset or the extractor."""

    preset: str | None = None
    components: int | None = None
    dimensions: int | None = None
    seed: int = 0
    extractor: Extractor | None = None
    network: PathLike | None = None

    def __post_init__(self) -> None:
        if self.preset not in (None, "oneata"):
            raise InputError(f"preset must be oneata for events, got {self.preset!r}")
        refuse_beside_preset(self.preset, self.network)
        check_extractor(self.extractor)
        for name in ("components", "dimensions"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, 1, 4096))
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0, 2**32 - 1))

    def sizes(self, extractor: Extractor) -> tuple[int, int]:
        """Return the vocabulary's components and dimensions."""
        if self.preset:
            return self.components or paper.COMPONENTS, self.dimensions or paper.DIMENSIONS
        return self.components or extractor.components, self.dimensions or extractor.dimensions

    def limits(self, event_sizes: list[Floats]) -> Limits:
        """Return the sizes of window to search for, given those of each label's events."""
        return paper.limits(len(event_sizes)) if self.preset else Limits.around(event_sizes)


class ViewPlan(NamedTuple):
    """One way to describe the training files for a group of labels."""

    inputs: list[Input]  # with the events of these labels only
    labels: tuple[str, ...]
    extractor: Extractor
    cells: CellSize
    bands: tuple[Band, ...] = ()


def plan_views(
    recipe: EventRecipe,
    data: Dataset,
    axes: Axes,
    reading: Reading,
    progress: Progress,
    *,
    one_group: bool = False,
) -> list[list[ViewPlan]]:
    """Open the files, group the labels, and list for each group the views to choose from."""
    if recipe.preset and axes != "t":
        raise InputError("the preset oneata searches in time only; leave it out for boxes")
    kind, reading = training_kind(data.recordings, recipe.extractor, reading, axes)
    inputs = open_annotated(data, axes, kind, reading, progress, check=_length_check(data))
    labels = _learnable_labels(inputs)
    inputs = with_labels(inputs, labels)
    if "t" in axes:
        check_time_unit(inputs, data.name)

    extractor, media = choose_extractor(inputs, kind, (), recipe.extractor)
    is_extracted = extractor.kind != kind  # the files come from `unburst extract`
    if recipe.preset and kind == "video" and not recipe.extractor:
        extractor = paper.trajectories(media)
    extractor = with_network(recipe.network, extractor, media, bool(recipe.extractor))
    bands = {} if is_extracted else _bands(extractor, inputs, labels, media)
    groups = [labels]
    if extractor.fits_each_label and not (one_group or recipe.preset or is_extracted):
        groups = group_labels(inputs, labels, bands)

    plans = []
    for group in groups:
        group_bands = [bands[label] for label in group] if bands else []
        scale, cells = _scale_and_cells(_events_of(inputs, group), axes, group_bands)
        if is_extracted:
            views = [extractor.adapted(media, None)]
        elif recipe.extractor:
            views = extractor.views(media, scale)
        else:
            views = usual_views(extractor, media, scale)
        if recipe.preset:
            views = views[:1]
        reported = tuple(map(_round_band, group_bands))
        plan = ViewPlan(with_labels(inputs, group), group, extractor, cells, reported)
        plans.append([_complete(plan._replace(extractor=view), media, recipe) for view in views])
    return plans


def _learnable_labels(inputs: list[Input]) -> tuple[str, ...]:
    """Return the labels that have an event to learn from, and warn of the others."""
    events = [event for recording, _ in inputs for event in recording.events]
    labels = {event.label for event in events if not is_difficult(event)}
    for label in sorted({event.label for event in events if not is_ambiguous(event)} - labels):
        warn(f"every box of {label!r} is marked difficult, so it is not learned")
    rejected = {row.label for recording, _ in inputs for row in recording.rejected}
    for label in sorted(rejected - labels - {""}):
        warn(f"no row says yes to {label!r}, so it is not learned")
    return tuple(sorted(labels))


def _length_check(data: Dataset) -> Callable[[Media], None]:
    """Return a function that refuses a file whose header shows it too long to train on."""
    events = (e for recording in data.recordings for e in recording.events if isinstance(e, Event))
    longest = max((event.end - event.start for event in events), default=0.0)
    in_excerpts = {recording.path for recording in data.recordings if recording.partial}
    return lambda media: None if media.path in in_excerpts else check_header_length(longest, media)


def _events_of(inputs: Sequence[Input], labels: Collection[str]) -> list[Example]:
    return [Example(media, e) for file, media in inputs for e in file.events if e.label in labels]


def _bands(
    extractor: Extractor, inputs: Sequence[Input], labels: Sequence[str], media: Sequence[Media]
) -> dict[str, Band]:
    """Return the band of each label, or nothing unless every label has one."""
    usable = [each for each in inputs if each.media.kind == extractor.kind]
    bands = {label: extractor.band_of(media, _events_of(usable, [label])) for label in labels}
    return {label: band for label, band in bands.items() if band} if all(bands.values()) else {}


def _round_band(band: Band) -> Band:
    """Round both edges to five digits of the band's width, for people to read."""
    low, high = band
    digits = 4 - math.floor(math.log10(high - low))
    return round(low, digits), round(high, digits)


def group_labels(
    inputs: Sequence[Input], labels: Sequence[str], bands: dict[str, Band]
) -> list[tuple[str, ...]]:
    """Group the labels whose events are alike in length and lie in much the same band."""
    lengths = {
        label: np.median([np.ptp(event.window) for _, event in _events_of(inputs, [label])])
        for label in labels
    }

    def are_alike(group: list[str]) -> bool:
        medians = [lengths[label] for label in group]
        if max(medians) > _LENGTH_FACTOR * min(medians):
            return False
        if not bands:
            return True
        edges = np.array([bands[label] for label in group])
        return bool(np.ptp(edges) <= _BAND_FACTOR * np.diff(edges).min())

    groups: list[list[str]] = []
    for label in sorted(labels, key=lengths.__getitem__):
        if suitable := [group for group in groups if are_alike([*group, label])]:
            suitable[0].append(label)
        else:
            groups.append([label])
    return sorted(tuple(sorted(group)) for group in groups)


def _scale_and_cells(
    events: Sequence[Example], axes: Axes, bands: Sequence[Band]
) -> tuple[Scale, CellSize]:
    """Measure how small the events are, and derive the size of a cell from that."""
    extents = sizes(np.array([event.window for _, event in events]))
    labels = np.array([event.label for _, event in events])
    short = seconds = small = side = 0.0
    relative = False
    if "t" in axes:
        short, seconds = _short_and_cell(extents[:, 0], labels, len(axes))
    if "x" in axes:
        pixels = np.sqrt(extents[:, -2:].prod(axis=1))
        shares = pixels / [media.side for media, _ in events]
        are_crops = np.median(shares) ** 2 >= CUT_OUT_SHARE
        are_alike_in_pixels = np.log(pixels).std() < 0.8 * np.log(shares).std()
        relative = axes == "txy" or not (are_crops or are_alike_in_pixels)
        small, side = _short_and_cell(shares if relative else pixels, labels, len(axes))
    band = (float(np.min(bands)), float(np.max(bands))) if bands else None
    return Scale(short, small, relative, band, events), CellSize(axes, seconds, side, relative)


def _short_and_cell(lengths: Floats, labels: Floats, axes: int) -> tuple[float, float]:
    """Return the length of a short event and that of a cell.

    A short event is the 10th percentile of all, or the lowest median of a label if that is less.
    """
    medians = [np.median(lengths[labels == label]) for label in np.unique(labels)]
    short = min(np.quantile(lengths, 0.1), min(medians))
    long = max(np.quantile(lengths, 0.9), max(medians))
    cell = max(short / _CELLS_PER_SHORT[axes], long / _MOST_CELLS_PER_LONG[axes])
    return float(short), float(cell)


def _complete(plan: ViewPlan, media: Sequence[Media], recipe: EventRecipe) -> ViewPlan:
    """Adapt the cells to the extractor, choose excerpts, and refuse what exceeds memory."""
    extractor = plan.extractor
    if recipe.preset:
        cells = paper.cells(extractor, media, _events_of(plan.inputs, plan.labels))
    else:
        cells = _cells_for(extractor, plan.cells, media)
    inputs = usable_inputs(plan.inputs, extractor)
    # Where a cell without descriptors means stillness, an unread part would look still.
    if cells.axes == "t" and not extractor.empty_is_still:
        inputs = choose_excerpts(inputs, cells)
    components, dimensions = recipe.sizes(extractor)
    dimensions = min(dimensions, extractor.row_parts.length or dimensions)
    check_training(inputs, cells, components, dimensions)
    return plan._replace(inputs=inputs, cells=cells)


def _cells_for(extractor: Extractor, cells: CellSize, media: Sequence[Media]) -> CellSize:
    """Make cells last a whole number of the extractor's periods, and no finer than its grid."""
    if cells.seconds and (period := extractor.period):
        cells = cells._replace(seconds=max(round(cells.seconds / period), 1) * period)
    if cells.side:
        least = [extractor.least_cell(m) / (m.side if cells.relative else 1) for m in media]
        cells = cells._replace(side=max(cells.side, float(np.median(least))))
    return cells
