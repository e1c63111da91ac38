"""Descriptors from sound: patches of a spectrogram, relative to the sound around them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage, sparse

from ..datasets.descriptors import Descriptors
from ..datasets.errors import InputError, whole_number
from ..fast.threads import parallel_map, pieces
from ..media.audio import Sound
from ..reference import checks
from ..reference.types import Floats, Ints
from .base import Extractor, Scale, saved_scale, working_rate

Frames: TypeAlias = NDArray[Any]  # float32, mostly time × bands

_LEAST_BANDS, _MOST_BANDS = 8, 96
_WINDOWS_PER_EVENT, _STEPS_PER_EVENT = 8, 24  # in a short one
_CYCLES_PER_WINDOW = 256  # of the band's top, for whole files
_LEAST_WINDOW, _SURVEY_WINDOW, _MOST_WINDOW = 32, 4096, 2**21  # samples
_USABLE = 0.45  # of the sample rate: above it, recorders and resamplers fade out
_SILENT = np.float32(1e-30)
_FFT_VALUES, _LEAST_BATCH = 2**17, 32

# In steps. What is steady for _BACKGROUND steps is background.
_BACKGROUND, _EVENT_PATCH = 32 * _STEPS_PER_EVENT + 1, np.arange(-5, 6, 2)
_EVENT_REACH, _TEXTURE_REACH = _BACKGROUND + 40, 104  # the farthest that a descriptor looks
_STEPS_PER_PART = 2 * _EVENT_REACH


@dataclass(frozen=True)
class Spectrogram(Extractor):
    """The power in bands from `low` to `high` Hz, within `window` seconds, every `step` seconds.

    Settings that are 0 follow from the training data. Each file is analysed at its own sample
    rate, and only ratios of nearby powers enter a descriptor, so neither rate nor gain matters.
    """

    name: ClassVar[str] = "spectrogram"
    kind: ClassVar[str] = "sound"

    window: float = 0.0
    step: float = 0.0
    low: float = 0.0
    high: float = 0.0
    bands: int = 48  # fewer if the window cannot tell as many apart
    texture: bool = False  # for whole files, whose class may be a steady sound

    def __post_init__(self) -> None:
        whole_number("bands", self.bands, _LEAST_BANDS, _MOST_BANDS)
        for name in ("window", "step", "low", "high"):
            checks.number(name, getattr(self, name), 0, 1e30)

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        return super().from_settings(saved)._checked()

    def _checked(self) -> Self:
        window = saved_scale("window", self.window)
        checks.number("step", self.step, window / 4, window)
        low = checks.number("low", self.low, 0.5 / window)
        checks.number("high", self.high, low + self.bands / window, _MOST_WINDOW / window)
        if not isinstance(self.texture, bool):
            raise TypeError(f"texture must be true or false, got {self.texture!r}")
        return self

    def adapted(self, media: Sequence[Sound], scale: Scale | None) -> Self:
        rates = [sound.rate for sound in media]
        rate, task = working_rate(rates), replace(self, texture=scale is None)
        seconds = scale.seconds if scale else float(np.median([s.duration for s in media])) / 4
        window = min(self.window or seconds / _WINDOWS_PER_EVENT, _MOST_WINDOW / max(rates))
        window, low, high = max(window, _LEAST_WINDOW / rate), self.low, self.high
        if not (low and high):
            brief = window if scale else min(window, _SURVEY_WINDOW / rate)
            top = min(high or math.inf, _USABLE * rate)
            survey = replace(task, bands=_MOST_BANDS)._fitted(brief, brief, low, top)
            lowest, highest = _active_band(media, survey)
            low, high = low or lowest, high or highest
        if scale is None and not self.window:
            window = min(window, _CYCLES_PER_WINDOW / high)
        step = self.step or window * (_WINDOWS_PER_EVENT / _STEPS_PER_EVENT if scale else 1 / 2)
        return task._fitted(window, step, low, high)._checked()

    def _fitted(self, window: float, step: float, low: float, high: float) -> Self:
        """With a band that is wide enough for the window, and bands that it can tell apart."""
        high = max(high, (_LEAST_BANDS + 3) / window)
        low = max(min(low, high - (_LEAST_BANDS + 2) / window), 0.5 / window)
        bands = min(int((high - low) * window) - 1, self.bands)
        return replace(self, window=window, step=step, low=low, high=high, bands=bands)

    def check(self, media: Sound) -> None:
        if media.rate < 2 * self.high:
            raise InputError(
                f"{media.name}: {media.rate:g} samples a second hold no sound above "
                f"{media.rate / 2:g} Hz, but the model listens up to {self.high:.0f} Hz; record at "
                f"{math.ceil(2 * self.high)} or more, or train on sound of this rate"
            )
        if self.window * media.rate > 8 * _MOST_WINDOW:
            raise InputError(
                f"{media.name}: {media.rate:g} samples a second are too many for a model of sounds "
                f"this slow; save a copy at {math.ceil(self.high / _USABLE)}"
            )

    def extract(self, media: Sound) -> Iterator[Descriptors]:
        return self.resume(media, 0)

    def resume(self, media: Sound, part: int) -> Iterator[Descriptors]:
        self.check(media)
        wanted = max(part * _STEPS_PER_PART - math.ceil(self.margin / self.step) - 1, 0)
        start = max(wanted - self._reach, 0)
        for first, power, rows in _in_context(
            self.powers(media, start), self._reach, wanted - start
        ):
            first += start
            if self.texture:  # padding with silence says nothing of a class
                rows = rows[((first + rows) % 2 == 0) & (power[rows].max(axis=1) > _SILENT)]
            times = (first + rows) * self.step + self.margin
            reached = times[-1] if len(times) else -math.inf
            yield Descriptors(self._describe(power, rows), times[:, None], "t", reached=reached)

    def _describe(self, power: Frames, rows: Ints) -> dict[str, Frames]:
        return (_texture if self.texture else _against_background)(power, rows)

    @property
    def widths(self) -> dict[str, int]:
        found = self._describe(np.ones((1, self.bands), np.float32), np.arange(1))
        return {name: x.shape[1] for name, x in found.items()}

    @property
    def period(self) -> float:
        return (1 + self.texture) * self.step

    @property
    def margin(self) -> float:
        return self.window / 2

    @property
    def delay(self) -> float:
        return (self._reach + _LEAST_BATCH) * self.step + self.window

    @property
    def part(self) -> float:
        return _STEPS_PER_PART * self.step

    @property
    def part_cost(self) -> float:
        return 0.06

    @property
    def _reach(self) -> int:
        return _TEXTURE_REACH if self.texture else _EVENT_REACH

    def __str__(self) -> str:
        return (
            f"sound from {self.low:.0f} to {self.high:.0f} Hz in {self.bands} bands, with a window "
            f"of {1000 * self.window:.4g} ms every {1000 * self.step:.4g} ms"
        )

    @property
    def edges(self) -> Floats:
        """Band i rises from edge i to edge i + 1, and falls to edge i + 2.

        They are spaced by equal ratios, but no closer than the window can tell apart.
        """
        closest = self.low + np.arange(self.bands + 2) / self.window
        return np.maximum(np.geomspace(self.low, self.high, self.bands + 2), closest)

    def powers(self, sound: Sound, first: int = 0) -> Iterator[Frames]:
        """The spectrogram from this step on. Channels add their power: mixing may cancel it."""
        length = round(self.window * sound.rate)
        size = fft.next_fast_len(length, real=True)
        hann = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2 / length
        hertz = fft.rfftfreq(size, 1 / sound.rate)
        hertz, taper = hertz[hertz <= self.edges[-1]], hann.astype(np.float32)
        bands = (np.interp(hertz, three, [0, 1, 0]) for three in sliding_window_view(self.edges, 3))
        # Unlike a dense product, a sparse one rounds alike however many windows come at once.
        bank = sparse.vstack([sparse.csr_array([np.float32(w / w.sum())]) for w in bands])

        def power(x: Frames) -> Frames:
            x -= x.mean(axis=2, keepdims=True)
            x *= taper
            spectra = fft.rfft(x, size)[..., : len(hertz)]
            return np.transpose(bank @ (spectra.real**2 + spectra.imag**2).sum(axis=0).T)

        for batches in _windows(sound, length, self.step * sound.rate, first):
            yield np.vstack([power(x) for x in batches])


def _against_background(power: Frames, rows: Ints) -> dict[str, Frames]:
    """How far each band rises above its steady noise. All such noise then looks the same."""
    # An opening follows the noise's dips, which reach about a quarter of its mean.
    noise = 4 * ndimage.grey_opening(_smooth(power, 4), (_BACKGROUND, 1), mode="mirror")
    loudest, smooth = _loudest(power - noise, _STEPS_PER_EVENT), _smooth(power, 1)
    # A sound's faint parts are cut off, since they would show in a quiet recording only.
    clear = np.log(np.maximum(smooth / (3 * noise + 1e-2 * loudest), 1))
    # This keeps sounds that are hardly above the noise. It is a half in digital silence too.
    share = (smooth + 1e-6 * loudest) / (smooth + noise + 2e-6 * loudest)
    level = np.log(power[rows] / _loudest(power, _STEPS_PER_EVENT)[rows] + 1e-2)
    return {
        "rise": _patches(clear + share / 2, rows, _EVENT_PATCH),
        "spectrum": _pooled(level, 12),  # for events so long and steady that they pass for noise
    }


def _texture(power: Frames, rows: Ints) -> dict[str, Frames]:
    """Several short views. A Fisher vector of each does better than one of a large patch."""
    level = np.log(power / _loudest(power, 64) + 1e-6)
    contours = [_patches(band[:, None], rows, np.arange(-4, 5)) for band in _pooled(level, 4).T]
    blurred = [level, _smooth(level, 1, axis=1), _smooth(level, 4, axis=1)]
    ripples = [blurred[0] - blurred[1], blurred[1] - blurred[2]]
    return {
        "spectrum": _patches(_pooled(level, 24), rows, np.arange(-1, 2)),
        "patch": _patches(_pooled(level, 8), rows, np.arange(-2, 3)),
        "slow patch": _patches(_smooth(_pooled(level, 6), 2), rows, np.arange(-24, 25, 4)),
        "loudness": _patches(_pooled(level, 1), rows, np.arange(-12, 13)),
        "contours": np.hstack([x - x[:, 4:5] for x in contours]),
        "modulation": _strengths(_by_speed(_pooled(level, 8))[:-1], 8, 3)[rows],
        "ripple": _strengths([part for x in ripples for part in _by_speed(x)], 4, 1.5)[rows],
    }


def _by_speed(x: Frames) -> list[Frames]:
    """Parts that add up to x, from the one that changes fastest to the slowest."""
    slower = [x, *(_smooth(x, steps) for steps in (1, 3, 9))]
    return [*(a - b for a, b in itertools.pairwise(slower)), slower[-1]]


def _strengths(parts: list[Frames], bands: int, steps: float) -> Frames:
    return np.log(_smooth(np.hstack([_pooled(x**2, bands) for x in parts]), steps) + 1e-3)


def _smooth(x: Frames, width: float, axis: int = 0) -> Frames:
    return np.asarray(ndimage.gaussian_filter1d(x, width, axis, mode="mirror", truncate=3))


def _loudest(power: Frames, steps: int) -> Frames:
    return ndimage.maximum_filter1d(power.max(axis=1, initial=_SILENT), 2 * steps + 1)[:, None]


def _pooled(x: Frames, most: int) -> Frames:
    """The means of groups of neighbouring bands."""
    ends = np.linspace(0, x.shape[1], min(most, x.shape[1]) + 1).astype(int)
    return np.add.reduceat(x, ends[:-1], axis=1) / np.diff(ends).astype(np.float32)


def _patches(x: Frames, rows: Ints, offsets: Ints) -> Frames:
    picked = x.take(rows[:, None] + offsets, axis=0, mode="clip")
    return picked.reshape(len(rows), len(offsets) * x.shape[1])


def _active_band(media: Sequence[Sound], survey: Spectrogram) -> tuple[float, float]:
    """From the lowest frequency at which sounds stand out to the highest, with a margin.

    A band is held against its rivals, one or two octaves away. So a few faint bats count beside
    loud wind, but a click or a weak overtone does not widen the band.
    """
    edges = survey.edges
    apart = np.abs(np.abs(np.log2(edges[1:-1, None] / edges[1:-1])) - 1.5) < 0.5

    def rivals(x: Frames) -> Frames:
        return np.transpose([x[:, far].max(axis=1, initial=0) for far in apart])

    def count(sound: Sound) -> Ints:
        """For each band, the frames in which it leads its rivals, and in which it is near them."""
        frames = itertools.chain.from_iterable(survey.powers(sound))
        counts = np.zeros((2, survey.bands), int)
        while block := list(itertools.islice(frames, 1024)):
            power = _smooth(np.array(block), 1.5)
            noise = np.quantile(power, 0.25, axis=0)
            if survey.texture:  # a steady tone or hiss counts too, if it rises above other bands
                noise = ndimage.grey_opening(noise, (survey.bands // 3 | 1,))
            excess = power - 8 * noise
            heard = excess > 1e-7 * _loudest(power, 4)
            counts[0] += (heard & (excess > 4 * rivals(power))).sum(axis=0)
            counts[1] += (heard & (excess > rivals(excess) / 20)).sum(axis=0)
        return counts

    held = [sound for sound in media if sound.rate >= 2 * survey.high]
    leading, near = np.sum(list(parallel_map(count, held)), axis=0)
    if not len(active := np.flatnonzero((leading >= 3) | (near > near.max() / 10))):
        return survey.low, survey.high
    return float(edges[active[0]] / 1.25), min(float(1.25 * edges[active[-1] + 2]), survey.high)


def _windows(sound: Sound, length: int, hop: float, done: int) -> Iterator[Iterator[Frames]]:
    """For each chunk, the windows that it completes, in batches of channels × windows × samples.

    Window k begins at the sample nearest to k × `hop`. The first is number `done`.
    """
    held: list[Frames] = []
    first = end = round(done * hop)
    for chunk in filter(len, sound.chunks(first)):
        held.append(chunk.T)
        end += len(chunk)
        if end < round(done * hop) + length:
            continue
        samples = np.hstack(held)
        starts = np.rint(np.arange(done, (end - length) / hop + 2) * hop).astype(int)
        starts = starts[starts + length <= end] - first
        views = sliding_window_view(samples, length, axis=1)
        batches = pieces(len(starts), _FFT_VALUES // (length * len(samples)))
        yield (np.ascontiguousarray(views[:, starts[batch]]) for batch in batches)
        done += len(starts)
        held, first = [samples[:, starts[-1] :]], first + int(starts[-1])


def _in_context(
    blocks: Iterable[Frames], reach: int, done: int
) -> Iterator[tuple[int, Frames, Ints]]:
    """The number of a first frame, frames, and the rows that are new and have their context.

    That is `reach` frames on each side, or as many as the recording has. Rows begin at `done`.
    """
    held, first = None, 0
    for block in blocks:
        held = block if held is None else np.concatenate([held, block])
        if (ready := len(held) - reach) >= done + _LEAST_BATCH:
            yield first, held, np.arange(done, ready)
            dropped = max(ready - reach, 0)
            held, first, done = held[dropped:], first + dropped, ready - dropped
    if held is not None:
        yield first, held, np.arange(done, len(held))
