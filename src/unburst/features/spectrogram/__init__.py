"""Descriptors from sound: patches of a spectrogram, relative to the sound around them."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ...datasets.annotations import Band, Recording
from ...datasets.descriptors import Descriptors
from ...fast.threads import parallel_map
from ...media.audio import Sound
from ...reference import checks
from ...reference.types import Floats, Ints
from ...runtime.errors import InputError, whole_number
from ...runtime.progress import Progress
from ..base import Example, Extractor, Scale, saved_scale, working_rate
from . import local_patches, spectra
from .band import band_of_examples
from .powers import LEAST_BATCH, SILENT, USABLE, Bands, Frames, in_context, sliding_windows

_LEAST_BANDS, _MOST_BANDS, _MOST_WINDOW = 6, 96, 2**21  # the window in samples
_STEPS_PER_PART = 2 * spectra.RISE_REACH
# These settings are for events.
_STEPS_IN_A_SHORT_ONE, _MOST_STEPS_IN_A_USUAL_ONE = 10, 16
_STEPS_PER_WINDOW, _LEAST_EVENT_WINDOW, _EVENT_BANDS = 3, 8, 24
_BANDS_PER_BIN, _EVEN_BINS = 1.5, 4  # a window of T seconds has a bin every 1 / T Hz
_BAND_MARGIN = 0.15  # of the examples' band, on each side
_UNLIKE_DB = 6.0
# These settings are for whole files.
_WINDOWS_PER_FILE, _CYCLES_PER_WINDOW = 32, 256  # cycles of the band's top
_LEAST_WINDOW, _SURVEY_WINDOW, _LEAST_TEXTURE_BANDS = 32, 4096, 8


@dataclass(frozen=True)
class Spectrogram(Extractor):
    """The power in bands from `low` to `high` Hz, within `window` seconds, every `step` seconds.

    Settings that are 0 follow from the training data. Each file is analysed at its own sample
    rate, and only ratios of nearby powers enter a descriptor, so neither rate nor gain matters.
    """

    name: ClassVar[str] = "spectrogram"
    kind: ClassVar[str] = "sound"
    components: ClassVar[int] = 24
    dimensions: ClassVar[int] = 16
    fits_each_label: ClassVar[bool] = True

    window: float = 0.0
    step: float = 0.0
    low: float = 0.0
    high: float = 0.0
    bands: int = 48  # fewer if the window cannot tell as many apart, and 24 at most for events
    texture: bool = False  # for whole files, whose class may be a steady sound
    contrast: str = ""  # for events: "peaks" or "background". Models of format 4 have neither
    # These are the lowest and highest background of the training files in each band, in dB.
    backgrounds: tuple[tuple[float, ...], ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        whole_number("bands", self.bands, _LEAST_BANDS, _MOST_BANDS)
        for name in ("window", "step", "low", "high"):
            checks.number(name, getattr(self, name), 0, 1e30)
        if self.contrast not in ("", *local_patches.CONTRASTS):
            raise InputError(f"contrast must be peaks or background, got {self.contrast!r}")

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        return super().from_settings(saved)._checked()

    def _checked(self) -> Self:
        window = saved_scale("window", self.window)
        checks.number("step", self.step, window / 4, window)
        low = checks.number("low", self.low, 0 if self.contrast else 0.5 / window)
        least_width = self.bands / window / (2 if self.contrast else 1)
        checks.number("high", self.high, low + least_width, _MOST_WINDOW / window)
        if not isinstance(self.texture, bool) or (self.texture and self.contrast):
            raise TypeError(f"texture must be true or false, got {self.texture!r}")
        if self.backgrounds and checks.floats("dB", self.backgrounds).shape != (2, self.bands):
            raise ValueError("its backgrounds do not fit its bands")
        return self

    def adapted(self, media: Sequence[Sound], scale: Scale | None) -> Self:
        if scale is None:
            return self._for_whole_files(media)
        return self.for_events([sound.rate for sound in media], step_for(scale), scale.band)

    def views(self, media: Sequence[Sound], scale: Scale) -> list[Extractor]:
        contrasts = [self.contrast] if self.contrast else local_patches.CONTRASTS
        own = self.adapted(media, scale)
        return [replace(own, contrast=each) for each in contrasts]

    def band_of(self, media: Sequence[Sound], examples: Sequence[Example]) -> Band:
        top = self.high or USABLE * working_rate([sound.rate for sound in media])
        if self.low >= top:
            raise InputError(f"low must be below {top:g} Hz, got {self.low:g}; give a lower one")
        low, high = band_of_examples(examples, top)
        return (max(low, self.low), high) if self.low < high else (self.low, top)

    def for_events(self, rates: list[float], step: float, band: Band | None = None) -> Self:
        """Return settings for events in this band. `step` is used unless one was given."""
        rate = working_rate(rates)
        window = self.window or _STEPS_PER_WINDOW * (self.step or step)
        window = max(min(window, _MOST_WINDOW / max(rates)), _LEAST_EVENT_WINDOW / rate)
        top = self.high or USABLE * rate
        low, high = band or (0.0, top)
        least_width = _LEAST_BANDS / _BANDS_PER_BIN / window
        margin = max(_BAND_MARGIN * (high - low), (least_width - (high - low)) / 2)
        high = self.high or min(max(high + margin, self.low + least_width), top)
        high = max(high, _LEAST_BANDS / 1.9 / window)
        low = max(min(self.low or low - margin, high - least_width), 0.0)
        bands = min(int((high - low) * window * _BANDS_PER_BIN), self.bands, _EVENT_BANDS)
        return replace(
            self,
            window=window,
            step=self.step or window / _STEPS_PER_WINDOW,
            low=low,
            high=high,
            bands=max(bands, _LEAST_BANDS),
            texture=False,
            contrast=self.contrast or local_patches.CONTRASTS[0],
        )._checked()

    def _for_whole_files(self, media: Sequence[Sound]) -> Self:
        rates = [sound.rate for sound in media]
        rate, task = working_rate(rates), replace(self, texture=True, contrast="")
        seconds = float(np.median([sound.duration for sound in media]))
        window = min(self.window or seconds / _WINDOWS_PER_FILE, _MOST_WINDOW / max(rates))
        window, low, high = max(window, _LEAST_WINDOW / rate), self.low, self.high
        if not (low and high):
            brief, top = min(window, _SURVEY_WINDOW / rate), min(high or math.inf, USABLE * rate)
            survey = replace(task, bands=_MOST_BANDS)._fitted(brief, brief, low, top)
            lowest, highest = survey._active_band(media)
            low, high = low or lowest, high or highest
        if not self.window:
            window = min(window, _CYCLES_PER_WINDOW / high)
        return task._fitted(window, self.step or window / 2, low, high)._checked()

    def _fitted(self, window: float, step: float, low: float, high: float) -> Self:
        """Widen the range and use fewer bands, until the window can resolve the bands."""
        high = max(high, (_LEAST_TEXTURE_BANDS + 3) / window)
        low = max(min(low, high - (_LEAST_TEXTURE_BANDS + 2) / window), 0.5 / window)
        bands = min(int((high - low) * window) - 1, max(self.bands, _LEAST_TEXTURE_BANDS))
        return replace(self, window=window, step=step, low=low, high=high, bands=bands)

    def _active_band(self, media: Sequence[Sound]) -> Band:
        """Return the band in which sounds stand out, with a margin."""
        held, edges = [sound for sound in media if sound.rate >= 2 * self.high], self.edges
        counts = parallel_map(lambda sound: spectra.count_activity(self.powers(sound), edges), held)
        leading, near = np.sum(list(counts), axis=0)
        if not len(active := np.flatnonzero((leading >= 3) | (near > near.max() / 10))):
            return self.low, self.high
        return float(edges[active[0]] / 1.25), min(float(1.25 * edges[active[-1] + 2]), self.high)

    def taught(
        self, recordings: Sequence[Recording], media: Sequence[Any], seed: int, progress: Progress
    ) -> Self:
        """Record the training files' background spectra, to warn later of unlike recordings."""

        def first_background(sound: Sound) -> Floats | None:
            contexts = in_context(self.powers(sound), self._reach)
            heads = (_background_in_db(power) for _, power, _ in itertools.islice(contexts, 1))
            return next(heads, None)

        sounds = [each for each in media if isinstance(each, Sound)]
        surveyed = parallel_map(first_background, sounds)
        if not (heard := [each for each in surveyed if each is not None]):
            return self
        ends = np.round([np.min(heard, axis=0), np.max(heard, axis=0)], 1)
        return replace(self, backgrounds=tuple(map(tuple, ends.tolist())))

    def counted_frame_rate(self, media: Sequence[Sound]) -> float:
        """Return the spectrogram's steps per second, which count as the frames of a sound."""
        return 1 / self.period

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
                f"this slow; save a copy at {math.ceil(self.high / USABLE)}"
            )

    def extract(self, media: Sound) -> Iterator[Descriptors]:
        return self.resume(media, 0)

    def resume(self, media: Sound, part: int) -> Iterator[Descriptors]:
        self.check(media)
        wanted = max(part * _STEPS_PER_PART - math.ceil(self.margin / self.step) - 1, 0)
        start = max(wanted - self._reach, 0)
        contexts = in_context(self.powers(media, start), self._reach, wanted - start)
        for n, (first, power, rows) in enumerate(contexts):
            first += start
            if n == part == 0:
                self._tell_if_unlike(media, power)
            if self.texture:  # padding with silence says nothing of a class
                rows = rows[((first + rows) % 2 == 0) & (power[rows].max(axis=1) > SILENT)]
            times = (first + rows) * self.step + self.margin
            reached = times[-1] if len(times) else -math.inf
            channels = self._describe(power, first, rows)
            yield Descriptors(channels, times[:, None], "t", reached=reached)

    def _describe(self, power: Frames, first: int, rows: Ints) -> dict[str, Frames]:
        if self.contrast:
            return {"strip": local_patches.strips(power[:, None], first, rows, self.contrast)}
        return (spectra.texture if self.texture else spectra.rise)(power, rows)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        return local_patches.cut_patches(values) if self.contrast else super().split(values)

    def _tell_if_unlike(self, sound: Sound, power: Frames) -> None:
        if not self.backgrounds or (heard := _background_in_db(power)) is None:
            return
        lowest, highest = self.backgrounds
        if (apart := np.abs(heard - heard.clip(lowest, highest)).mean()) > _UNLIKE_DB:
            sound.tell(
                "its background is unlike the training data's, so results may be wrong",
                f": the spectra differ by {apart:.0f} dB; check them, or train with sound like it",
            )

    @property
    def widths(self) -> dict[str, int]:
        found = self._describe(np.ones((1, self.bands), np.float32), 0, np.arange(1))
        return {name: x.shape[1] for name, x in found.items()}

    @property
    def period(self) -> float:
        return (1 + self.texture) * self.step

    @property
    def margin(self) -> float:
        return self.window / 2

    @property
    def delay(self) -> float:
        return (self._reach + LEAST_BATCH) * self.step + self.window

    @property
    def part(self) -> float:
        return _STEPS_PER_PART * self.step

    @property
    def _reach(self) -> int:
        if self.contrast:
            return local_patches.REACH
        return spectra.TEXTURE_REACH if self.texture else spectra.RISE_REACH

    def __str__(self) -> str:
        return f"sound {self.in_words}"

    @property
    def in_words(self) -> str:
        against = f", against its {self.contrast}" if self.contrast else ""
        return (
            f"from {self.low:.4g} to {self.high:.0f} Hz in {self.bands} bands, with a window "
            f"of {1000 * self.window:.4g} ms every {1000 * self.step:.4g} ms{against}"
        )

    @property
    def edges(self) -> Floats:
        """The bands' edges in Hz. They are spaced by equal ratios, but evenly at the low end."""
        if self.contrast:
            knee = _EVEN_BINS / self.window
            edges = np.geomspace(self.low + knee, self.high + knee, self.bands + 2) - knee
            return np.asarray(edges.clip(self.low, self.high))
        closest = self.low + np.arange(self.bands + 2) / self.window
        return np.maximum(np.geomspace(self.low, self.high, self.bands + 2), closest)

    def bands_at(self, rate: float) -> Bands:
        return _bands_at(self, rate)

    def powers(self, sound: Sound, first: int = 0) -> Iterator[Frames]:
        """Yield the spectrogram (steps, bands) in chunks, from step `first` on."""
        bands, hop = self.bands_at(sound.rate), self.step * sound.rate
        chunks, length = sound.chunks(round(first * hop)), round(self.window * sound.rate)
        for samples, starts in sliding_windows(chunks, length, hop, first):
            # Channels add their power, since mixing them might cancel it.
            yield bands.power(samples, starts).sum(axis=1)


@functools.lru_cache(maxsize=16)
def _bands_at(spectrogram: Spectrogram, rate: float) -> Bands:
    """Return the filter bank at this sample rate. Narrow bands get a longer transform."""
    edges = spectrogram.edges
    least_size = math.ceil(rate / np.diff(edges).min()) if spectrogram.contrast else 0
    return Bands(edges, round(spectrogram.window * rate), rate, least_size)


def step_for(scale: Scale) -> float:
    """Return the seconds from one spectrum to the next.

    It suits the short events, but is never so fine that a patch sees only a sliver of a usual one.
    """
    lengths = defaultdict(list)
    for _, event in scale.examples:
        lengths[event.label].append(np.ptp(event.window))
    usual = min((float(np.median(its)) for its in lengths.values()), default=0.0)
    return max(scale.seconds / _STEPS_IN_A_SHORT_ONE, usual / _MOST_STEPS_IN_A_USUAL_ONE)


def _background_in_db(power: Frames) -> Floats | None:
    """Return each band's background at the start in dB about their mean, or None if silent."""
    head = power[: local_patches.REACH]
    if np.mean(head.max(axis=1) <= SILENT) > 0.1:
        return None
    level = 10 * np.log10(local_patches.background(head[:, None])[0], dtype=np.float64)
    return np.asarray(level - level.mean())
