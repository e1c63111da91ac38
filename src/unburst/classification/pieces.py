"""Classifying a stream, one piece of fixed length after another."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..datasets.descriptors import Descriptors
from ..features.base import in_frames
from ..media.base import Media
from ..reference.types import Floats
from .model import ClassModel


def score_pieces(
    model: ClassModel, media: Media, batches: Iterator[Descriptors], seconds: float
) -> Iterator[tuple[float, float, Floats]]:
    """The start, end and scores of each piece that has descriptors."""
    for number, its in itertools.groupby(_numbered(batches, media, seconds), lambda pair: pair[0]):
        if held := [model.layout.check(media.name, b) for _, b in its if len(b.positions)]:
            start = media.start + number * seconds
            end = min(start + seconds, media.end)
            piece = Media(name=media.name, start=start, end=end, rate=media.rate, size=media.size)
            yield round(start, 6), round(end, 6), model.scores(in_frames(held, piece))


def _numbered(
    batches: Iterator[Descriptors], media: Media, seconds: float
) -> Iterator[tuple[int, Descriptors]]:
    for found in batches:
        numbers = (found.on("t")[:, 0] - media.start) // seconds
        for number in np.unique(numbers):
            yield int(number), found.take(numbers == number)
        if found.reached > -math.inf:
            yield int((found.reached - media.start) // seconds), found.take(slice(0))
