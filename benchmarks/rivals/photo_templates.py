"""Template matching in photos: the mean of scikit-image's `match_template` over the examples."""

import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps
from skimage.feature import match_template, peak_local_max

from unburst.datasets import BoxDetection, Recording
from unburst.datasets.annotations import Found
from unburst.reference.types import Floats

from .thresholds import label_by_label, validate

_MOST_CANDIDATES = 2000


def match_boxes(photo: Recording) -> list[Found]:
    """All candidates in the photo that holds the examples. Those that reach 0 are reported."""
    with Image.open(photo.path) as picture:
        pixels = np.asarray(ImageOps.exif_transpose(picture).convert("RGB"), np.float64)
    return label_by_label(functools.partial(_find, pixels), [photo])


def _find(pixels: Floats, label: str, train: Sequence[Recording]) -> tuple[list[Found], float]:
    [photo] = train
    boxes = np.array([box.window for box in photo.events]).round().clip(0).astype(int)
    places = [np.s_[top:bottom, left:right] for left, top, right, bottom in boxes]
    maps = np.array([_correlation(pixels, pixels[its]) for its in places])
    is_other = np.ones(maps.shape, bool)
    for its, place in zip(is_other, places, strict=True):
        its[place] = False
    size = np.median(boxes[:, 2:] - boxes[:, :2], axis=0)

    def peaks(scores: Floats) -> list[Found]:
        apart = max(round(size.min() / 3), 1)
        rows = peak_local_max(scores, apart, exclude_border=False, num_peaks=_MOST_CANDIDATES)
        corners = np.hstack([rows[:, ::-1] - size / 2, rows[:, ::-1] + size / 2])
        table = np.column_stack([corners, scores[tuple(rows.T)]])
        return [BoxDetection(photo.name, label, *row) for row in table.tolist()]

    # An example's own template would match it perfectly.
    held_out = (maps * is_other).sum(axis=0) / is_other.sum(axis=0).clip(1)
    return peaks(maps.mean(axis=0)), validate(peaks(held_out), train).threshold


def _correlation(pixels: Floats, template: Floats) -> Floats:
    """In colour, with the template centred on each pixel."""
    margins = [(side // 2, (side - 1) // 2) for side in template.shape[:2]]
    padded = np.pad(pixels, [*margins, (0, 0)], "reflect")
    return np.asarray(match_template(padded, template)[..., 0])
