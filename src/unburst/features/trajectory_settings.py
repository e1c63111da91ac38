"""The extractor of dense trajectories. Opening a model needs it, so it imports no OpenCV."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..datasets.capacity import check_memory
from ..datasets.descriptors import Descriptors
from ..datasets.reading import Reading
from ..media.base import Media
from ..media.video import Video
from ..runtime.errors import InputError, PathLike
from .base import (
    LEAST_RATE_SHARE,
    PATCH_SHARE,
    Extractor,
    Scale,
    check_rate,
    in_frames,
    saved_scale,
    working_rate,
)
from .caching import through_cache
from .tracks import HISTOGRAMS, LEAST_SIDE, SPACE_CELLS, TIME_CELLS, Tracking

MOST_RATE = 30.0  # frames a second; faster video is thinned
_LEAST_FRAMES = 12  # in an event; a rate above MOST_RATE is kept if short events need it
_MOST_SKIP, _SIDE_STEP, _MOST_SHORT_SIDE, _PIXELS_PER_SMALL_BOX = 2, 60, 480, 32
_LEAST_CELL = 1 / 24  # of the picture's side: the tables grow with the square
_RESTART = 24  # track lengths; each restart repeats the work of one
_BYTES_PER_PIXEL = 200  # for the flow and the gradients

# These map each orientation's bin to its bin after x, or y, changes sign.
_X_FLIPPED, _Y_FLIPPED = (4 - np.arange(8)) % 8, -np.arange(8) % 8
# In MBHx both the flow and the x axis change sign, so only the gradient's y part does.
_MIRRORED_BINS = {
    "hog": [_X_FLIPPED],
    "hof": [np.append(_X_FLIPPED, 8)],
    "mbh": [_Y_FLIPPED, _X_FLIPPED],
}


@dataclass(frozen=True)
class Trajectories(Tracking, Extractor):
    """Dense trajectories (Wang et al.). `Tracking` explains the other fields.

    frame_rates: the lowest and highest that a model was trained at. Training sets them.
    """

    name, kind, dimensions, version = "trajectories", "video", 64, 2
    empty_is_still, can_mirror, try_mean = True, True, False

    frame_rates: tuple[float, float] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frame_rates is not None:
            slowest, fastest = sorted(saved_scale("frame_rates", r) for r in self.frame_rates)
            object.__setattr__(self, "frame_rates", (slowest, fastest))

    @property
    def period(self) -> float:
        return min(self.skips) / self._slowest

    @property
    def margin(self) -> float:
        return (self.steps / 2 + 1) * self.period

    @property
    def delay(self) -> float:
        return (self.steps + 2) * max(self.skips) / self._slowest / LEAST_RATE_SHARE

    @property
    def part(self) -> float:
        return self.restart * self.steps * max(self.skips) / self._slowest

    @property
    def _slowest(self) -> float:
        return self.frame_rates[0] if self.frame_rates else MOST_RATE

    def adapted(self, media: Sequence[Media], scale: Scale | None) -> Self:
        """Fit the settings to these videos and events. Those that the user chose are kept."""
        rates = [each.rate for each in media if each.rate]
        if scale is None:
            seen = [float(f"{min(rate, MOST_RATE):.6g}") for rate in rates]
            return replace(self, frame_rates=(min(seen), max(seen)) if seen else None)
        rate = min(working_rate(rates), max(MOST_RATE, _LEAST_FRAMES / scale.seconds))
        if self != type(self)():
            return replace(self, frame_rates=(rate, rate))
        wanted = _SIDE_STEP * max(round(_PIXELS_PER_SMALL_BOX / (scale.side or 1) / _SIDE_STEP), 2)
        usual = statistics.median(min(each.size) for each in media)
        span = max(round(PATCH_SHARE * scale.seconds * rate), 1)  # frames of a track
        return replace(
            self,
            short_side=int(max(min(wanted, usual, _MOST_SHORT_SIDE), LEAST_SIDE)),
            steps=min(span, self.steps),
            skips=(min(max(span // self.steps, 1), _MOST_SKIP),),
            enlarge=True,
            restart=_RESTART,
            frame_rates=(rate, rate),
        )

    def check(self, media: Video) -> None:
        if self.frame_rates:
            check_rate(media.name, media.rate, self._slowest)
        pixels = self._side(media) ** 2 * max(media.size) / min(media.size)
        bins = sum(sum(HISTOGRAMS[name]) for name in self.channels)
        track = 4 * TIME_CELLS * SPACE_CELLS * bins + 16 * self.steps
        # The smaller scales together have as many pixels as the first.
        tracker = 2 * (_BYTES_PER_PIXEL + self.steps * track / self.stride**2)
        needed = pixels * (len(self.skips) * tracker + max(self.skips) * self.steps)
        what = f"tracking in frames of {pixels / 1e6:,.1f} megapixels"
        check_memory(media.name, what, needed, "shrink or crop it, or use a smaller short_side")

    def check_saved(self, name: str, theirs: Any) -> None:
        """Refuse tracks from too high a frame rate, since saved tracks cannot be thinned."""
        super().check_saved(name, theirs)
        if self.frame_rates and theirs.frame_rates:
            check_rate(name, rate := theirs.frame_rates[0], self._slowest)
            if LEAST_RATE_SHARE * rate > self.frame_rates[1]:
                raise InputError(
                    f"{name}: extracted at {rate:.4g} frames a second, too many for a model of "
                    f"{self.frame_rates[1]:.4g}; give the original video"
                )

    def extract(self, media: Video) -> Iterator[Descriptors]:
        return self.resume(media, 0)

    def resume(self, media: Video, part: int) -> Iterator[Descriptors]:
        from .tracks.clips import placed_tracks  # needs the vision extra

        return placed_tracks(
            media, self, self._side(media), self._least_step(media), part, self.part
        )

    def describe(self, path: PathLike) -> Iterator[Descriptors]:
        """Yield a video file's tracks, with t in frames. A still video gives one empty batch."""
        self.check(video := Video.from_file(Path(path), Reading()))
        return in_frames(through_cache(self, video), video)

    def stabilized(self, stabilize: bool) -> Self:
        return replace(self, stabilize=bool(stabilize))

    def mirrored(self, found: Descriptors) -> Descriptors:
        """Return the tracks that the video would give with left and right exchanged."""
        channels = {}
        for name, x in found.channels.items():
            if name == "shape":
                channels[name] = x * np.tile(np.array([-1, 1], x.dtype), x.shape[1] // 2)
            else:
                entries = np.arange(x.shape[1]).reshape(len(HISTOGRAMS[name]), TIME_CELLS, 2, 2, -1)
                pairs = zip(entries[:, :, ::-1], _MIRRORED_BINS[name], strict=True)
                order = np.ravel([cells[..., bins] for cells, bins in pairs])
                channels[name] = x.take(order, axis=1)
        positions = found.positions.copy()
        positions[:, 0] = found.extent[0] - positions[:, 0]
        return found._replace(channels=channels, positions=positions)

    def cache_key(self, media: Video) -> str:
        from .tracks.clips import LIBRARIES

        return repr((self, self._side(media), self._least_step(media), media.decoding, LIBRARIES))

    def count(self, media: Video) -> float:
        return 0.0  # it depends on how much moves

    def counted_frame_rate(self, media: Sequence[Media]) -> float:
        return self._slowest if self.frame_rates else super().counted_frame_rate(media)

    def least_cell(self, media: Media) -> float:
        return _LEAST_CELL * media.side

    def __str__(self) -> str:
        rates = " to ".join(dict.fromkeys(f"{rate:g}" for rate in self.frame_rates or ()))
        side = f"{self.short_side} pixels on the short side" if self.short_side else "unscaled"
        return f"video at {rates or 'any'} frames a second, {side}"

    def _side(self, media: Media) -> int:
        side = self.short_side or min(media.size)
        return side if self.enlarge else min(side, *media.size)

    def _least_step(self, media: Media) -> float:
        """Return the least time between two frames that are kept.

        A video that is not too fast is thinned alike for every model, so its tracks can be reused.
        """
        fastest = self.frame_rates[1] if self.frame_rates else MOST_RATE
        is_too_fast = LEAST_RATE_SHARE * media.rate > fastest
        return LEAST_RATE_SHARE / (fastest if is_too_fast else max(fastest, MOST_RATE))


# These are the settings of Wang's DenseTrack 1.2. With `stabilize`, they are close to "improved"
# trajectories.
INRIA = Trajectories(
    short_side=None,
    gray_by_rgb=True,
    flow="farneback-inria",
    steps=15,
    skips=(1,),
    stride=5,
    patch=32,
    stabilize=False,
    least_spread=math.sqrt(3),
    least_step=1.0,
    judge_in_scale=False,
    channels=("shape", "hog", "hof", "mbh"),
)

# Model files of format 1 were trained with this and do not record it, so it must never change.
FORMAT_1 = replace(
    INRIA, gray_by_rgb=False, flow="dis-half", judge_in_scale=True, channels=("mbh",)
)
