"""Pictures, their descriptors, and vocabularies that were fitted to those."""

import functools

import cv2
import numpy as np

from unburst.features.sift import DenseSift
from unburst.learning.vocabulary import fit_centers, fit_mixture, fit_projection
from unburst.media.base import Frame
from unburst.reference.types import Floats, Mixture
from unburst.runtime.progress import Progress

from .data import real_data

_PICTURES, _DESCRIPTORS, _DIMENSIONS, _TO_FIT = 50, 100_000, 64, 25_000


@functools.cache
def pictures() -> list[Frame]:
    """Gray photos of about 300 × 250 pixels from Scene-15, or clouds of that size."""
    if folder := real_data("scene15"):
        paths = sorted(folder.glob("train/*/*.jpg"))
        chosen = paths[:: len(paths) // _PICTURES][:_PICTURES]
        return [np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in chosen]
    noise = np.random.default_rng(0).integers(0, 256, (_PICTURES, 25, 30), np.uint8)
    return [np.asarray(cv2.resize(n, (300, 250), interpolation=cv2.INTER_CUBIC)) for n in noise]


@functools.cache
def descriptors() -> Floats:
    """Dense RootSIFT after PCA, in random order: (100,000, 64) float32."""
    rng = np.random.default_rng(0)
    sets = (DenseSift().describe_gray(picture / 255)[0] for picture in pictures())
    # A component would shrink onto the flat patches, and then the peers fail in float32.
    sets = (each[np.count_nonzero(each, axis=1) > 64] for each in sets)
    sift = np.concatenate([rng.choice(each, _DESCRIPTORS // _PICTURES, False) for each in sets])
    rng.shuffle(sift)
    return fit_projection(sift[:_TO_FIT], _DIMENSIONS).apply(sift).astype(np.float32)


@functools.cache
def mixture(components: int) -> Mixture:
    """In float32, so that the peers need not work in float64."""
    fitted = fit_mixture(descriptors()[:_TO_FIT], components, 0, Progress(False))
    return Mixture(*(values.astype(np.float32) for values in fitted))


@functools.cache
def centers(words: int) -> Floats:
    return fit_centers(descriptors()[:_TO_FIT], words, 0, Progress(False)).astype(np.float32)


def generated(count: int, d: int, components: int, distance: float) -> tuple[Floats, Mixture]:
    """float32 samples of a mixture whose means lie about this many deviations from the origin."""
    rng, step = np.random.default_rng(0), distance / d**0.5
    weights, means = rng.dirichlet(np.full(components, 5)), rng.normal(0, step, (components, d))
    deviations = np.exp(rng.normal(0, min(step / 4, 0.15), means.shape)).astype(np.float32)
    k, x = rng.choice(components, count, p=weights), rng.standard_normal((count, d), np.float32)
    x *= deviations[k]
    x += means.astype(np.float32)[k]
    return x, Mixture(weights, means, deviations**2)
