"""A table's channels as a spectrogram, for events that show in how the values oscillate."""

import itertools
from collections import abc, defaultdict
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np

from ..datasets.descriptors import Descriptors
from ..media.base import Media
from ..media.sequence import Sequence
from ..reference.types import Floats
from ..runtime.errors import InputError
from .base import Scale
from .patches import Patches
from .patches.stacking import Frames
from .spectrogram import Spectrogram, local_patches, step_for
from .spectrogram.band import band_of_examples
from .spectrogram.powers import LEAST_BATCH, USABLE, in_context, sliding_windows

_LEAST_FRAMES_PER_STEP = 3  # a shorter event has no room to oscillate
_OTHER_GAIN = 2  # the factor between the quartiles of the files' amplitudes
_LARGEST = 1e100  # the power of a larger value might overflow


@dataclass(frozen=True)
class Oscillations(Patches):
    """Reads a table as `Patches` does, and describes it as `spectrogram` describes a sound.

    The channels' spectra are averaged, so it does not matter which of them shows an event, or with
    which sign.
    """

    name: ClassVar[str] = "oscillations"
    components: ClassVar[int] = Spectrogram.components
    dimensions: ClassVar[int] = Spectrogram.dimensions

    spectrogram: Spectrogram = field(default_factory=Spectrogram)

    @classmethod
    def beside(cls, patches: Patches, scale: Scale) -> list[Self]:
        """Return spectrogram extractors to try besides these adapted patches, if any suit them."""
        step = step_for(scale)
        if patches.skeleton or patches.mixing or step * patches.rate < _LEAST_FRAMES_PER_STEP:
            return []
        band = band_of_examples(scale.examples, USABLE * patches.rate)
        spectrograms = (
            Spectrogram(contrast=each).for_events([patches.rate], step, band)
            for each in local_patches.CONTRASTS
        )
        reading = _reading(patches)
        reading |= {"choose": False, "ranges": ()}  # a channel's unit does not matter here
        return [cls(**reading, spectrogram=each) for each in spectrograms]

    def adapted(self, media: abc.Sequence[Sequence], scale: Scale | None) -> Self:
        """Adapt a trained model's extractor that a user has given to a new model."""
        patches = Patches(**_reading(self)).adapted(media, scale)
        for view in self.beside(patches, scale) if scale else ():
            if self.spectrogram.contrast in ("", view.spectrogram.contrast):
                return view
        raise InputError(
            "oscillations serve only for events of many frames, in a table of few channels; give "
            "Patches as the extractor, or none"
        )

    @classmethod
    def from_settings(cls, saved: dict[str, Any]) -> Self:
        patches = Patches.from_settings(saved)
        spectrogram = Spectrogram.from_settings(saved["spectrogram"])
        samples = spectrogram.window * patches.rate
        if not spectrogram.contrast or spectrogram.high > patches.rate / 2 or samples > 2**22:
            raise ValueError("its spectrogram does not fit its rate")
        return cls(**_reading(patches), spectrogram=spectrogram)

    def extract(self, media: Sequence) -> abc.Iterator[Descriptors]:
        frames = self._frames(media)
        for first in frames:
            if len(first.times):
                yield from self._describe(_until_gap(itertools.chain([first], frames)))
            else:
                none = np.empty((0, self.widths["strip"]), np.float32)
                yield Descriptors({"strip": none}, np.empty((0, 1)), "t", reached=first.reached)

    def _describe(self, stretch: abc.Iterator[Frames]) -> abc.Iterator[Descriptors]:
        for first, steps, rows in in_context(self._steps(stretch), local_patches.REACH):
            strips = local_patches.strips(steps["power"], first, rows, self.spectrogram.contrast)
            times = steps["time"][rows]
            yield Descriptors({"strip": strips}, times[:, None], "t", reached=times[-1])

    def _steps(self, stretch: abc.Iterator[Frames]) -> abc.Iterator[Floats]:
        """Yield records of each window's middle `time` and its `power` (channels, bands)."""
        bands = self.spectrogram.bands_at(self.rate)
        length, hop = round(self.spectrogram.window * self.rate), self.period * self.rate
        record = [("time", float), ("power", float, (self.frame_width, self.spectrogram.bands))]
        # The times are passed along as a channel, since a dropout shifts all later windows.
        chunks = (np.c_[each.times, each.values.clip(-_LARGEST, _LARGEST)] for each in stretch)
        for channels, starts in sliding_windows(chunks, length, hop):
            steps = np.empty(len(starts), record)
            steps["time"] = channels[0, starts + length // 2]
            steps["power"] = bands.power(channels[1:], starts)
            yield steps

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        return self.spectrogram.split(values)

    @property
    def widths(self) -> dict[str, int]:
        return self.spectrogram.widths

    @property
    def period(self) -> float:
        return self.spectrogram.step

    @property
    def margin(self) -> float:
        return self.spectrogram.margin

    @property
    def delay(self) -> float:
        """The most seconds of lag, allowing for dropouts that double the background's span."""
        return super().delay + 2 * (local_patches.REACH + LEAST_BATCH) * self.period

    def __str__(self) -> str:
        return f"{super().__str__()}, as oscillations {self.spectrogram.in_words}"


def differ_in_gain(media: abc.Sequence[Media]) -> bool:
    """Return whether a channel's amplitude differs so much by file that patches would be misled."""
    swings = defaultdict(list)
    for each in media:
        if isinstance(each, Sequence) and each.levels and len(each.levels.sample):
            spreads = np.quantile(each.levels.sample[:, 2], 0.95, axis=0)
            for number, (name, spread) in enumerate(zip(each.channels, spreads, strict=True)):
                swings[name or number].append(spread)
    quartiles = (np.quantile(its, [0.25, 0.75]) for its in swings.values())
    return any(high > _OTHER_GAIN * low for low, high in quartiles)


def _reading(patches: Patches) -> dict[str, Any]:
    return {each.name: getattr(patches, each.name) for each in fields(Patches)}


def _until_gap(frames: abc.Iterator[Frames]) -> abc.Iterator[Frames]:
    for each in frames:
        yield each
        if each.before_gap:
            return
