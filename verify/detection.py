"""Properties of the Localizer's steps, which may use float32 whatever the domain's type."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from .. import reference
from ..reference.detection import climb, parts_score
from ..reference.types import Floats, Ints
from .domain import Domain
from .registry import holds_for
from .scores import windows_of
from .strategies import VectorsCase, grids, numbers, vectors_cases
from .subject import Subject, require, shaped
from .tolerances import rounding


class LabelsCase(NamedTuple):
    mass: Floats  # (*grid, K)
    cell_vectors: Floats
    shares: Floats  # (P, 2D)
    w: Floats  # (C, P, F)
    prior: Floats  # (C, *sizes)
    start: Ints  # (W, D), no larger than those sizes
    stop: Ints
    label: Ints


@st.composite
def labels_cases(draw: st.DrawFn, domain: Domain) -> LabelsCase:
    """Draw cells, classifiers and windows. Numbers are multiples of 1/64, so sums are exact."""

    def coarse(shape: tuple[int, ...], low: float, high: float) -> Floats:
        return np.round(64 * draw(numbers(shape, low, high))) / 64

    grid = draw(grids(domain))
    grid = (*grid[:-1], grid[-1] * draw(st.sampled_from([1, 1, 6])))  # long windows take long steps
    components, block, labels, parts = (draw(st.integers(1, 3)) for _ in range(4))
    mass = coarse((*grid, components), -1, 3).clip(0) * (coarse((*grid, 1), -1, 3) > 0)
    vectors = coarse((*mass.shape, block), -2, 2) * (mass > 0)[..., None]
    low = coarse((parts, len(grid)), -0.5, 1)
    shares = np.hstack([low, low + coarse(low.shape, 0.125, 1)])
    largest = np.subtract(grid, draw(st.integers(0, 2))).clip(1).tolist()
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    size = random.integers(0, largest, (draw(st.integers(1, 40)), len(grid))) + 1
    start = random.integers(0, grid - size + 1)
    w, prior = coarse((labels, parts, components * block), -1, 1), coarse((labels, *largest), -1, 1)
    windows = start, start + size, random.integers(0, labels, len(start))
    return LabelsCase(mass, vectors.reshape(*grid, -1), shares, w, prior, *windows)


def _single(subject: Subject, terms: int) -> float:
    return rounding(replace(subject.domain, dtype="float32", extreme=False), terms)


@holds_for(vectors_cases, "window_vectors", cost=2)
def window_vectors_equal_reference(subject: Subject, case: VectorsCase) -> None:
    arguments = case.cell_vectors, *windows_of(case.cell_vectors.shape[:-1])
    found, expected = subject.window_vectors(*arguments), reference.window_vectors(*arguments)
    subject.close("the vector", found, expected, _single(subject, len(case.w)), np.abs(expected))


@holds_for(labels_cases, "window_thumbnails", cost=2)
def thumbnails_equal_reference(subject: Subject, case: LabelsCase) -> None:
    arguments, count = _picture_and_windows(case), len(case.label)
    options: dict[str, Any] = {"size": 1 + count % 5, "context": (0.0, 0.25, 1.5)[count % 3]}
    options = subject.domain.restrict(options)
    found = subject.window_thumbnails(*arguments, **options)
    expected = reference.window_thumbnails(*arguments, **options)
    allowed = _single(subject, arguments[0].size)
    subject.close("the sample", found, expected, allowed, 1 + np.abs(arguments[0]).max())


@holds_for(labels_cases, "window_thumbnails")
def a_thumbnail_keeps_its_windows_mean(subject: Subject, case: LabelsCase) -> None:
    picture, start, stop = _picture_and_windows(case)
    found = np.asarray(subject.window_thumbnails(picture, start, stop))
    means = found.reshape(len(start), -1, picture.shape[-1]).mean(axis=1)
    expected = reference.window_sums(picture, start, stop) / (stop - start).prod(axis=1)[:, None]
    allowed = _single(subject, picture.size)
    subject.close("the mean", means, expected, allowed, 1 + np.abs(picture).max())


def _picture_and_windows(case: LabelsCase) -> tuple[Floats, Ints, Ints]:
    """Return the case's vectors as a picture on at most two axes, and its windows on those."""
    picture = case.cell_vectors[0] if case.cell_vectors.ndim > 3 else case.cell_vectors
    return picture, case.start[:, -2:], case.stop[:, -2:]


@holds_for(labels_cases, "propose_windows", cost=2)
def proposals_are_the_windows_above_the_floor(subject: Subject, case: LabelsCase) -> None:
    """A window that scores within rounding of its label's floor may be proposed or not."""
    w, bias = case.w[:, 0], case.prior.reshape(len(case.w), -1)[:, 0]
    arguments = case.mass, case.cell_vectors, w, bias, case.start, case.stop
    floor, always = float(case.shares[0, 0]), len(case.start) % 4
    scores = np.full((len(case.start), len(w)), -np.inf)
    every = reference.propose_windows(*arguments, always=len(scores))
    scores[every.row, every.label] = every.score
    row, label, score = map(
        np.asarray, subject.propose_windows(*arguments, floor=floor, always=always)
    )
    require(np.all(np.diff(row * len(w) + label) > 0), "pairs must come once, by window and label")
    require(np.isfinite(scores[row, label]).all(), "a window without mass is proposed")
    allowed = _single(subject, w.shape[1])
    gross = 1 + np.linalg.norm(w) * math.sqrt(case.mass[..., 0].size)
    subject.close("the score", score, scores[row, label], allowed, gross)
    floors = np.sort(scores, axis=0)[::-1][:always].min(axis=0, initial=floor)
    problem = "a window that scores {high} is proposed, though the floor is {low}"
    subject.at_most(problem, floors[label], scores[row, label], allowed, gross)
    counts = np.bincount(label, minlength=len(w))
    require(np.all(counts >= min(always, len(set(every.row)))), f"the labels get only {counts}")
    scores[row, label] = -np.inf
    row, label = np.nonzero(scores > -np.inf)
    problem = "a window that scores {low} is left out, though the floor is {high}"
    subject.at_most(problem, scores[row, label], floors[label], allowed, gross)


@holds_for(labels_cases, "climb_windows", cost=4)
def climbs_follow_the_exact_score(subject: Subject, case: LabelsCase) -> None:
    """Rounding decides near-ties, so the climb is retraced with the implementation's scores."""
    _, vectors, shares, w, prior, *windows = case
    starts, moves = [each[:2] for each in windows], len(case.label) % 8
    found = subject.climb_windows(vectors, shares, w, prior, *starts, moves=moves)
    keys = list(map(tuple, np.column_stack([found.start, found.stop, found.label]).tolist()))
    given = dict(zip(keys, shaped("score", found.score, (len(keys),)), strict=True))
    allowed, way = _single(subject, w[0].size), []
    for first, last, c in zip(*starts, strict=True):

        def score(start: Ints, stop: Ints, c: int = c) -> float:
            size, name = stop - start, f"the window from {start} to {stop}"
            outside = (start < 0) | (stop > vectors.shape[:-1])
            if np.any(outside | (size < 1) | (size > prior.shape[1:])):
                return -math.inf
            require((key := (*start, *stop, c)) in given, f"{name} is not tried")
            expected = parts_score(vectors, shares, w[c], start, stop) + prior[c, *size - 1]
            subject.close(f"the score of {name}", given[key], expected, allowed, 1 + abs(w).sum())
            return float(given[key])

        way += [(*start, *stop, c) for (start, stop), _ in climb(score, (first, last), moves)]
    require(keys == way, f"{len(keys)} windows are met, which are not the {len(way)} on the way")


@holds_for(labels_cases, "suppress_windows", cost=2)
def suppression_equals_reference(subject: Subject, case: LabelsCase) -> None:
    """The cases have many tied scores, and ends that are fractional or negative."""
    count = len(case.label)
    arguments = case.start / 4 - 1, case.stop / 4 - 1, case.label, np.resize(case.w, count)
    options = {
        "max_overlap": (0.0, 0.25, 0.625, 1.0)[count % 4],
        "max_covered": (1.0, 0.5, 0.75)[count % 3],
    }
    options = subject.domain.restrict(options)
    found = subject.suppress_windows(*arguments, **options)
    expected = reference.suppress_windows(*arguments, **options)
    require(np.array_equal(found.row, expected.row), f"it keeps {found.row}, not {expected.row}")
    allowed, ends = _single(subject, count), [found.start, found.stop]
    subject.close("the mean end", ends, expected[1:], allowed, case.stop.max())
